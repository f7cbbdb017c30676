// Groups of primitives that share a kernel.
#ifndef GNN_DIALECTS_GNN_FUSIONOPS_TD
#define GNN_DIALECTS_GNN_FUSIONOPS_TD

include "dialects/GNN/GNNAttrs.td"

def GNN_FusionOp : GNN_Op<"fusion", [Pure, SingleBlock]> {
  let summary = "Primitives that run as one kernel";
  let description = [{
    Here a bias is added to each sum before it is stored, and `%sum` never reaches memory:

    ```mlir
    %y = gnn.fusion -> tensor<?x16xf16> {
      %sum = gnn.aggregate sum %graph (%xj = source %x : tensor<?x16xf16>) -> tensor<?x16xf16> {
        gnn.yield %xj
      }
      %biased = gnn.map (%s = %sum : tensor<?x16xf16>, %b = %bias : tensor<16xf16>)
          -> tensor<?x16xf16> {
        %total = arith.addf %s, %b : f32
        gnn.yield %total
      }
      gnn.output %biased : tensor<?x16xf16>
    }
    ```

    The region computes what its ops would outside it, except that values passed between them may
    stay in `f32`. It may use any value of the model. Its results are those that `gnn.output` lists.

    Any run of primitives is valid, and `--gnn-lower` reports one that it has no kernel for.

    With a `schedule`, the fusion is a *chain*: products, maps, edge maps, aggregations, sums of
    rows and `gnn.outer`s in any order, all on the rows of one tensor. It may also slice and cast
    its weights. Its products have one element type, and its aggregations one graph and no scales.
    Its formulas have one head, except that a softmax may have a score for each feature. Rows have
    at most 1024 features, and an outer product's factors have 2 to 64.

    A chain with a `gnn.typed_combine` has only such products, maps and edge maps, all on one graph,
    and its weights stream. Its products may be wider. It may aggregate over the `gnn.into_pairs` of
    the same edges, with no softmax, and reading nothing at the destination.

    Otherwise the first op and its schedule decide the kernel's loops:

    | First op | Followed by |
    |---|---|
    | `gnn.aggregate` | Maps, each of the result before it. `gnn.combine`s too, though on tiles only after a sparse product. After a plain sum, a map may also read its results that have one value for each head |
    | A `gnn.aggregate` that reads features of its edges, and is no softmax | One `gnn.edge_map` of some of its inputs, on the same graph and of the same width |
    | A `gnn.edge_map` with one head, no schedule and no added loops, whose rows have from 128 bytes to 1024 features | Up to seven maps and edge maps of its rows. If one has a `gnn.head_sum`, also `gnn.sum_rows` |
    | An `f32` `gnn.combine` on sm_90a, from at most 256 features to at most 512, unless its weight is small | Maps, each of the result before it. First may come more products of the same shape, with 256 features between them, if the first map only adds them all up |
    | The same, into heads of 16, 32, 64 or 128 features | Maps that sum its heads, and otherwise read only parameters |
    | An `f32` `gnn.outer` on sm_90a, whose widths are even and from 32 to 256, or 384 or 512 | A `gnn.sum_rows` of its left factor |
    | A `gnn.typed_outer` of whole matrices | A `gnn.aggregate sum` of its left factor, on the same graph |
    | A `gnn.map` with a `gnn.head_sum` | Maps that sum the same heads of the same rows. With one head, also other maps of those rows. `gnn.sum_rows` of any of these rows |
    | Any other `gnn.map` | Its `gnn.sum_rows`; then up to three more maps of the same rows, each with its own |
  }];
  let arguments = (ins OptionalAttr<GNN_ChainAttr>:$schedule);
  let results = (outs Variadic<GNN_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`schedule` qualified($schedule)^)? (`->` type($outputs)^)? attr-dict-with-keyword $region
  }];
  let extraClassDeclaration = [{
    /// Whether `op` is a primitive that computes tensors.
    static bool canHold(mlir::Operation *op);
  }];
  let hasRegionVerifier = 1;
}

def GNN_OutputOp : GNN_Op<"output", [Pure, Terminator, HasParent<"FusionOp">]> {
  let summary = "The tensors that a `gnn.fusion` stores, one for each result";
  let arguments = (ins Variadic<GNN_Tensor>:$tensors);
  let assemblyFormat = "attr-dict ($tensors^ `:` type($tensors))?";
}

#endif
