// What every kernel does with rows of features: address, read and write them.
#ifndef GNN_LIB_CONVERSION_ROWS_H
#define GNN_LIB_CONVERSION_ROWS_H

#include "lib/Conversion/KernelBuilder.h"

#include <numeric>

namespace gnn {

/// The most elements, up to `most`, that every row of this width is aligned to.
inline int alignmentOf(int64_t width, int most) {
  return static_cast<int>(std::gcd<int64_t>(width, most));
}

/// Whether `index` is below `bound`; constant if `bound` is a multiple of the `stride` that
/// the indices cover at a time.
inline Expr isWithin(Expr index, int64_t bound, int64_t stride) {
  return bound % stride == 0 ? Expr(1) : index < bound;
}

int elementsPerAccess(mlir::Value tensor);

/// Gives each of a run of features, in f32.
using Elements = llvm::function_ref<Expr(Expr i)>;

/// A new array of `count` elements, rounded to `type`.
Expr narrowAll(KernelBuilder &kernel, mlir::Type type, int count, Elements elements);

/// A row-major matrix in global memory.
struct Matrix {
  /// Offsets are 64-bit, as rows times width may pass 2^31.
  Expr at(Expr row, Expr feature) const {
    Expr start = data + (width == 1 ? row : toInt64(row) * width);
    return start + feature;
  }
  /// The same address for inner loops, where only the row changes.
  Expr gatherAt(KernelBuilder &kernel, Expr row, Expr feature) const {
    return kernel.call<kernel::RowOfOp>(data.type(), data + feature, row, width);
  }

  // These two move the `count` features from `feature` on, a multiple of `count` that is within
  // the row, except for those past the row's end.

  void read(KernelBuilder &kernel, Expr to, Expr row, Expr feature, int count) const;
  void write(KernelBuilder &kernel, Expr row, Expr feature, Expr from, int count) const;
  void writeFloats(KernelBuilder &kernel, Expr row, Expr feature, int count,
                   Elements elements) const {
    write(kernel, row, feature, narrowAll(kernel, data.elementType(), count, elements), count);
  }

  Expr data;
  int64_t width = 0;
};

/// Kahan's addition: `errors[i]` carries what rounding has taken from `sums[i]`, so that a sum's
/// accuracy doesn't depend on its length.
void addCompensated(KernelBuilder &kernel, Expr sums, Expr errors, Expr i, Expr value);

/// Whether the sum of an array's first `count` values isn't finite: one test for them all.
Expr hasNonFinite(KernelBuilder &kernel, Expr values, int count);

/// A loop that adds to `count` sums. It stops once all of them are NaN, which no addend can change.
void loopUntilAllNaN(KernelBuilder &kernel, llvm::StringRef name, Expr begin, Expr end, int step,
                     Expr sums, int count, KernelBuilder::LoopBody body);

/// The threads in a block of a kernel that uses forEachChunk.
inline constexpr int kChunkThreads = 256;

/// One thread's run of `count` features, in a kernel that covers `rows` rows of `width`.
struct Chunk {
  Chunk(KernelBuilder &kernel, mlir::Value rows, int64_t width, int count);
  void launch(KernelBuilder &kernel) const { kernel.launch(rows, rowsPerBlock, slabs); }

  mlir::Value rows;
  int threadsPerRow;
  int rowsPerBlock;
  int64_t slabs;
  Expr thread;
  Expr row;
  Expr feature;
  /// Whether `row` is one of this block's, and whether the chunk also exists.
  Expr isInBlock = 1;
  Expr isActive;
};

/// Finishes and launches a kernel that calls `body` on each run of `count` features in each row.
void forEachChunk(KernelBuilder &kernel, mlir::Value rows, int64_t width, int count,
                  llvm::function_ref<void(Expr row, Expr feature)> body);

} // namespace gnn

#endif
