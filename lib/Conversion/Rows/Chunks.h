// The skeleton of kernels over rows: each thread takes a chunk, a run of features of one row.
#ifndef GNN_LIB_CONVERSION_ROWS_CHUNKS_H
#define GNN_LIB_CONVERSION_ROWS_CHUNKS_H

#include "lib/Conversion/Tile/Matrix.h"

namespace gnn {

inline constexpr int kChunkThreads = 256;

/// This thread's `count` features, in a kernel that covers `rows` rows of `width`.
struct Chunk {
  Chunk(Value rows, int64_t width, int count);
  void launch() const { KernelBuilder::current().launch(rows, rowsPerBlock, slabs); }

  Value rows;
  int count, threadsPerRow, rowsPerBlock;
  int64_t slabs;
  Expr row, feature;
  /// Whether `row` is one of this block's, and whether the chunk also exists.
  Expr isInBlock, isActive;
};

/// Finishes and launches a kernel that calls `body` on each chunk.
void forEachChunk(Value rows, int64_t width, int count,
                  function_ref<void(Expr row, Expr feature)> body);

/// The beginning and end of this block's rows, where they are shared equally among `parts` blocks.
std::pair<Expr, Expr> ownRowsOf(Value rows, Value parts);

/// The tensors that a thread has in registers, each as a function of the place in its chunk.
using HeldChunks = llvm::SmallDenseMap<Value, std::function<Expr(Expr i)>>;

/// Loads what a map without head sums needs for a chunk, and returns a function of the chunk's
/// results.
std::function<Expr(Expr i)> mapChunk(MapOp op, Expr row, Expr feature, int count,
                                     const HeldChunks &held = HeldChunks());

} // namespace gnn

#endif
