#ifndef GNN_DIALECTS_GNN_PRIMITIVEOPS_TD
#define GNN_DIALECTS_GNN_PRIMITIVEOPS_TD

include "dialects/GNN/GNNAttrs.td"

def GNN_SelfLoopsOp : GNN_Op<"self_loops", [Pure]> {
  let summary = "A square graph with exactly one loop on every node";
  let description = [{
    Edge tensors still have a row per edge of the original graph. A node's last loop is kept,
    with its values, and its others are dropped. On an added loop every edge value is `fill`.

    ```mlir
    %looped = gnn.self_loops %graph fill 2.0
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, DefaultValuedAttr<F32Attr, "1.0">:$fill);
  let results = (outs GNN_GraphType:$result);
  let assemblyFormat = "$graph (`fill` $fill^)? attr-dict";
  let hasVerifier = 1;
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

def GNN_AggregateOp : GNN_Op<"aggregate", [
    Pure, IsolatedFromAbove, SingleBlock, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Reduces a message over each destination's incoming edges";
  let description = [{
    `out[i, f] = row_scale[i] * reduce over edges j>i of column_scale[j] * message(...)[f]`

    Each input has a row per `source`, `destination` or `edge`, with either the result's width or,
    as `tensor<?>`, one value for all features. The region computes one element of one message in
    `f32`, from `arith` and `math` ops. `mean` divides by the number of edges. A destination with
    no edges reduces to 0. Sums are kept in `f32` and narrowed last.

    `schedule` is a `#gnn.gather` or a `#gnn.tiling`. Tiles need a message that is a source's
    features, unchanged or times an edge's one value of the same type.

    ```mlir
    %y = gnn.aggregate sum %graph (%xj = source %x : tensor<?x16xf16>,
                                   %wji = edge %w : tensor<?xf32>) -> tensor<?x16xf16> {
      %message = arith.mulf %wji, %xj : f32
      gnn.yield %message
    }
    ```
  }];
  let arguments = (ins GNN_ReducerAttr:$reducer,
                       AnyTypeOf<[GNN_GraphType, GNN_TilesType]>:$graph,
                       Variadic<GNN_Rows>:$inputs,
                       TypedArrayAttrBase<GNN_EndpointAttr, "endpoints">:$endpoints,
                       Optional<GNN_Scalars>:$row_scale, Optional<GNN_Scalars>:$column_scale,
                       OptionalAttr<AnyAttrOf<[GNN_GatherAttr, GNN_TilingAttr]>>:$schedule);
  let results = (outs GNN_Rows:$result);
  let regions = (region SizedRegion<1>:$message);
  let extraClassDeclaration = [{
    Endpoint getEndpoint(unsigned input);
    bool hasInput(Endpoint endpoint);
    /// Its features are null if the message is anything else.
    SparseProduct matchProduct();
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def GNN_MapOp : GNN_Op<"map", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Computes each element from the inputs' elements at the same place";
  let description = [{
    An input has the result's shape, or is a `tensor<?>` with a value per row, or a
    `tensor<WIDTH>` with a value per feature. The region works in `f32`, as a message does.

    ```mlir
    %y = gnn.map (%v = %x : tensor<?x16xf16>, %s = %scale : tensor<?xf32>) -> tensor<?x16xf16> {
      %scaled = arith.mulf %v, %s : f32
      gnn.yield %scaled
    }
    ```
  }];
  let arguments = (ins Variadic<AnyTypeOf<[GNN_Rows, GNN_Bias]>>:$inputs);
  let results = (outs GNN_Rows:$result);
  let regions = (region SizedRegion<1>:$formula);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def GNN_YieldOp : GNN_Op<"yield", [Pure, Terminator, ParentOneOf<["AggregateOp", "MapOp"]>]> {
  let summary = "The element that a region computes";
  let arguments = (ins F32:$value);
  let assemblyFormat = "$value attr-dict";
}

def GNN_CombineOp : GNN_Op<"combine", [Pure]> {
  let summary = "Multiplies each row by a weight matrix";
  let description = [{
    `out[i, o] = sum over k of features[i, k] * weight[o, k]`, accumulated in `f32`.
    The weight is `[out, in]`, as torch stores it. All three have one element type.

    ```mlir
    %h = gnn.combine %x, %w : tensor<?x128xf16>, tensor<16x128xf16> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_Features:$features, GNN_Weight:$weight);
  let results = (outs GNN_Features:$result);
  let assemblyFormat =
      "$features `,` $weight attr-dict `:` type($features) `,` type($weight) `->` type($result)";
  let hasVerifier = 1;
}

#endif
