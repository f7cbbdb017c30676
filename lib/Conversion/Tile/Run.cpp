#include "lib/Conversion/Tile/Run.h"

namespace gnn {

Run::Run(StringRef name, Type element, int count, bool zeroed)
    : registers(name, registerType(element), registersFor(element, count), zeroed),
      element(element) {}

Expr Run::operator()(Expr i) const {
  return element.isF32() ? registers[i]
                         : emit<kernel::UnpackOp>(f32(), registers[i / 2], i % 2, element);
}

Run Run::fill(Elements elements) const {
  if (element.isF32()) {
    registers.fill(elements);
    return *this;
  }
  Array values = floats("values", count()).fill(elements);
  registers.fill(
      [&](Expr j) { return emit<kernel::PackOp>(values[j * 2], values[j * 2 + 1], element); });
  return *this;
}

/// The matrix as registers. Unset if its rows don't start on whole ones.
static Matrix asRegisters(const Matrix &matrix) {
  if (matrix.element().isF32())
    return matrix;
  return matrix.width % 2 ? Matrix() : Matrix(viewAs(i32(), matrix.data), matrix.width / 2);
}

Run Run::read(const Matrix &from, const RunPlace &place, Load load) const {
  Matrix packed = asRegisters(from);
  int perRegister = count() / registers.size;
  Expr isInRow = from.width == place.end ? 1 : place.feature() < from.width;
  when(isInRow, [&] {
    if (from.width % count() == 0 && load != Load::Plain) {
      Expr address =
          packed.gatherAt(place.row, place.own / perRegister) + place.common / perRegister;
      load == Load::Ahead ? registers.fetchAhead(address) : registers.fetch(address);
    } else if (from.width % count() == 0)
      registers.load(packed.at(place.row, place.own / perRegister) + place.common / perRegister);
    else if (packed.isSet())
      packed.read(place.row, place.feature() / perRegister, registers);
    else
      fill(from.read(place.row, place.feature(), count(), /*zeroed=*/true));
  });
  return *this;
}

void Run::write(const Matrix &to, const RunPlace &place) const {
  Matrix packed = asRegisters(to);
  int perRegister = count() / registers.size;
  when(to.width == place.end ? 1 : place.feature() < to.width, [&] {
    if (to.width % count() == 0)
      registers.storeTo(packed.at(place.row, place.own / perRegister) + place.common / perRegister);
    else if (packed.isSet())
      packed.write(place.row, place.feature() / perRegister, registers);
    else
      to.write(place.row, place.feature(), count(), *this);
  });
}

} // namespace gnn
