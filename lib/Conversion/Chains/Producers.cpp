#include "lib/Conversion/Chains/Producers.h"

#include "lib/Conversion/Chains/Storage.h"
#include "lib/Conversion/Tile/SharedTile.h"

namespace gnn {

Producers::Producers(const Walk &walk) : walk(walk), plan(walk.plan) {
  ring.start(kGroupThreads, plan.threads());
  for (RowInput input : plan.gathered)
    rows[input] =
        sharedArray("gathered", plan.element,
                    ring.stages * plan.schedule.getWarps() * kBand * widthOf(input.first));
}

Expr Producers::locate(RowInput input, Expr stage, Expr thread, Expr run, Expr half) const {
  RowLayout layout = plan.layoutOf(input.first);
  return rows.at(input) + (stage * layout.runs() * 2 * plan.threads() + thread) * layout.run +
         (run * 2 + half) * (plan.threads() * layout.run);
}

void Producers::produce(Expr thread) const {
  for (Expr step : Loop("turn", 0, walk.turns)) {
    Stage stage = ring.stageOf(step);
    ring.awaitFree(stage);
    for (Expr group : unrolled("group", plan.threads() / kGroupThreads))
      for (Expr half : unrolled("half", 2)) {
        Expr consumer = let("consumer", group * kGroupThreads + thread);
        llvm::SmallDenseMap<Endpoint, Expr> found = walk.findRows(step, consumer, half);
        for (RowInput input : plan.gathered) {
          RowLayout layout = plan.layoutOf(input.first);
          for (Expr run : unrolled("run", layout.runs()))
            accessRun("in", input.first, walk.placeOf(layout, run, found.at(input.second)),
                      [&](const Matrix &from, const RunPlace &at) {
                        copyAsync(locate(input, stage.index, consumer, run, half),
                                  from.gatherAt(at.row, at.own) + at.common);
                      });
        }
      }
    ring.publishAfterCopies(stage);
  }
}

Run Producers::read(RowInput input, Expr run, Expr half) const {
  Run values("gathered", plan.element, plan.layoutOf(input.first).run);
  Expr from = locate(input, *turn % ring.stages, threadIndex(), run, half);
  values.registers.load(plan.element.isF32() ? from : viewAs(i32(), from));
  return values;
}

void Producers::finishTurn() const {
  ring.release(ring.stageOf(*turn));
  turn.add(0, 1);
}

} // namespace gnn
