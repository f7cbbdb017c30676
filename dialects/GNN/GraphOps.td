// The primitives that read a graph.
#ifndef GNN_DIALECTS_GNN_GRAPHOPS_TD
#define GNN_DIALECTS_GNN_GRAPHOPS_TD

include "dialects/GNN/GNNAttrs.td"
include "dialects/GNN/Interfaces.td"

def GNN_SelfLoopsOp : GNN_Op<"self_loops", [Pure]> {
  let summary = "A graph with exactly one loop on every node";
  let description = [{
    Edge tensors still have a row per edge of the original graph. A node's last loop is kept,
    with its values, and its others are dropped. On an added loop every edge value is `fill`.
    In a rectangular graph, the nodes are those below both its number of sources and of destinations.

    ```mlir
    %looped = gnn.self_loops %graph fill 2.0
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, DefaultValuedAttr<F32Attr, "1.0">:$fill);
  let results = (outs GNN_GraphType:$result);
  let assemblyFormat = "$graph (`fill` $fill^)? attr-dict";
  let hasVerifier = 1;
}

def GNN_ReverseOp : GNN_Op<"reverse", [Pure]> {
  let summary = "A graph with every edge reversed";
  let description = [{
    Sources and destinations change places. Edge tensors keep their order.

    ```mlir
    %reversed = gnn.reverse %graph
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph);
  let results = (outs GNN_GraphType:$result);
  let assemblyFormat = "$graph attr-dict";
}

def GNN_CondenseOp : GNN_Op<"condense", [Pure]> {
  let summary = "A graph as bitmap tiles (TC-GNN's sparse graph translation)";
  let description = [{
    Each window of `rows` destinations keeps only the sources that send to it. Those columns are
    packed, `columns` at a time, into tiles with a bit per edge. A repeated edge repeats its
    column. The tiles are built once per graph, when a model is bound to it.

    ```mlir
    %tiles = gnn.condense %graph <rows = 64, columns = 64, features = 128, task_tiles = 16>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_TilingAttr:$tiling);
  let results = (outs GNN_TilesType:$result);
  let assemblyFormat = "$graph $tiling attr-dict";
}

def GNN_DegreeOp : GNN_Op<"degree", [Pure]> {
  let summary = "The number of edges into each destination";
  let description = [{
    ```mlir
    %degree = gnn.degree %graph : tensor<?xf32>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph);
  let results = (outs GNN_Scalars:$result);
  let assemblyFormat = "$graph attr-dict `:` type($result)";
}

class GNN_EdgeOp<string mnemonic, list<Trait> traits = []> : GNN_Op<mnemonic, traits # [
    Pure, IsolatedFromAbove, SingleBlock, GNN_EdgeOpInterface,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  dag edgeArguments = (ins AnyTypeOf<[GNN_GraphType, GNN_TilesType]>:$graph,
                           Variadic<AnyTypeOf<[GNN_Rows, GNN_Bias]>>:$inputs,
                           TypedArrayAttrBase<GNN_EndpointAttr, "endpoints">:$endpoints);
  dag scheduleArgument =
      (ins OptionalAttr<AnyAttrOf<[GNN_GatherAttr, GNN_LockstepAttr, GNN_TilingAttr,
                                   GNN_RolesAttr]>>:$schedule);
  let regions = (region SizedRegion<1>:$message);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def GNN_AggregateOp : GNN_EdgeOp<"aggregate", [AttrSizedOperandSegments]> {
  let summary = "Reduces a message over each destination's incoming edges";
  let description = [{
    `out[i, f] = row_scale[i] * reduce over edges j>i of column_scale[j] * message(...)[f]`

    Each input has a row per `source`, `destination` or `edge`, or is a `parameter`: one row for
    all edges. The region is the message's formula. Messages are reduced in `f32` and narrowed
    last. A destination with no edges reduces to 0.

    | Reducer | Yields | Results |
    |---|---|---|
    | `sum`, `mean` | One or more messages | One for each. `mean` divides by the number of edges |
    | `max`, `min` | A message | Its extreme, or NaN if any message is |
    | `var`, `std` | A message | Its variance, with no correction, or the root of that. As in PyG, `std` is 0 where the variance is at most 1e-5. They take no scales or schedule: `--gnn-decompose` writes each as two means |
    | `softmax` | A message, and a score for each head | The messages weighted by the softmax of the destination's scores; and, in `f32`, the logarithm of the sum of the scores' exponentials. It takes no scales |

    With a list of reducers, such as `gnn.aggregate mean, min, max`, one pass over the edges gives a
    result for each. They may be `sum`, `mean`, `max` and `min`, and take no scales.

    A softmax may have a third result, of the second's type. It is the factor that makes
    `exp(score - second result)` add up to 1 despite that result's rounding, and 1 with no edges.
    It may then yield further messages after the score, which get the same weights. Each has one
    more result, as wide as the first or the second.

    `schedule` is a `#gnn.gather`, a `#gnn.lockstep` or a `#gnn.tiling`; on tiles, it is a
    `#gnn.roles`. With those, a `column_scale` is applied to a copy of the features, which is
    rounded to their element type.

    ```mlir
    %y = gnn.aggregate sum %graph (%xj = source %x : tensor<?x16xf16>,
                                   %wji = edge %w : tensor<?xf32>) -> tensor<?x16xf16> {
      %message = arith.mulf %wji, %xj : f32
      gnn.yield %message
    }
    ```

    ```mlir
    %y, %statistics = gnn.aggregate softmax %graph (%qi = destination %q : tensor<?x64xf16>,
        %kj = source %k : tensor<?x64xf16>, %vj = source %v : tensor<?x64xf16>)
        -> tensor<?x64xf16>, tensor<?x2xf32> {
      %product = arith.mulf %qi, %kj : f32
      %score = gnn.head_sum %product heads 2 x 32
      gnn.yield %vj, %score
    }
    ```
  }];
  let arguments = !con((ins GNN_ReducerAttr:$reducer), edgeArguments,
                       (ins Optional<GNN_Scalars>:$row_scale, Optional<GNN_Scalars>:$column_scale),
                       scheduleArgument,
                       (ins OptionalAttr<TypedArrayAttrBase<GNN_ReducerAttr, "reducers">>:$other_reducers));
  let results = (outs GNN_Rows:$result, Variadic<GNN_Rows>:$other_results);
  let builders = [OpBuilder<(ins "mlir::TypeRange":$types, "Reducer":$reducer, "mlir::Value":$graph,
      "mlir::ValueRange":$inputs, "mlir::ArrayAttr":$endpoints, "mlir::Value":$rowScale,
      "mlir::Value":$columnScale, "mlir::Attribute":$schedule), [{
    build($_builder, $_state, types, reducer, graph, inputs, endpoints, rowScale, columnScale,
          schedule, nullptr);
  }]>];
  let extraClassDeclaration = [{
    mlir::RankedTensorType getType() { return getResult().getType(); }
    /// `getReducer` is the first result's, and that of all unless there are `other_reducers`.
    Reducer getReducerOf(unsigned result);
    /// Whether it does the work of several aggregations that aren't all sums.
    bool isMerged();
    /// Its features are null if it is anything but one sum or mean of such a product.
    SparseProduct matchProduct();
  }];
}

def GNN_EdgeMapOp : GNN_EdgeOp<"edge_map"> {
  let summary = "Computes a value for each edge (SDDMM)";
  let description = [{
    Takes inputs and a schedule as `gnn.aggregate` does. The result has a row per edge, in the
    order that the graph was given. Under `gnn.self_loops`, an added loop has no row, and a dropped
    loop's is 0.

    ```mlir
    %dots = gnn.edge_map %graph (%kj = source %k : tensor<?x64xf16>,
                                 %qi = destination %q : tensor<?x64xf16>) -> tensor<?xf16> {
      %product = arith.mulf %qi, %kj : f32
      %dot = gnn.head_sum %product heads 1 x 64
      gnn.yield %dot
    }
    ```
  }];
  let arguments = !con(edgeArguments, scheduleArgument);
  let results = (outs GNN_Rows:$result);
}

def GNN_EdgeSoftmaxOp : GNN_Op<"edge_softmax", [Pure, AllTypesMatch<["scores", "result"]>]> {
  let summary = "The softmax of each column of scores, over each destination's edges";
  let description = [{
    A destination whose scores are all minus infinity gives NaN, as in PyG. For a softmax over each
    source's edges, reverse the graph. `--gnn-fuse` moves it into the sums that it weights.

    ```mlir
    %alpha = gnn.edge_softmax %graph, %scores : tensor<?x4xf32>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_Rows:$scores);
  let results = (outs GNN_Rows:$result);
  let assemblyFormat = "$graph `,` $scores attr-dict `:` type($scores)";
}

#endif
