#include "lib/Conversion/Chains/Outers.h"

namespace gnn {

Outers::Outers(const Walk &walk) : walk(walk), ring{walk.plan.schedule.getWarps() / kGroupWarps} {
  const ChainPlan &plan = walk.plan;
  ring.start(kGroupThreads, kGroupThreads);
  for (Value factor : plan.sweeps.factors)
    tiles[factor] = SharedTile::allocate("factor", plan.element, kGroupRows,
                                         plan.layoutOf(factor).padded, plan.terms, ring.stages)
                        .copy(group);
  for (OuterOp outer : plan.sweeps.outers)
    sums[outer] = RegisterTile("outer_sums", plan.layoutOf(outer.getRight()).padded);
}

void Outers::stage(Value factor, Expr run, Expr half, Elements values) const {
  const ChainPlan &plan = walk.plan;
  RowLayout layout = plan.layoutOf(factor);
  Array own = floats("factors", layout.run).fill([&](Expr i) {
    return select(walk.exists(half), values(i), 0);
  });
  tiles.at(factor).store(firstOwn + half * 8 + walk.lane / kRowLanes,
                         walk.featureOf(layout, run) / 2,
                         Fragments::of(plan.element, plan.terms, own));
}

void Outers::finishTurn() const {
  comment("Adds this turn's rows to the weights' gradients.");
  exposeToTensorCores(instruction);
  ring.publish(stage());
  ring.awaitFilled(stage());
  for (auto [op, total] : sums) {
    const SharedTile &left = tiles.at(op->getOperand(0)), &right = tiles.at(op->getOperand(1));
    // A warp whose features don't exist repeats another's.
    Fragments features = left.readTransposed(firstOwn % left.features);
    finishOperand(instruction, features);
    // Tensor Cores truncate as they add, so each turn starts from zero.
    total.addAll(multiply(features, {right, SharedOperand::Use::AsGiven, instruction, 0, {}, true},
                          right.features));
  }
  ring.release(stage());
  turn.add(0, 1);
}

SmallVector<PartialSum> Outers::store() const {
  ProgramBuilder &program = KernelBuilder::current().program;
  SmallVector<PartialSum> partials;
  for (auto [op, total] : sums) {
    int64_t height = widthOf(op->getOperand(0)), width = widthOf(op->getOperand(1));
    Value groups =
        program.partsOf(op->getOperand(0), kGroupRows, ring.stages * Target::of(op).gpu.sms);
    partials.push_back({program.allocate(groups, height * width), groups, op->getResult(0)});
    Matrix out("partials", partials.back().partials);
    Expr own = let("own_group", walk.ownWarp / kGroupWarps);
    when(own < parameter("group_count", groups), [&] {
      for (Expr half : unrolled("half", 2))
        for (Expr j : unrolled("j", total.size / 2)) {
          Expr row = firstOwn + half * 8 + walk.lane / kRowLanes;
          Expr column = j / 2 * 8 + walk.laneInRow * 2 + j % 2;
          when(row < height && column < width,
               [&] { out.at(own, row * width + column).set(total.inRow(half, j)); });
        }
    });
  }
  return partials;
}

} // namespace gnn
