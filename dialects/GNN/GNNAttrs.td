#ifndef GNN_DIALECTS_GNN_GNNATTRS_TD
#define GNN_DIALECTS_GNN_GNNATTRS_TD

include "dialects/GNN/GNNDialect.td"

class GNN_Attr<string name, string attrMnemonic> : AttrDef<GNN_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def GNN_RowOrderParameter : EnumParameter<GNN_RowOrder> {
  let defaultValue = "RowOrder::Given";
}

def GNN_ProfileAttr : GNN_Attr<"Profile", "profile"> {
  let summary = "What the scheduling passes know of a graph";
  let description = [{
    `window_columns` has an entry for windows of 16, 32, 64, 128, 256, 2048, 16384 and 131072 rows:
    the number of distinct columns in a window, summed over the windows. Edges per such column is
    the *reuse*: in a short window, how many times fewer feature rows a tile reads than a gather,
    and in a tall one, how often a cache is hit. `clustered_columns` is the same for the
    `clustered` order. `repeats` counts the edges that repeat another: each takes one more column
    in a tile. A typed graph has `types`, and counts the distinct pairs of a source and a type, and of
    a destination and a type.

    ```mlir
    #gnn.profile<destinations = 4267, sources = 4267, edges = 2135822, max_degree = 2234,
                 window_columns = [659039, 387407, 218093, 118899, 63000, 11000, 4267, 4267],
                 clustered_columns = [480000, 290000, 170000, 98000, 55000, 10000, 4267, 4267]>
    ```
  }];
  let parameters = (ins "int64_t":$destinations, "int64_t":$sources, "int64_t":$edges,
                        "int64_t":$max_degree, "mlir::DenseI64ArrayAttr":$window_columns,
                        "mlir::DenseI64ArrayAttr":$clustered_columns,
                        DefaultValuedParameter<"int64_t", "0">:$repeats,
                        DefaultValuedParameter<"int64_t", "0">:$types,
                        DefaultValuedParameter<"int64_t", "0">:$source_pairs,
                        DefaultValuedParameter<"int64_t", "0">:$destination_pairs);
}

def GNN_GatherAttr : GNN_Attr<"Gather", "gather"> {
  let summary = "Schedules an aggregation on CUDA cores";
  let description = [{
    A group of lanes sums one piece of a row. A longer row's pieces go to neighbouring groups,
    which meet in shared memory; a row too long for one block is finished by a second kernel.

    ```mlir
    #gnn.gather<lanes = 16, features = 128, unroll = 4, warps = 8, piece = 64, split = 1024,
                sort_span = 1024>
    ```
  }];
  let parameters = (ins
      AttrParameter<"int", "lanes in a group: a power of two up to 32">:$lanes,
      AttrParameter<"int", "features a group sums, a power of two: wider rows are cut into slabs">
          :$features,
      AttrParameter<"int", "edges whose loads are in flight together: 1, 2, 4, 8 or 16">:$unroll,
      AttrParameter<"int", "warps in a block: a power of two up to 32">:$warps,
      AttrParameter<"int", "a row with more edges is shared between groups">:$piece,
      AttrParameter<"int", "a row with more edges is shared between blocks">:$split,
      AttrParameter<"int", "rows are ordered longest first within runs of this many">:$sort_span,
      DefaultValuedParameter<"bool", "false",
          "first copies source rows to a width that 16-byte loads divide">:$pad,
      DefaultValuedParameter<"bool", "false",
          "first interleaves a source's values for each head, so that one load reads four">:$pack,
      GNN_RowOrderParameter:$order);
}

def GNN_LockstepAttr : GNN_Attr<"Lockstep", "lockstep"> {
  let summary = "Schedules a sum on CUDA cores, in the order of its sources";
  let description = [{
    A group of lanes keeps several rows' sums in shared memory, and takes all their edges in the
    order of the sources. All groups move at the same pace, so they find each other's rows in L2.
    The message may read sources, parameters and single values of edges.

    ```mlir
    #gnn.lockstep<lanes = 8, features = 32, unroll = 8, warps = 24, slots = 16, piece = 64,
                  blocks = 132>
    ```
  }];
  let parameters = (ins
      AttrParameter<"int", "lanes in a group: a power of two up to 32">:$lanes,
      AttrParameter<"int", "features a group sums, a power of two: wider rows are cut into slabs">
          :$features,
      AttrParameter<"int", "edges whose loads are in flight together: 4, 8 or 16">:$unroll,
      AttrParameter<"int", "warps in a block: up to 32">:$warps,
      AttrParameter<"int", "rows that a group keeps: up to 256">:$slots,
      AttrParameter<"int", "a row with more edges is shared between groups: up to 1024">:$piece,
      AttrParameter<"int", "blocks that the GPU runs at once: up to 1024">:$blocks);
  let extraClassDeclaration = [{
    /// In a block.
    int getGroups() const { return getWarps() * 32 / getLanes(); }
  }];
}

def GNN_TilingAttr : GNN_Attr<"Tiling", "tiling"> {
  let summary = "Schedules an aggregation on Tensor Cores";
  let description = [{
    Edges that `min_edges` or `sparse` keep out of the tiles are gathered on CUDA cores, by the
    same kernel.

    ```mlir
    #gnn.tiling<rows = 64, columns = 64, features = 128, task_tiles = 16, order = clustered>
    ```
  }];
  let parameters = (ins
      AttrParameter<"int", "rows in a window: 16, 32, 64, 128 or 256">:$rows,
      AttrParameter<"int", "condensed columns in a tile: 16, 32, 64 or 128">:$columns,
      AttrParameter<"int", "features a block sums: 16, 32, 64, 128 or 256">:$features,
      AttrParameter<"int", "tiles a block is given, by splitting and merging; 0 for one window">
          :$task_tiles,
      DefaultValuedParameter<"int", "0",
          "tiles up to which small windows are merged; 0 for `task_tiles`">:$merge_tiles,
      GNN_RowOrderParameter:$order,
      DefaultValuedParameter<"int", "1", "the fewest edges of a column in a tile">:$min_edges,
      DefaultValuedParameter<"bool", "false", "tiles are 2:4 sparse, for `mma.sp`">:$sparse);
  let extraClassDeclaration = [{
    bool isHybrid() const { return getMinEdges() > 1 || getSparse(); }
  }];
}

def GNN_RolesAttr : GNN_Attr<"Roles", "roles"> {
  let summary = "Divides an op on tiles among a block's warps";
  let description = [{
    ```mlir
    #gnn.roles<instruction = wgmma, stages = 3, producer_warps = 2, row_warps = 4,
               feature_warps = 1>
    ```

    Here two *producer* warps copy each tile's bitmap and feature rows into the next of three
    buffers in shared memory, the *stages*. Four *consumer* warps multiply each filled stage on
    Tensor Cores, and each keeps a quarter of the output's rows. There are
    `row_warps * feature_warps` consumers. Where a formula is computed for each edge, as in
    attention, each takes 16 rows and whole heads.

    `mma` is `mma.sync`, or `mma.sp` on sparse tiles, for sm_80 and later. `wgmma` needs sm_90a,
    dense tiles, and row warps in fours. An `f32` is split into three `bf16` terms that add up to
    it, and each tile's products join the sums by an ordinary addition.

    With `skip_zeros`, a sum or mean skips each `mma` whose part of the tile has no edge. Attention
    scores only the edges, instead of every element of the tile. It must have one 16-bit message,
    and no dot product in its score.
  }];
  let parameters = (ins
      EnumParameter<GNN_Instruction>:$instruction,
      AttrParameter<"int", "stages in the shared-memory ring: 1 to 16">:$stages,
      AttrParameter<"int", "warps that fill stages: 1, 2, 4 or 8; with 0, the consumers do">
          :$producer_warps,
      AttrParameter<"int", "parts that the consumers divide the output's rows into">:$row_warps,
      AttrParameter<"int", "parts that they divide its features into">:$feature_warps,
      DefaultValuedParameter<"bool", "false", "does no work where there is no edge">:$skip_zeros,
      DefaultValuedParameter<"bool", "false",
          "keeps two terms of an `f32`: 16 bits, where TF32 has 11">:$tf32);
}

def GNN_ChainAttr : GNN_Attr<"Chain", "chain"> {
  let summary = "Schedules a fusion as a chain of products and maps, on Tensor Cores";
  let description = [{
    ```mlir
    #gnn.chain<warps = 8, columns = 64, depth = 128, stages = 3>
    ```

    Each warp takes 16 rows at a time through the whole chain. It multiplies them by one *block* of
    a weight after another, here of 64 outputs by 128 inputs. The blocks pass through a ring of
    three stages in shared memory. With no `stages`, all weights stay in shared memory.

    On sm_90a, `producer_warps` gather the next rows into shared memory while the others multiply.
    They take as many of the chain's inputs as fit there.
  }];
  let parameters = (ins
      AttrParameter<"int", "warps in a thread block: 4, 8, 12 or 16">:$warps,
      AttrParameter<"int", "the most outputs in a block of a weight: 64 or 128">:$columns,
      AttrParameter<"int", "the most inputs in it: 64, 128 or 256">:$depth,
      DefaultValuedParameter<"int", "0", "stages in the ring: 2 to 16">:$stages,
      DefaultValuedParameter<"int", "0", "more warps, which only gather: 4">:$producer_warps);
}

#endif
