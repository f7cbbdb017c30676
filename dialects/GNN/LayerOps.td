#ifndef GNN_DIALECTS_GNN_LAYEROPS_TD
#define GNN_DIALECTS_GNN_LAYEROPS_TD

include "dialects/GNN/GNNDialect.td"

def GNN_GcnOp : GNN_Op<"gcn", [Pure, AttrSizedOperandSegments]> {
  let summary = "A graph convolution, as PyG's GCNConv";
  let description = [{
    `out[i] = bias + sum over edges j>i of w[j,i] * (weight * x[j]) / sqrt(d[j] * d[i])`

    `d` is the weighted in-degree, and a degree of 0 gives a factor of 0. The weight is
    `[out, in]`, as torch stores it. Every node is first given exactly one self loop (see
    `gnn.self_loops`), unless `self_loops = false`. With `improved` and edge weights, an added
    loop weighs 2. `normalize = false` drops both the degrees and the loops.

    ```mlir
    %y = gnn.gcn %graph, %x weight(%w : tensor<16x128xf16>) bias(%b : tensor<16xf16>)
        : tensor<?x128xf16> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_Features:$features, GNN_Weight:$weight,
                       Optional<GNN_Bias>:$bias, Optional<GNN_Scalars>:$edge_weight,
                       DefaultValuedAttr<BoolAttr, "true">:$normalize,
                       OptionalAttr<BoolAttr>:$self_loops, UnitAttr:$improved);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = [{
    $graph `,` $features `weight` `(` $weight `:` type($weight) `)`
    (`bias` `(` $bias^ `:` type($bias) `)`)?
    (`edge_weight` `(` $edge_weight^ `:` type($edge_weight) `)`)?
    attr-dict `:` type($features) `->` type($result)
  }];
  let extraClassDeclaration = [{
    bool addsSelfLoops() { return getSelfLoops().value_or(getNormalize()); }
  }];
  let hasVerifier = 1;
}

def GNN_BiasOp : GNN_Op<"bias", [Pure, AllTypesMatch<["features", "result"]>]> {
  let summary = "Adds a vector to every row";
  let description = [{
    ```mlir
    %y = gnn.bias %x, %b : tensor<?x16xf16>, tensor<16xf16>
    ```
  }];
  let arguments = (ins GNN_Features:$features, GNN_Bias:$bias);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = "$features `,` $bias attr-dict `:` type($features) `,` type($bias)";
  let hasVerifier = 1;
}

def GNN_ActivateOp : GNN_Op<"activate", [Pure, SameOperandsAndResultType]> {
  let summary = "Applies an activation to every element";
  let description = [{
    `relu`, `leaky_relu`, `elu`, `sigmoid` or `tanh`. Each passes a NaN on. `alpha` is the
    negative slope of `leaky_relu` (0.01 if absent) or the scale of `elu` (1), as in torch.

    ```mlir
    %y = gnn.activate leaky_relu %x alpha 0.2 : tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_ActivationAttr:$function, GNN_Rows:$input,
                       OptionalAttr<F32Attr>:$alpha);
  let results = (outs GNN_Rows:$result);
  let assemblyFormat = "`` $function $input (`alpha` $alpha^)? attr-dict `:` type($input)";
  let extraClassDeclaration = "float getAlphaOrDefault();";
  let hasVerifier = 1;
}

#endif
