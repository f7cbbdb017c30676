// Tiles in a warp's registers, in the layouts that PTX gives the operands of `mma`.
#ifndef GNN_LIB_CONVERSION_TILE_REGISTERTILE_H
#define GNN_LIB_CONVERSION_TILE_REGISTERTILE_H

#include "lib/Conversion/Tile/Matrix.h"

namespace gnn {

/// The registers of one 16 x 16 left operand, and of 16 x 8 sums.
inline constexpr int kFragment = 4;

/// An operand of `mma`, with two 16-bit values in each register. A float32 operand is the sum of
/// several bfloat16 `terms`, largest first, of which this array is the first.
struct Fragments : Array {
  Fragments(Array registers, Type element) : Array(registers), element(element) {}
  /// `count` undefined registers for each term. An `element` of f32 means terms of bf16.
  Fragments(Type element, int count, int terms = 1);

  /// Splits floats into the terms, and leaves in each float what remains of it.
  Fragments split(Array values) const;
  /// The same, but an infinity or a NaN gives the products that the float itself would.
  Fragments splitAny(Array values) const;
  /// Floats as `element`s: rounded if that has 16 bits, and otherwise as `splitAny` splits them.
  static Fragments of(Type element, int terms, Array values);
  /// Reads as many adjacent values as it holds, and splits them if they are floats.
  Fragments read(Expr from) const;
  /// A left operand, from the lane's registers of its upper row and of its lower one.
  static Fragments ofRows(const Fragments &upper, const Fragments &lower);

  /// The same run of registers in every term.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it keeps the kind of tile.
  Fragments part(Expr index, int partSize) const {
    Fragments result = *this;
    static_cast<Array &>(result) = Array::part(index, partSize);
    return result;
  }
  Array term(Expr index) const { return {*this + index * termStride, size}; }

  Type element;
  int terms = 1;
  int termStride = size;
  /// Set for a 2:4 sparse left operand: its metadata, and which lanes supply that.
  Expr pattern;
  int selector = 0;
};

/// A warp's 16 rows of float32. Four adjacent lanes share the rows `lane / 4` and `lane / 4 + 8`,
/// which are *half* 0 and half 1. Of every 8 columns, a lane has the two from `lane % 4 * 2` on.
struct RegisterTile : Array {
  RegisterTile() = default;
  explicit RegisterTile(Array values) : Array(values) {}
  /// Starts as zeros.
  RegisterTile(StringRef name, int columns) : Array(zeros(name, columns / 2)) {}

  int columns() const { return size * 2; }
  /// Number `index` of its runs of `count` columns.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it keeps the kind of tile.
  RegisterTile part(Expr index, int count) const {
    return RegisterTile(Array::part(index, count / 2));
  }
  /// The lane's number `j` of the values that it has of a row.
  static Expr indexOf(Expr half, Expr j) { return half * 2 + j / 2 * kFragment + j % 2; }
  Expr inRow(Expr half, Expr j) const { return (*this)[indexOf(half, j)]; }

  /// Replaces each of a row's values.
  void mapRow(Expr half, function_ref<Expr(Expr value)> map) const;
  /// The sum of the lane's own values in a row, after `map`.
  Expr sumInLane(Expr half, function_ref<Expr(Expr value)> map = std::identity()) const;
  /// The sum of a whole row, after `map`. The whole warp must be here.
  Expr sumRow(Expr half, function_ref<Expr(Expr value)> map) const {
    return acrossLanes(sumInLane(half, map), 4);
  }
  /// Writes the lane's values of a row. Its two of the 8 columns from `c` on go to `addressOf(c)`.
  void storeRow(Expr half, Elements addressOf) const;
  /// Rounds it into the left operand of another product.
  Fragments toOperand(Type element) const;
};

/// Four 8 x 8 matrices, whose rows the warp's lanes point to in order.
inline void loadMatrices(Array to, Expr row) { emit<kernel::LoadMatricesOp>(to, row); }

/// The bits of 1 in a 16-bit type.
inline int oneOf(Type element) { return element.isF16() ? 0x3C00 : 0x3F80; }

} // namespace gnn

#endif
