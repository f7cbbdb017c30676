#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Edges/Lanes.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace gnn {

static void mapChunks(ProgramBuilder &program, MapOp op) {
  int count = alignmentOf(widthOf(op), elementsPerAccess(op.getResult()));
  KernelBuilder kernel(program, "map", kChunkThreads, "Applies a formula to each element.");
  for (Value input : op.getInputs())
    pointerTo("in", input);
  Matrix out("out", op);
  forEachChunk(program.rowsOf(op), out.width, count, [&](Expr row, Expr feature) {
    out.write(row, feature, count, mapChunk(op, row, feature, count));
  });
}

namespace {

/// Maps that need whole rows, each of which a group of lanes holds, and the sums of those rows.
struct RowMaps {
  RowMaps(MapOp leader, const FormulaShape &formula) {
    for (Operation *op :
         llvm::concat<Operation *>(SmallVector<Operation *>{leader}, getFusedOps(leader)))
      if (auto map = dyn_cast<MapOp>(op)) {
        maps.push_back(map);
        tensors.insert_range(map.getInputs());
      } else {
        sums[op] = Array();
      }
    int vector = alignmentOf(formula.headWidth(), 8);
    for (Value input : tensors)
      if (widthOf(input) > formula.heads)
        vector = std::min(vector, elementsPerAccess(input));
    int headLanes = powerOfTwoFor(formula.headWidth() / vector, 1, kWarpSize);
    int lanes = powerOfTwoFor(headLanes * formula.heads, 1, kWarpSize);
    place = {GroupShape::cover(formula, lanes, lanes * vector, vector)};
  }

  void build(ProgramBuilder &program) {
    // With sums, each group takes many rows and leaves a partial sum.
    constexpr int kLeastRows = 8, kMostGroups = 4096;
    Value rows = program.rowsOf(maps.front());
    Value groups = sums.empty() ? rows : program.partsOf(maps.front(), kLeastRows, kMostGroups);
    int perBlock = kChunkThreads / place.lanes;
    KernelBuilder kernel(program, "map_heads", kChunkThreads,
                         "Applies a formula to each row, with " + Twine(place.lanes) +
                             " lanes to a row.");
    Expr rowCount = parameter("row_count", rows), thread = threadIndex();
    Expr group =
        let(sums.empty() ? "row" : "group", blockIndex() * perBlock + thread / place.lanes);
    place.locate();
    SmallVector<PartialSum> partials;
    if (sums.empty())
      mapRow(group, let("is_active", group < rowCount));
    else
      partials = mapAndSum(program, group, groups, rowCount);
    kernel.launch(groups, perBlock, place.slabs());
    for (const PartialSum &sum : partials)
      addPartials(program, sum);
  }

  SmallVector<PartialSum> mapAndSum(ProgramBuilder &program, Expr group, Value groups,
                                    Expr rowCount) {
    constexpr int kTurnsAhead = 2;
    Expr count = parameter("group_count", groups), exists = let("exists", group < count);
    for (Array &sum : llvm::make_second_range(sums))
      sum = zeros("sums", place.sumsPerLane());
    // Every group takes as many turns, since a warp's groups shuffle together.
    for (Expr turn : Loop("turn", 0, let("turns", (rowCount - 1) / count + 1))) {
      Expr first = let("first_row", turn * count);
      Expr isActive = let("is_active", exists && group < rowCount - first);
      // The sums take so many registers that too few rows would be on their way.
      Expr ahead = let("ahead", kTurnsAhead * count + group);
      when(ahead < rowCount - first, [&] { prefetchRow(first + ahead); });
      mapRow(let("row", first + select(isActive, group, 0)), isActive);
    }
    SmallVector<PartialSum> partials;
    for (auto [op, sum] : sums) {
      Value result = op->getResult(0);
      Matrix out("partials",
                 partials.emplace_back(program.allocate(groups, widthOf(result)), groups, result)
                     .partials);
      when(exists, [&] {
        place.forEachOwned(out.width, [&](Expr feature, Expr first, int size) {
          out.write(group, feature, {sum + first, size});
        });
      });
    }
    return partials;
  }

  void prefetchRow(Expr row) const {
    for (Value tensor : tensors)
      if (hasDynamicRows(cast<mlir::RankedTensorType>(tensor.getType())))
        Matrix("in", tensor).prefetch(row, place.lane, place.lanes);
  }

  void mapRow(Expr row, Expr isActive) {
    llvm::DenseMap<Value, HeldRows> held;
    for (Value tensor : tensors)
      (held[tensor] = HeldRows(place, {"in", tensor})).fetch(0, rowIn(tensor, row), isActive);
    auto addToSums = [&](Value tensor, Elements elements) {
      for (auto [op, sum] : sums)
        if (op->getOperand(0) == tensor)
          when(isActive, [&] { sum.addAll(elements); });
    };
    for (Value tensor : tensors)
      addToSums(tensor, [&](Expr i) { return held.at(tensor).element(0, i); });
    for (MapOp map : maps) {
      FormulaShape own(map);
      LaneFormula evaluation{own, place, [&](unsigned input, Expr i) {
                               return held.at(map->getOperand(input)).element(0, i);
                             }};
      Value yielded = map.getBody()->getTerminator()->getOperand(0);
      evaluation.prepare(yielded);
      if (!llvm::all_of(map->getUsers(), [&](Operation *user) { return sums.contains(user); }) ||
          sums.empty())
        when(isActive, [&] { evaluation.store(yielded, {"out", map}, row); });
      addToSums(map, [&](Expr i) { return evaluation.at(yielded, i); });
    }
  }

  SmallVector<MapOp> maps;
  llvm::SetVector<Value> tensors;
  llvm::MapVector<Operation *, Array> sums;
  LanePlace place{};
};

} // namespace

void lowerMap(ProgramBuilder &program, MapOp op) {
  FormulaShape formula(op);
  if (formula.joinsFeatures || formula.width != widthOf(op))
    RowMaps(op, formula).build(program);
  else if (isFused(op->getNextNode()))
    lowerSumRows(program, op);
  else
    mapChunks(program, op);
}

} // namespace gnn
