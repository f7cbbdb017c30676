#include "lib/Conversion/Windows/ScoreKernel.h"

namespace gnn {

void ScoreKernel::startSegment() {
  firstHead = let("first_head", (firstFeature + warpFeature) / shape.headFeatures);
  for (int half : {0, 1})
    rows[half] = let("own_row", shuffle(laneRows[0], laneIndex() / 4 + half * 8, kBand));
  for (auto [endpoint, count] : {std::pair(Endpoint::Destination, 2), {Endpoint::Parameter, 1}})
    for (BlockArgument input : form.narrowInputs(endpoint))
      ownValues[input] = floats("own_values", headsOf(input) * count).fill([&](Expr i) {
        return startFormula(i / count, i % count).read(input);
      });
  if (form.query)
    stageQueries();
}

/// Whole rows are read into shared memory, and become fragments from there.
void ScoreKernel::stageQueries() {
  Matrix global("queries", form.tensorOf(form.query));
  Expr staged =
      let("staged_queries", viewAs(shape.isF32() ? bf16() : form.element(), ownStaging()));
  stagedQueries = SharedTile::at(staged, kBand, shape.warpFeatures(), shape.terms);
  TileLoader loader(stagedQueries, laneIndex(), kWarpSize);
  syncWarp();
  loader.gather(
      stagedQueries, global,
      [&](Expr i) { return shuffle(laneRows[0], loader.firstRow + i, kBand); },
      [&](Expr feature) { return locate(firstFeature + warpFeature + feature, global.width); });
  if (!shape.isF32())
    emit<kernel::WaitForCopiesOp>();
  syncWarp();
  if (shape.keepsQueries())
    queries = stagedQueries.readOperand(0);
}

void ScoreKernel::enter(const Stage &filled) {
  stage = filled;
  Expr word = firstBand * kWarpSize + laneIndex();
  bits = let("bits", bitmaps.inStage(stage.index)[word]);
  if (shape.findsEdges)
    edgeIds =
        let("edge_ids", planArray(plan, "bit_edge_ids") + wordEdges.inStage(stage.index)[word]);
  exposeToTensorCores(shape.instruction);
}

RegisterTile ScoreKernel::multiplyKeys(Expr head) const {
  if (!form.key)
    return {};
  int steps = shape.headFeatures / kBand;
  Fragments a = queries
                    ? queries->part(head, steps * kFragment)
                    : stagedQueries.readOperand(0, head * shape.headFeatures, shape.headFeatures);
  SharedOperand keys(rowsIn(operands.front(), stage.index), SharedOperand::Use::Transposed,
                     shape.instruction, warpFeature);
  return multiply(a, keys, shape.columns, head * shape.headFeatures);
}

TileElement ScoreKernel::locateElement(Expr even, Expr half, Expr isEdge, Expr id) const {
  TileElement element{even, half, isEdge, id};
  if (shape.findsEdges && !id.isSet()) {
    Expr place = bitsBelow(bits, even + half), found = variable("id", integer(0));
    when(isEdge, [&] { found.set(edgeIds[place]); });
    element.id = *found;
  }
  for (const StagedValues &values : sourceValues) {
    bool isWhole = form.shape.of(values.input) == 1 || values.count == heads;
    element.sourceValues.push_back(values.inSlot(stage.index, even * 2 + laneIndex() % 4) +
                                   (isWhole ? 0 : firstHead % values.count));
  }
  return element;
}

TileElement ScoreKernel::elementAt(Expr i, Expr id) const {
  Expr even = let("even", i / 4 * 2 + i % 2 * 16), half = let("half", i / 2 % 2);
  return locateElement(even, half, let("is_edge", hasBit(bits, even + half)), id);
}

TileElement ScoreKernel::edgeAt(Expr even, Expr half) const {
  TileElement element = locateElement(even, half, 1, {});
  for (auto [staged, values] : llvm::zip(sourceValues, element.sourceValues))
    values = Array("source_values", values.elementType(), headsOf(staged.input)).load(values);
  return element;
}

Expr ScoreKernel::findOwnValue(BlockArgument input, Expr head, Expr half) const {
  Expr index = headsOf(input) == 1 ? 0 : head;
  return ownValues.lookup(input) +
         (form.endpointOf(input) == Endpoint::Destination ? index * 2 + half : index);
}

ScoreFormula ScoreKernel::formulaOn(const TileElement &element, Expr head, Expr dot) const {
  ScoreFormula formula = startFormula(head, element.half);
  formula.edge.id = element.id;
  formula.isEdge = element.isEdge;
  formula.dot = dot;
  formula.isNarrow = !shape.isF32() && !form.score && !rounds(form.op);
  formula.edge.source =
      columnsOf(stage.step)[element.even % 16 * 4 + element.even / 16 + laneIndex() % 4 * 2];
  for (BlockArgument input : llvm::make_first_range(ownValues))
    formula.known[input] = *findOwnValue(input, head, element.half);
  for (auto [staged, values] : llvm::zip(sourceValues, element.sourceValues))
    formula.known[staged.input] = toFloat(values[headsOf(staged.input) == 1 ? 0 : head]);
  return formula;
}

} // namespace gnn
