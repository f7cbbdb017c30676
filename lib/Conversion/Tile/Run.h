#ifndef GNN_LIB_CONVERSION_TILE_RUN_H
#define GNN_LIB_CONVERSION_TILE_RUN_H

#include "lib/Conversion/Tile/Matrix.h"

namespace gnn {

/// A run starts at feature `own + common`, which is below `end`. Both are multiples of its length.
/// They are kept apart so that a lane's runs share one address, with constant offsets.
struct RunPlace {
  Expr feature() const { return own + common; }

  Expr row, own, common;
  int end;
};

/// An even number of a row's adjacent features, in one lane. A register holds two 16-bit values.
struct Run {
  Run() = default;
  Run(Array registers, Type element) : registers(registers), element(element) {}
  Run(StringRef name, Type element, int count, bool zeroed = false);

  static Type registerType(Type element) { return element.isF32() ? f32() : i32(); }
  static int registersFor(Type element, int count) { return element.isF32() ? count : count / 2; }
  int count() const { return registers.size * (element.isF32() ? 1 : 2); }
  /// Number `index` of its runs of `partCount`.
  Run part(Expr index, int partCount) const {
    return {registers.part(index, registersFor(element, partCount)), element};
  }

  /// So that a run can be passed as Elements.
  Expr operator()(Expr i) const;
  /// Rounds floats to its type.
  Run fill(Elements elements) const;

  // These leave out features past the row's end.

  enum class Load : uint8_t {
    Plain,
    /// The kernel never writes the matrix, so the compiler may move the load either way.
    Constant,
    /// The same, but the values are needed much later, and the load must not be put off.
    Ahead,
  };
  Run read(const Matrix &from, const RunPlace &place, Load load) const;
  void write(const Matrix &to, const RunPlace &place) const;

  Array registers;
  Type element;
};

} // namespace gnn

#endif
