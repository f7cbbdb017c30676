// Syntax that stored models may have. It is only read: `--gnn-upgrade` replaces it.
#ifndef GNN_DIALECTS_GNN_LEGACYOPS_TD
#define GNN_DIALECTS_GNN_LEGACYOPS_TD

include "dialects/GNN/GNNDialect.td"

def GNN_StageType : GNN_Type<"Stage", "stage"> {
  let summary = "pipeline stage";
  let description = "Old syntax: the argument of a `gnn.pipeline`'s regions.";
}

def GNN_LegacyPipelineOp : GNN_Op<"pipeline", [Pure, NoTerminator, SingleBlock]> {
  let summary = "Old syntax for a sum or mean on tiles, with a `#gnn.roles` schedule";
  let arguments = (ins GNN_ReducerAttr:$reducer, GNN_TilesType:$tiles,
                       Optional<GNN_Scalars>:$row_scale, I32Attr:$stages, I32Attr:$producer_warps,
                       I32Attr:$row_warps, I32Attr:$feature_warps);
  let results = (outs GNN_Features:$result);
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumer);
  let assemblyFormat = [{
    `` $reducer $tiles (`row_scale` `(` $row_scale^ `:` type($row_scale) `)`)? `stages` $stages
    attr-dict `->` type($result) `\n` ``
    `producer` `warps` $producer_warps $producer
    `consumer` `warps` $row_warps `x` $feature_warps $consumer
  }];
}

class GNN_StageOp<string mnemonic> : GNN_Op<mnemonic, [HasParent<"LegacyPipelineOp">]> {
  let summary = "Old syntax: a part of `gnn.pipeline`";
}

def GNN_LegacyLoadBitmapOp : GNN_StageOp<"load_bitmap"> {
  let arguments = (ins GNN_StageType:$stage);
  let assemblyFormat = "$stage attr-dict";
}

def GNN_LegacyLoadWeightsOp : GNN_StageOp<"load_weights"> {
  let arguments = (ins GNN_StageType:$stage, GNN_Scalars:$weights);
  let assemblyFormat = "$stage `,` $weights attr-dict `:` type($weights)";
}

def GNN_LegacyLoadRowsOp : GNN_StageOp<"load_rows"> {
  let arguments = (ins GNN_StageType:$stage, GNN_Features:$features,
                       Optional<GNN_Scalars>:$column_scale);
  let assemblyFormat = [{
    $stage `,` $features (`column_scale` `(` $column_scale^ `:` type($column_scale) `)`)?
    attr-dict `:` type($features)
  }];
}

def GNN_LegacyMultiplyOp : GNN_StageOp<"multiply"> {
  let arguments = (ins GNN_InstructionAttr:$instruction, GNN_StageType:$stage,
                       UnitAttr:$skip_zeros, UnitAttr:$tf32);
  let assemblyFormat = [{
    `` $instruction $stage oilist(`skip_zeros` $skip_zeros | `tf32` $tf32) attr-dict
  }];
}

// It is a property of its op, since stored bytecode and generic text have it as one.
defvar GNN_LegacyFused = Arg<UnitAttr, "Old syntax for sharing a `gnn.fusion` with the op before">;

#endif
