// The primitives for graphs whose edges have types.
#ifndef GNN_DIALECTS_GNN_TYPEDOPS_TD
#define GNN_DIALECTS_GNN_TYPEDOPS_TD

include "dialects/GNN/Interfaces.td"

class GNN_DerivingOp<string mnemonic> : GNN_Op<mnemonic, [Pure]> {
  let arguments = (ins GNN_GraphType:$graph);
  let results = (outs GNN_GraphType:$result);
  let assemblyFormat = "$graph attr-dict";
  let hasVerifier = 1;
}

def GNN_ByTypeOp : GNN_DerivingOp<"by_type"> {
  let summary = "A typed graph's edges, each ending at its type";
  let description = [{
    The sources and the edges are those of `graph`, and the destinations are its types. So a tensor
    with a row for each type is read at the `destination`, and an aggregation gives such a tensor.

    ```mlir
    %types = gnn.by_type %graph
    ```
  }];
}

def GNN_IntoPairsOp : GNN_DerivingOp<"into_pairs"> {
  let summary = "A typed graph's edges, each ending at the pair of its destination and its type";
  let description = [{
    The sources, the edges and their types are those of `graph`. The destinations are the pairs that
    occur, in the order of their types and then of their nodes. An aggregation over this graph
    reduces each relation by itself. For the pairs of a source and a type, reverse `graph` first.

    ```mlir
    %into = gnn.into_pairs %graph
    ```
  }];
}

def GNN_FromPairsOp : GNN_DerivingOp<"from_pairs"> {
  let summary = "One edge from each pair of a destination and a type, to that destination";
  let description = [{
    Edge `p` starts at pair `p` of `gnn.into_pairs`, and has that pair's type. So a tensor with a
    row for each pair has one for each source, and one for each edge too.

    ```mlir
    %from = gnn.from_pairs %graph
    ```
  }];
}

def GNN_TypedCombineOp : GNN_Op<"typed_combine", [Pure, GNN_ProductOpInterface]> {
  let summary = "Multiplies each edge's row by the matrix of its type";
  let description = [{
    `out[e, o] = sum over k of features[e, k] * weight[t, o, k]`, accumulated in `f32`, where `t` is
    the destination of edge `e`. So `graph` is usually a `gnn.by_type`. The features have a row for
    each `edge`, or for each `source`.

    A row of `weight` is a whole matrix, `[out, in]`, or `[in, out]` if `transposed`. With `blocks`,
    the matrix is block-diagonal, and the row holds only its blocks, one after another. All three
    tensors have one element type. `--gnn-fold-epilogues` puts this op in a chain, which is its kernel.

    ```mlir
    %m = gnn.typed_combine %types, source %x, %w transposed
        : tensor<?x16xf32>, tensor<?x128xf32> -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_Features:$features, GNN_Features:$weight,
                       GNN_EndpointAttr:$rows, UnitAttr:$transposed,
                       DefaultValuedAttr<GNN_Count, "1">:$blocks);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = [{
    $graph `,` custom<Endpoint>($rows) $features `,` $weight (`transposed` $transposed^)?
    (`blocks` $blocks^)? attr-dict `:` type($features) `,` type($weight) `->` type($result)
  }];
  let hasVerifier = 1;
}

def GNN_TypedOuterOp : GNN_Op<"typed_outer", [Pure]> {
  let summary = "Sums outer products over each type's edges: a typed weight's gradient";
  let description = [{
    `out[t, o, k] = sum over the edges e into t of left[e, o] * right[e, k]`, accumulated in `f32`
    and in a fixed order. The graph, the factors' rows and `blocks` are as in `gnn.typed_combine`.

    ```mlir
    %dw = gnn.typed_outer %types, source %x, edge %dm
        : tensor<?x16xf32>, tensor<?x8xf32> -> tensor<?x128xf32>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_Features:$left, GNN_Features:$right,
                       GNN_EndpointAttr:$left_rows, GNN_EndpointAttr:$right_rows,
                       DefaultValuedAttr<GNN_Count, "1">:$blocks);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = [{
    $graph `,` custom<Endpoint>($left_rows) $left `,` custom<Endpoint>($right_rows) $right
    (`blocks` $blocks^)? attr-dict `:` type($left) `,` type($right) `->` type($result)
  }];
  let hasVerifier = 1;
}

#endif
