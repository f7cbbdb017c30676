#include "lib/Conversion/Windows/MessageSums.h"

namespace gnn {

MessageSums::MessageSums(ScoreKernel &tiles) : tiles(tiles) {
  for (size_t message : llvm::seq(tiles.form.messages.size()))
    sums.push_back(zeros("sums", tiles.heads * (isWide(message) ? headColumns / 2 : 2)));
}

void MessageSums::enter(const Stage &stage) {
  tiles.enter(stage);
  values = tiles.rowsIn(tiles.operands.back(), stage.index);
  values.data = let("values", values.data);
}

void MessageSums::addElements(Expr head, Array dots, Array weights) const {
  const ScoreForm &form = tiles.form;
  SmallVector<Array> factors;
  for (size_t message : llvm::seq(sums.size()))
    factors.push_back(isWide(message) ? floats("factors", shape.elementsPerLane())
                                      : zeros("subtotals", 2));
  for (Expr i : unrolled("i", shape.elementsPerLane())) {
    TileElement element = tiles.elementAt(i);
    ScoreFormula formula = tiles.formulaOn(element, head, dots.isSet() ? dots[i] : Expr());
    Expr weight = weights.isSet() ? weights[i] : Expr();
    for (auto [message, own] : llvm::enumerate(factors)) {
      Expr factor = weight;
      // Computed inside the choice, the formula would become a branch for each element.
      if (!weight.isSet() || form.messages[message] != form.value)
        factor = select(element.isEdge,
                        let("factor", times(weight, formula(form.messages[message]))), 0);
      if (isWide(message))
        own.store(i, factor);
      else
        own.add(element.half, factor);
    }
  }
  for (auto [message, own] : llvm::enumerate(factors)) {
    if (!isWide(message)) {
      sums[message].part(head, 2).addAll(own);
    } else if (shape.isF32()) {
      // Tensor Cores truncate as they add, so each tile starts from zero.
      Fragments a = Fragments(f32(), own.size / 2, shape.terms).split(own);
      finishOperand(shape.instruction, a);
      sumsOf(message, head)
          .addAll(multiply(a, valuesOperand(), shape.headFeatures, 0, head * shape.headFeatures));
    } else {
      startProducts(RegisterTile(own).toOperand(form.element()), head, 1, 0, false, message);
      awaitProducts(head, 1, message);
    }
  }
}

void MessageSums::startProducts(const Fragments &a, Expr firstHead, int headCount, Expr firstStep,
                                bool addsWeights, size_t message) const {
  bool appendsOnes = addsWeights && shape.appendsOnes();
  int steps = a.size / kFragment / headCount;
  SharedOperand b = valuesOperand(appendsOnes ? tiles.ones().data : Expr());
  startBatch(shape.instruction, sumsOf(message, firstHead, headCount), [&] {
    for (Expr step : unrolled("k", steps))
      for (Expr h : unrolled("h", headCount)) {
        Fragments own = a.part(h * steps + step, kFragment);
        Expr head = firstHead + h;
        RegisterTile headSums = sumsOf(message, head);
        if (addsWeights && !shape.hasOnes()) {
          Expr ones = select(laneIndex() / 4 == head, integer(oneOf(a.element) * 0x10001), 0);
          mma(weightSums, own, {words("ones", 2).setAll(ones), a.element});
        }
        mma(headSums.part(0, appendsOnes ? headColumns : shape.headFeatures), own, b,
            (firstStep + step) * kBand, head * shape.headFeatures);
        if (addsWeights && shape.hasOnes() && !appendsOnes)
          mma(headSums.part(shape.headFeatures / 8, 8), own,
              {tiles.ones(), SharedOperand::Use::AsGiven, shape.instruction});
      }
  });
}

Expr MessageSums::weightSum(Expr statistic) const {
  Expr head = statistic / 2, half = statistic % 2;
  Expr sum = shape.hasOnes() ? sumsOf(0, head).inRow(half, shape.headFeatures / 4)
                             : weightSums.inRow(half, head % 2);
  return select(laneIndex() % 4 == head / 2, sum, 0);
}

void MessageSums::scale(Expr statistic, Expr factor) const {
  for (auto [message, own] : llvm::enumerate(sums))
    if (isWide(message))
      sumsOf(message, statistic / 2)
          .part(0, shape.headFeatures)
          .mapRow(statistic % 2, [&](Expr sum) { return sum * factor; });
    else
      own.store(statistic, own[statistic] * factor);
}

void MessageSums::forEachStatistic(
    function_ref<void(Expr, Expr, Expr, function_ref<Expr(Array)>)> store) const {
  int count = std::min(2 * tiles.heads, 4);
  comment("A row's four lanes take its heads' values in turn.");
  for (Expr turn : unrolled("turn", (tiles.heads + 1) / 2)) {
    Expr member = let("member", laneIndex() % 4), half = let("half", member % 2);
    auto pick = [&](Array statistics) {
      Expr picked = statistics[turn * 4];
      for (int choice = 1; choice < count; ++choice)
        picked = select(member == choice, statistics[turn * 4 + choice], picked);
      return let("picked", picked);
    };
    Expr head = (turn * 4 + member) / 2, row = let("row", tiles.rowOf(half));
    when(row >= 0 && isWithin(member, count, 4) && tiles.hasHead(head), [&] {
      store(row, tiles.targetOf(row, tiles.firstBand * kBand + half * 8 + laneIndex() / 4),
            tiles.firstHead + head, pick);
    });
  }
}

void MessageSums::store() const {
  syncWarp();
  for (auto [message, own] : llvm::enumerate(sums)) {
    if (isWide(message))
      continue;
    own.fill([&](Expr i) { return acrossLanes(own[i], 4); });
    Epilogue &epilogue = tiles.epilogues[message];
    forEachStatistic([&](Expr row, Expr target, Expr head, auto pick) {
      epilogue.finishOrDefer(target, epilogue.loadFactors(row), head,
                             floats("sum", 1).setAll(pick(own)));
    });
  }
  for (size_t message : llvm::seq(sums.size()))
    if (isWide(message))
      storeRows(message);
}

void MessageSums::storeRows(size_t message) const {
  Array own = sums[message];
  auto withoutWeights = [&](Expr i) { return own[i + i / (shape.headFeatures / 2) * kFragment]; };
  Array results =
      shape.hasOnes() ? floats("results", shape.sumsPerThread()).fill(withoutWeights) : own;
  Epilogue &epilogue = tiles.epilogues[message];
  auto holdNarrowSums = [&](Expr bandRow, Expr, Expr feature, Array) {
    for (auto [other, narrow] : llvm::enumerate(sums)) {
      Value result = tiles.epilogues[other].fused.result;
      if (isWide(other) || !epilogue.fused.reads(result))
        continue;
      Expr held = variable("held", number(0));
      Expr wanted = let("wanted", (feature / shape.headWidth - tiles.firstHead) * 2 + bandRow / 8);
      for (Expr i : unrolled("i", narrow.size))
        held.set(select(i == wanted, let("offered", shuffle(narrow[i], bandRow % 8 * 4, kWarpSize)),
                        *held));
      epilogue.fused.held[result] = [held](Expr) { return *held; };
    }
  };
  tiles.storeBand(epilogue, 0, RegisterTile(results), holdNarrowSums);
}

} // namespace gnn
