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
  Expr lane = laneIndex(), staged = let("staged_queries", viewAs(form.element(), ownStaging()));
  int chunks = shape.warpFeatures() / 8;
  syncWarp();
  Expr offset = let("offset", lane % chunks * 8);
  RowPart part = locate(firstFeature + warpFeature + offset, global.width);
  for (Expr i : unrolled("i", kBand * chunks / kWarpSize)) {
    Expr bandRow = let("band_row", i * (kWarpSize / chunks) + lane / chunks);
    Expr row = let("row", shuffle(laneRows[0], bandRow, kBand));
    copyAsync(staged + (bandRow * shape.stagingStride() + offset),
              global.gatherAt(row, part.feature), row >= 0 && part.isInRow);
  }
  emit<kernel::WaitForCopiesOp>();
  syncWarp();
  stagedQueries =
      let("own_queries", staged + lane % kBand * shape.stagingStride() + lane / kBand * 8);
  // They can't stay in registers for wgmma: ptxas 13.0 may reuse the registers of one wgmma's left
  // operand for the next one of the same shape, though the loop's next iteration needs them.
  if (shape.instruction == Instruction::Mma)
    queries = readQueries(0, shape.warpFeatures() / kBand);
}

Fragments ScoreKernel::readQueries(Expr firstStep, int steps) const {
  return Fragments::load(form.element(), steps,
                         [&](Expr k) { return stagedQueries + (firstStep + k) * kBand; });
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
  int steps = shape.headFeatures / kBand;
  Fragments a = queries ? queries->part(head, steps * kFragment) : readQueries(head * steps, steps);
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

Expr ScoreKernel::evaluate(Value value, const TileElement &element, Expr head, Expr dot) const {
  ScoreFormula formula = startFormula(head, element.half);
  formula.edge.id = element.id;
  formula.isEdge = element.isEdge;
  formula.dot = dot;
  formula.edge.source =
      columnsOf(stage.step)[element.even % 16 * 4 + element.even / 16 + laneIndex() % 4 * 2];
  for (BlockArgument input : ownValues.keys())
    formula.known[input] = *findOwnValue(input, head, element.half);
  for (auto [staged, values] : llvm::zip(sourceValues, element.sourceValues))
    formula.known[staged.input] = toFloat(values[headsOf(staged.input) == 1 ? 0 : head]);
  return formula(value);
}

} // namespace gnn
