#include "lib/Conversion/Tile/RegisterTile.h"

namespace gnn {

Fragments::Fragments(Type element, int count, int terms)
    : Array(words("fragments", terms * count), count), element(element.isF32() ? bf16() : element),
      terms(terms) {}

Fragments Fragments::split(Array values) const {
  for (Expr index : unrolled("term", terms))
    term(index).fill([&](Expr j) { return emit<kernel::PeelOp>(values + j * 2); });
  return *this;
}

Fragments Fragments::splitAny(Array values) const {
  // An infinity ends up in the last term. That is multiplied only by the other factor's
  // first term, which is 0 only if the factor is.
  for (Expr index : unrolled("term", terms - 1))
    term(index).fill([&](Expr j) { return emit<kernel::PeelFiniteOp>(values + j * 2); });
  term(terms - 1).fill([&](Expr j) { return emit<kernel::PeelOp>(values + j * 2); });
  return *this;
}

Fragments Fragments::of(Type element, int terms, Array values) {
  return element.isF32() ? Fragments(element, values.size / 2, terms).splitAny(values)
                         : RegisterTile(values).toOperand(element);
}

Fragments Fragments::read(Expr from) const {
  if (from.elementType().isF32())
    return split(floats("values", 2 * size).load(from));
  emit<kernel::LoadFragmentOp>(*this, from);
  return *this;
}

Fragments Fragments::ofRows(const Fragments &upper, const Fragments &lower) {
  Fragments a(upper.element, 2 * upper.size, upper.terms);
  for (int j = 0; j < a.size * a.terms; ++j)
    a.store(j, (j % 2 ? lower : upper)[j / 2]);
  return a;
}

void RegisterTile::mapRow(Expr half, function_ref<Expr(Expr)> map) const {
  for (Expr j : unrolled("j", size / 2)) {
    Expr index = let("index", indexOf(half, j));
    store(index, map((*this)[index]));
  }
}

Expr RegisterTile::sumInLane(Expr half, function_ref<Expr(Expr)> map) const {
  Expr total = variable("total", number(0));
  for (Expr j : unrolled("j", size / 2))
    total.add(0, map(inRow(half, j)));
  return *total;
}

void RegisterTile::storeRow(Expr half, Elements addressOf) const {
  for (Expr n : unrolled("n", columns() / 8)) {
    Array pair(*this + half * 2 + n * kFragment, 2);
    Expr to = addressOf(n * 8);
    if (!to.elementType().isF32())
      pair = Array("pair", to.elementType(), 2).fill(pair);
    pair.storeTo(to);
  }
}

Fragments RegisterTile::toOperand(Type element) const {
  auto pack = [&](Expr j) {
    return emit<kernel::PackOp>((*this)[j * 2], (*this)[j * 2 + 1], element);
  };
  return {words("a", size / 2).fill(pack), element};
}

} // namespace gnn
