#ifndef GNN_DIALECTS_GNN_LAYEROPS_TD
#define GNN_DIALECTS_GNN_LAYEROPS_TD

include "dialects/GNN/GNNDialect.td"

defvar GNN_EdgeWeightFormat = "(`edge_weight` `(` $edge_weight^ `:` type($edge_weight) `)`)?";

// `aggr` is a plain attribute. Stored bytecode lists an op's properties by position, so it can't be
// read once the op has another.
defvar GNN_AggrDeclaration = [{
  /// What the `aggr` attribute names; `sum` without one.
  Reducer getReducer();
}];

def GNN_GcnScaleOp : GNN_Op<"gcn_scale", [Pure]> {
  let summary = "The factor that GCN's normalization gives each node";
  let description = [{
    `out[i] = 1 / sqrt(d[i])`, where `d` is the weighted in-degree, or 0 where that is 0. As the
    `row_scale` and `column_scale` of a `gnn.aggregate`, it does what PyG's `gcn_norm` does.

    ```mlir
    %scale = gnn.gcn_scale %graph edge_weight(%w : tensor<?xf16>) : tensor<?xf32>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, Optional<GNN_Scalars>:$edge_weight);
  let results = (outs GNN_Scalars:$result);
  let assemblyFormat = !strconcat("$graph", !strconcat(GNN_EdgeWeightFormat, ""),
      "attr-dict `:` type($result)");
}

def GNN_GcnOp : GNN_Op<"gcn", [Pure, AttrSizedOperandSegments]> {
  let summary = "A graph convolution, as PyG's GCNConv";
  let description = [{
    `out[i] = bias + sum over edges j>i of w[j,i] * (weight * x[j]) / sqrt(d[j] * d[i])`

    `d` is the weighted in-degree, and a degree of 0 gives a factor of 0. The weight is
    `[out, in]`, as torch stores it. Every node is first given exactly one self loop (see
    `gnn.self_loops`), unless `self_loops = false`. With `improved` and edge weights, an added
    loop weighs 2. `normalize = false` drops both the degrees and the loops.

    Without a `weight`, `x[j]` is taken as it is. `aggr = "mean"`, or any other reducer but
    `softmax`, `var` and `std`, replaces the sum. The result may have another element type.

    ```mlir
    %y = gnn.gcn %graph, %x weight(%w : tensor<16x128xf16>) bias(%b : tensor<16xf16>)
        : tensor<?x128xf16> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_Features:$features, Optional<GNN_Weight>:$weight,
                       Optional<GNN_Bias>:$bias, Optional<GNN_Scalars>:$edge_weight,
                       DefaultValuedAttr<BoolAttr, "true">:$normalize,
                       OptionalAttr<BoolAttr>:$self_loops, UnitAttr:$improved);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = [{
    $graph `,` $features (`weight` `(` $weight^ `:` type($weight) `)`)?
    (`bias` `(` $bias^ `:` type($bias) `)`)?
    (`edge_weight` `(` $edge_weight^ `:` type($edge_weight) `)`)?
    attr-dict `:` type($features) `->` type($result)
  }];
  let extraClassDeclaration = GNN_AggrDeclaration # [{
    bool addsSelfLoops() { return getSelfLoops().value_or(getNormalize()); }
  }];
  let hasVerifier = 1;
}

defvar GNN_DestinationsFormat = "(`destinations` `(` $destinations^ `:` type($destinations) `)`)?";
defvar GNN_EdgeFeaturesFormat = "(`edge_features` `(` $edge_features^ `:` type($edge_features) `)`)?";
defvar GNN_TypesFormat = "attr-dict `:` type($features) `->` type($result)";

def GNN_GinOp : GNN_Op<"gin", [Pure, AttrSizedOperandSegments]> {
  let summary = "What PyG's GINConv and GINEConv give to their `nn`";
  let description = [{
    `out[i] = (1 + eps) * x[i] + sum over edges j>i of x[j]`

    An `edge_weight` multiplies `x[j]`. With `edge_features`, the message is `relu(x[j] + e[j,i])`.
    `aggr = "max"`, or any other reducer but `softmax`, replaces the sum. `eps` is 0 if absent. On a
    bipartite graph, `destinations` is `x[i]`. An existing loop counts like any edge.

    ```mlir
    %y = gnn.gin %graph, %x eps(%eps : tensor<1xf32>) : tensor<?x16xf16> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_Features:$features,
                       Optional<GNN_Features>:$destinations, Optional<GNN_Bias>:$eps,
                       Optional<GNN_Features>:$edge_features, Optional<GNN_Scalars>:$edge_weight);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = !strconcat("$graph `,` $features", !strconcat(GNN_DestinationsFormat, ""),
      "(`eps` `(` $eps^ `:` type($eps) `)`)?", !strconcat(GNN_EdgeFeaturesFormat, ""),
      !strconcat(GNN_EdgeWeightFormat, ""), !strconcat(GNN_TypesFormat, ""));
  let extraClassDeclaration = GNN_AggrDeclaration;
  let hasVerifier = 1;
}

def GNN_SageOp : GNN_Op<"sage", [Pure, AttrSizedOperandSegments]> {
  let summary = "GraphSAGE, as PyG's SAGEConv and GraphConv";
  let description = [{
    `out[i] = weight * (reduce over edges j>i of x[j]) + bias + root_weight * x[i]`

    The reducer is any but `softmax`. An `edge_weight` multiplies `x[j]`. `destinations` is `x[i]` on
    a bipartite graph, or where `features` have been projected. `normalize` divides each row of the
    result by its length, or by 1e-12 if that is more.

    ```mlir
    %y = gnn.sage mean %graph, %x weight(%w : tensor<16x128xf16>) bias(%b : tensor<16xf16>)
        root_weight(%r : tensor<16x128xf16>) : tensor<?x128xf16> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_ReducerAttr:$reducer, GNN_GraphType:$graph, GNN_Features:$features,
                       Optional<GNN_Features>:$destinations, GNN_Weight:$weight,
                       Optional<GNN_Bias>:$bias, Optional<GNN_Weight>:$root_weight,
                       Optional<GNN_Scalars>:$edge_weight, UnitAttr:$normalize);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = !strconcat("`` $reducer $graph `,` $features", !strconcat(GNN_DestinationsFormat, ""), [{
    `weight` `(` $weight `:` type($weight) `)` (`bias` `(` $bias^ `:` type($bias) `)`)?
    (`root_weight` `(` $root_weight^ `:` type($root_weight) `)`)?
  }], !strconcat(GNN_EdgeWeightFormat, ""), !strconcat(GNN_TypesFormat, ""));
  let hasVerifier = 1;
}

def GNN_Number : Type<And<[1DTensorOf<[F32]>.predicate,
                           CPred<"llvm::cast<mlir::RankedTensorType>($_self).getDimSize(0) == 1">]>,
                      "tensor<1xf32>", "::mlir::RankedTensorType">;

class GNN_AttentionOp<string mnemonic> : GNN_Op<mnemonic, [Pure, AttrSizedOperandSegments]> {
  dag headArguments = (ins Optional<GNN_Bias>:$seed, Optional<GNN_Number>:$dropout_value,
                           DefaultValuedAttr<GNN_Count, "1">:$heads,
                           DefaultValuedAttr<BoolAttr, "true">:$concat,
                           DefaultValuedOptionalAttr<F32Attr, "0.0">:$dropout,
                           DefaultValuedAttr<ConfinedAttr<I32Attr, [IntNonNegative]>, "0">:$stream);
  dag gatArguments = (ins Optional<GNN_Number>:$negative_slope_value,
                          Optional<GNN_Rows>:$loop_values,
                          DefaultValuedOptionalAttr<F32Attr, "0.2">:$negative_slope,
                          DefaultValuedAttr<BoolAttr, "true">:$self_loops,
                          OptionalAttr<F32Attr>:$fill);
  string gatFormat = "(`loop_values` `(` $loop_values^ `:` type($loop_values) `)`)?"
      # "(`negative_slope` `(` $negative_slope_value^ `:` type($negative_slope_value) `)`)?";
  string tailFormat = "(`dropout` `(` $dropout_value^ `:` type($dropout_value) `)`)?"
      # "(`seed` `(` $seed^ `:` type($seed) `)`)?" # !strconcat(GNN_TypesFormat, "")
      # "(`,` type($weights)^)?";
  let results = (outs GNN_Features:$result, Optional<GNN_Rows>:$weights);
  let extraClassDeclaration = "mlir::RankedTensorType getType() { return getResult().getType(); }";
  let hasVerifier = 1;
}

def GNN_GatOp : GNN_AttentionOp<"gat"> {
  let summary = "Graph attention, as PyG's GATConv between its `lin` and its bias";
  let description = [{
    For each of `heads`, the sum of `z[j]` over edges j>i, weighted by the softmax of

    `leaky_relu(att_src . z[j] + att_dst . z[i] + edge_scores[j,i])`

    `z` is `features`, and `z[i]` is from `destinations` if they are given. `edge_scores` has a column
    for each head: PyG's `att_edge . lin_edge(e)`, which is one narrow `gnn.combine` once `att_edge`
    is multiplied into that weight. `concat = false` averages the heads.

    Unless `self_loops = false`, each node's loops are replaced by one, as by `gnn.self_loops`.
    That loop's edge values are `fill`, or the node's row of `loop_values`, or with neither, the mean
    of the node's other incoming edges'. `dropout` drops that share of the weights, by `gnn.random`
    of `seed` and `stream`, and scales up the rest. Give each layer its own stream.

    A second result has each edge's weights, after dropout, with a column for each head. It needs
    `self_loops = false`, since an added loop has no row in it.

    ```mlir
    %y = gnn.gat %graph, %z att_src(%s : tensor<128xf16>) att_dst(%d : tensor<128xf16>)
        {heads = 4 : i32} : tensor<?x128xf16> -> tensor<?x128xf16>
    ```

    `negative_slope` and `dropout` are each an attribute or an operand, not both. One kernel serves
    every value of an operand. A `dropout` operand needs a `seed`, and must be from 0 to 1, which is
    not checked.

    ```mlir
    %y = gnn.gat %graph, %z att_src(%s : tensor<128xf16>) negative_slope(%slope : tensor<1xf32>)
        dropout(%p : tensor<1xf32>) seed(%seed : tensor<1xf32>)
        : tensor<?x128xf16> -> tensor<?x128xf16>
    ```
  }];
  let arguments = !con((ins GNN_GraphType:$graph, GNN_Features:$features,
                            Optional<GNN_Features>:$destinations, GNN_Bias:$att_src,
                            Optional<GNN_Bias>:$att_dst, Optional<GNN_Rows>:$edge_scores),
                       headArguments, gatArguments);
  let assemblyFormat = !strconcat("$graph `,` $features", !strconcat(GNN_DestinationsFormat, ""), [{
    `att_src` `(` $att_src `:` type($att_src) `)` (`att_dst` `(` $att_dst^ `:` type($att_dst) `)`)?
    (`edge_scores` `(` $edge_scores^ `:` type($edge_scores) `)`)?
  }], gatFormat, tailFormat);
}

def GNN_Gatv2Op : GNN_AttentionOp<"gatv2"> {
  let summary = "Graph attention, as PyG's GATv2Conv between its linear maps and its bias";
  let description = [{
    As `gnn.gat`, with the score `att . leaky_relu(l[j] + r[i] + e[j,i])`. `l` is `features`, and
    the message. `r` is `destinations`, or `features` if weights are shared. `e` is
    `edge_features`, after `lin_edge`.

    ```mlir
    %y = gnn.gatv2 %graph, %l destinations(%r : tensor<?x128xf16>) att(%a : tensor<128xf16>)
        {heads = 4 : i32, concat = false} : tensor<?x128xf16> -> tensor<?x32xf16>
    ```
  }];
  let arguments = !con((ins GNN_GraphType:$graph, GNN_Features:$features,
                            Optional<GNN_Features>:$destinations, GNN_Bias:$att,
                            Optional<GNN_Features>:$edge_features),
                       headArguments, gatArguments);
  let assemblyFormat = !strconcat("$graph `,` $features", !strconcat(GNN_DestinationsFormat, ""),
      "`att` `(` $att `:` type($att) `)`", !strconcat(GNN_EdgeFeaturesFormat, ""), gatFormat,
      tailFormat);
}

def GNN_TransformerOp : GNN_AttentionOp<"transformer"> {
  let summary = "Dot-product attention, as PyG's TransformerConv after its linear maps";
  let description = [{
    For each of `heads` of `C` features, the sum `m` of `v[j] + e[j,i]` over edges j>i, weighted by the
    softmax of `query[i] . (key[j] + e[j,i]) / sqrt(C)`. `v` is `features` and `e` is `edge_features`.
    `edge_values` are added to `v[j]` alone. No loops are added. `concat`, `dropout` and a second
    result are as in `gnn.gat`, except that the weights are those before dropout.

    `root`, the result `r` of `lin_skip`, is added to `m`. `beta` is the three thirds of `lin_beta`'s
    weight. With it the result is `b * r + (1 - b) * m`, where `b = sigmoid(beta . [m, r, m - r])`.

    ```mlir
    %y = gnn.transformer %graph, %v query(%q : tensor<?x64xf16>) key(%k : tensor<?x64xf16>)
        root(%r : tensor<?x64xf16>) {heads = 2 : i32} : tensor<?x64xf16> -> tensor<?x64xf16>
    ```
  }];
  let arguments = !con((ins GNN_GraphType:$graph, GNN_Features:$features, GNN_Features:$query,
                            GNN_Features:$key, Optional<GNN_Features>:$edge_features,
                            Optional<GNN_Features>:$root, Variadic<GNN_Bias>:$beta),
                       headArguments, (ins Optional<GNN_Features>:$edge_values));
  let assemblyFormat = !strconcat([{
    $graph `,` $features `query` `(` $query `:` type($query) `)` `key` `(` $key `:` type($key) `)`
  }], !strconcat(GNN_EdgeFeaturesFormat, ""), [{
    (`edge_values` `(` $edge_values^ `:` type($edge_values) `)`)?
    (`root` `(` $root^ `:` type($root) `)`)? (`beta` `(` $beta^ `:` type($beta) `)`)?
  }], tailFormat);
}

def GNN_AgnnOp : GNN_Op<"agnn", [Pure]> {
  let summary = "Cosine attention, as PyG's AGNNConv";
  let description = [{
    The sum of `x[j]` over edges j>i, weighted by the softmax of `beta * cosine(x[i], x[j])`. A length
    under 1e-12 counts as that. Each node's loops are replaced by one, unless `self_loops = false`.

    ```mlir
    %y = gnn.agnn %graph, %x beta(%beta : tensor<1xf32>) : tensor<?x16xf16> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_GraphType:$graph, GNN_Features:$features, GNN_Bias:$beta,
                       DefaultValuedAttr<BoolAttr, "true">:$self_loops);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = !strconcat("$graph `,` $features `beta` `(` $beta `:` type($beta) `)`", !strconcat(GNN_TypesFormat, ""));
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
