#ifndef GNN_LIB_CONVERSION_TILE_MATRIX_H
#define GNN_LIB_CONVERSION_TILE_MATRIX_H

#include "lib/Conversion/Tile/KernelBuilder.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace gnn {

/// The most elements, up to `most`, that every row of this width is aligned to.
inline int alignmentOf(int64_t width, int most) {
  return static_cast<int>(std::gcd<int64_t>(width, most));
}

inline int elementsPerAccess(Type element) { return kAccessBytes / bytesOf(element); }
inline int elementsPerAccess(Value tensor) {
  return elementsPerAccess(getElementTypeOrSelf(tensor));
}

/// A `tensor<WIDTH>` that is a parameter has one row for all.
inline Expr rowIn(Value tensor, Expr row) {
  auto type = cast<mlir::RankedTensorType>(tensor.getType());
  return type.getRank() == 1 && isParameter(type) ? 0 : row;
}

/// A row-major matrix in global memory.
struct Matrix {
  Matrix() = default;
  Matrix(Expr data, int64_t width) : data(data), width(width) {}
  // These two add a parameter to the kernel. A null tensor or buffer gives an unset matrix.
  Matrix(StringRef name, Value tensor)
      : Matrix(pointerTo(name, tensor), tensor ? widthOf(tensor) : 0) {}
  Matrix(StringRef name, const Buffer &buffer)
      : Matrix(buffer.data ? parameter(name, buffer.data) : Expr(), buffer.width) {}

  bool isSet() const { return data.isSet(); }
  Type element() const { return data.elementType(); }
  /// Offsets are 64-bit, as rows times width may pass 2^31.
  Expr at(Expr row, Expr feature = 0) const {
    return data + (width == 1 ? row : toInt64(row) * width) + feature;
  }
  /// The same address for inner loops, where only the row changes.
  Expr gatherAt(Expr row, Expr feature) const {
    return emit<kernel::RowOfOp>(data.type(), data + feature, row, width);
  }

  // These move a run of features, except for those past the row's end. `feature` must be in the
  // row, and a multiple of the run's length.

  Array read(Expr row, Expr feature, Array to) const {
    forEachPiece(feature, to, [&](Array piece, Expr first) { piece.load(at(row, first)); });
    return to;
  }
  Array read(Expr row, Expr feature, int count, bool zeroed = false) const {
    return read(row, feature, Array("values", element(), count, zeroed));
  }
  void write(Expr row, Expr feature, Array from) const {
    forEachPiece(feature, from, [&](Array piece, Expr first) { piece.storeTo(at(row, first)); });
  }
  void write(Expr row, Expr feature, int count, Elements elements) const {
    write(row, feature, Array("results", element(), count).fill(elements));
  }

  /// What one prefetch brings.
  static constexpr int kLineBytes = 64;
  /// Starts to bring a row into L2, or `count` of its features. `lane` numbers the `lanes` that
  /// share the work.
  void prefetch(Expr row, Expr lane, int lanes, int64_t first = 0, int64_t count = 0) const {
    count = count ? count : width;
    int line = kLineBytes / bytesOf(element()), step = lanes * line;
    for (Expr round : unrolled("round", static_cast<int>(llvm::divideCeilSigned(count, step))))
      when(isWithin(round * step + lane * line, count, step),
           [&] { emit<kernel::PrefetchOp>(gatherAt(row, lane * line) + (round * step + first)); });
  }

  Expr data;
  int64_t width = 0;

private:
  void forEachPiece(Expr feature, Array run, function_ref<void(Array, Expr)> move) const {
    int piece = alignmentOf(width, run.size);
    for (Expr part : unrolled("part", run.size / piece))
      when(isWithin(feature + part * piece, width, run.size),
           [&] { move(run.part(part, piece), feature + part * piece); });
  }
};

} // namespace gnn

#endif
