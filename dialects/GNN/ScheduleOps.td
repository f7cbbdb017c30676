#ifndef GNN_DIALECTS_GNN_SCHEDULEOPS_TD
#define GNN_DIALECTS_GNN_SCHEDULEOPS_TD

include "dialects/GNN/GNNAttrs.td"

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

def GNN_PipelineOp : GNN_Op<"pipeline", [
    Pure, NoTerminator, SingleBlock,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "An aggregation on tiles, by producer and consumer warps";
  let description = [{
    Computes what `gnn.aggregate` does for a sparse matrix product. The producer warps run their
    region once per tile, to fill the next of `stages` stages in a shared-memory ring. The consumer
    warps run theirs once per filled stage. `consumer warps R x F` divides the output tile into `R`
    bands of rows and `F` bands of features, a warp for each. With 0 producer warps, the consumers
    take turns at both regions.

    ```mlir
    %y = gnn.pipeline sum %tiles stages 3 -> tensor<?x128xf16>
    producer warps 2 {
    ^bb0(%stage: !gnn.stage):
      gnn.load_bitmap %stage
      gnn.load_rows %stage, %x : tensor<?x128xf16>
    } consumer warps 4 x 1 {
    ^bb0(%stage: !gnn.stage):
      gnn.multiply wgmma %stage
    }
    ```
  }];
  let arguments = (ins GNN_ReducerAttr:$reducer, GNN_TilesType:$tiles,
                       Optional<GNN_Scalars>:$row_scale,
                       ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<16>]>:$stages,
                       I32Attr:$producer_warps, I32Attr:$row_warps, I32Attr:$feature_warps);
  let results = (outs GNN_Features:$result);
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumer);
  let assemblyFormat = [{
    `` $reducer $tiles (`row_scale` `(` $row_scale^ `:` type($row_scale) `)`)? `stages` $stages
    attr-dict `->` type($result) `\n` ``
    `producer` `warps` $producer_warps $producer
    `consumer` `warps` $row_warps `x` $feature_warps $consumer
  }];
  let extraClassDeclaration = [{
    TilingAttr getTiling();
    LoadRowsOp getLoadRows();
    MultiplyOp getMultiply();
    SparseProduct getProduct();
  }];
  let hasRegionVerifier = 1;
}

class GNN_StageOp<string mnemonic> : GNN_Op<mnemonic, [HasParent<"PipelineOp">]>;

def GNN_LoadBitmapOp : GNN_StageOp<"load_bitmap"> {
  let summary = "Copies the tile's bitmap into a stage";
  let arguments = (ins GNN_StageType:$stage);
  let assemblyFormat = "$stage attr-dict";
}

def GNN_LoadWeightsOp : GNN_StageOp<"load_weights"> {
  let summary = "Copies the tile into a stage, with a weight in place of each bit";
  let description = [{
    Takes the place of `gnn.load_bitmap`. The weights have the features' element type. A kernel
    first spreads them into whole tiles, in scratch memory.
  }];
  let arguments = (ins GNN_StageType:$stage, GNN_Scalars:$weights);
  let assemblyFormat = "$stage `,` $weights attr-dict `:` type($weights)";
}

def GNN_LoadRowsOp : GNN_StageOp<"load_rows"> {
  let summary = "Copies the feature row of each of the tile's columns into a stage";
  let description = [{
    With a `column_scale`, each row is scaled and rounded to its element type once more.
  }];
  let arguments = (ins GNN_StageType:$stage, GNN_Features:$features,
                       Optional<GNN_Scalars>:$column_scale);
  let assemblyFormat = [{
    $stage `,` $features (`column_scale` `(` $column_scale^ `:` type($column_scale) `)`)?
    attr-dict `:` type($features)
  }];
}

def GNN_MultiplyOp : GNN_StageOp<"multiply"> {
  let summary = "Adds a stage's tile times its rows to the window's sums";
  let description = [{
    `mma` is `mma.sync`, or `mma.sp` on sparse tiles, for sm_80 and later. `wgmma` needs sm_90a,
    dense tiles, 16-bit features, and row warps in fours.

    With `mma`, an `f32` is split into three `bf16` terms that add up to it, and each instruction's
    products join the sums by an ordinary addition. `tf32` keeps two terms: 16 bits, where TF32 has
    11. With `skip_zeros`, a warp passes over each instruction's worth of the tile that has no edge.
  }];
  let arguments = (ins GNN_InstructionAttr:$instruction, GNN_StageType:$stage,
                       UnitAttr:$skip_zeros, UnitAttr:$tf32);
  let assemblyFormat = [{
    `` $instruction $stage oilist(`skip_zeros` $skip_zeros | `tf32` $tf32) attr-dict
  }];
}

#endif
