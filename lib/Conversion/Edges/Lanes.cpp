#include "lib/Conversion/Edges/Lanes.h"

#include "lib/Analysis/Schedules.h"

namespace gnn {

GroupShape GroupShape::cover(const FormulaShape &formula, int lanes, int features, int vector) {
  GroupShape shape{lanes, 1, vector, formula.headWidth(), formula.heads};
  int64_t covered = formula.headWidth();
  if (formula.heads > 1)
    shape.headLanes = powerOfTwoFor(llvm::divideCeilSigned(covered, features / lanes), 1, lanes);
  else if (!formula.joinsFeatures)
    covered = std::min<int64_t>(covered, features);
  shape.vectors = static_cast<int>(llvm::divideCeilSigned(covered, shape.headLanes * vector));
  return shape;
}

void LanePlace::locate() {
  lane = let("member", threadIndex() % lanes);
  Expr slab = slabIndex(slabs());
  if (heads == 1) {
    feature = let("feature", slab * headFeatures() + lane * vector);
    return;
  }
  head = let("head", slab * (lanes / headLanes) + lane / headLanes);
  hasHead = let("has_head", isWithin(head, heads, lanes / headLanes));
  head = hasHead.constant() ? head : let("own_head", minimum(head, heads - 1));
  feature = let("feature", lane % headLanes * vector);
}

void LanePlace::forEachOwned(int64_t rowWidth, function_ref<void(Expr, Expr, int)> store) const {
  if (rowWidth <= heads)
    return when(hasHead && feature == 0 && (rowWidth > 1 ? 1 : head == 0),
                [&] { store(rowWidth == 1 ? 0 : head, 0, 1); });
  for (Expr v : unrolled("v", vectors)) {
    Expr first = let("first", featureOf(v));
    when(hasHead && isInRow(v), [&] { store(first, v * vector, vector); });
  }
}

void HeldRows::fetch(Expr slot, Expr row, Expr isValid) const {
  auto addressOf = [&](Expr feature) {
    return row.constant() ? matrix.at(row, feature) : matrix.gatherAt(row, feature);
  };
  if (!isWide())
    values.part(slot, count)
        .fetch(addressOf(matrix.width == 1 ? 0 : place->head * packed), isValid);
  else
    for (Expr v : unrolled("v", place->vectors))
      values.part(slot, count)
          .part(v, place->vector)
          .fetch(addressOf(place->featureOf(v)), isValid && place->isInRow(v));
}

void LaneFormula::prepare(Value value) {
  if (!narrow.try_emplace(value).second)
    return;
  if (Operation *op = value.getDefiningOp())
    for (Value operand : op->getOperands())
      prepare(operand);
  if (auto head = value.getDefiningOp<HeadOp>(); !formula.isWide(value))
    narrow[value] = head ? reduceHead(head) : at(value);
}

Expr LaneFormula::at(Value value, Expr i) {
  Expr feature = i.isSet() ? place.featureOf(i / place.vector) + i % place.vector : i;
  return Evaluation{edge, place.head, feature, formula.heads}.evaluate(value, [&](Value wanted) {
    auto input = dyn_cast<BlockArgument>(wanted);
    Expr prepared = narrow.lookup(wanted);
    return input && !prepared.isSet() ? element(input.getArgNumber(), i) : prepared;
  });
}

void LaneFormula::store(Value value, const Matrix &out, Expr row) {
  place.forEachOwned(out.width, [&](Expr feature, Expr first, int count) {
    out.write(row, feature, count, [&](Expr i) { return at(value, first + i); });
  });
}

Expr LaneFormula::reduceHead(HeadOp op) {
  bool isSum = isa<HeadSumOp>(*op);
  if (!formula.isWide(op.getValue()))
    return isSum ? at(op.getValue()) * int64_t{op.getFeatures()} : at(op.getValue());
  if (reduceElsewhere)
    return reduceElsewhere(op);
  auto combine = [&](Expr a, Expr b) { return combineFor(op, a, b); };
  return let(isSum ? "head_sum" : "head_peak",
             acrossLanes(reduceInLane(op), place.headLanes, combine));
}

Expr LaneFormula::reduceInLane(HeadOp op) {
  bool isSum = isa<HeadSumOp>(*op);
  // As in torch, negative zeros add up to +0. atan2 tells the two apart.
  Expr own = variable(isSum ? "own_sum" : "own_peak", number(isSum ? 0.0 : -INFINITY));
  for (Expr v : unrolled("v", place.vectors))
    when(place.isInRow(v), [&] {
      for (Expr i : unrolled("i", place.vector)) {
        Expr element = at(op.getValue(), v * place.vector + i);
        own.set(combineFor(op, *own, element));
      }
    });
  return *own;
}

} // namespace gnn
