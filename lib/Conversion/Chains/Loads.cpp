#include "lib/Conversion/Chains/Loads.h"

#include "lib/Conversion/Chains/Storage.h"
#include "lib/Conversion/Rows/Tables.h"

namespace gnn {

/// Fills `loaded` with the runs of so many rows.
static void fillRuns(const Run &loaded, int length, int rows, function_ref<Run(Expr, Expr)> runOf) {
  for (Expr run : unrolled("run", loaded.count() / rows / length))
    for (Expr half : unrolled("half", rows)) {
      Array own = runOf(run, half).registers;
      loaded.part(run * rows + half, length).registers.fill([&](Expr i) { return own[i]; });
    }
}

RowLoads::RowLoads(const TurnValues &values) : values(values) {
  if (plan.ahead)
    ahead = Run("ahead", getElementTypeOrSelf(plan.ahead->first),
                2 * plan.layoutOf(plan.ahead->first).padded / kRowLanes);
}

void RowLoads::loadAhead() const {
  if (!plan.ahead)
    return;
  auto [tensor, endpoint] = *plan.ahead;
  fillRuns(ahead, plan.layoutOf(tensor).run, 2, [&](Expr run, Expr half) {
    return values.readAt(tensor, values.walk.rowAt(endpoint, half, Walk::Turn::Next), run,
                         Run::Load::Ahead);
  });
}

void RowLoads::startTurn() const {
  // The other inputs are needed late in the turn. L2 would lose them if they came a turn sooner.
  if (plan.ahead)
    prefetch(Walk::Turn::This);
}

void RowLoads::startNextTurn() const { plan.ahead ? loadAhead() : prefetch(Walk::Turn::Next); }

void RowLoads::prefetch(Walk::Turn turn) const {
  // Longer rows would push each other out of L2.
  constexpr int kMostBytes = 1024;
  for (RowInput input : plan.sweeps.findInputs()) {
    auto [tensor, endpoint] = input;
    if (input != plan.ahead && !plan.gathered.contains(input) && !findLookupInPlace(tensor) &&
        plan.countDistinctRows(input) > 1 &&
        widthOf(tensor) * bytesOf(getElementTypeOrSelf(tensor)) <= kMostBytes)
      for (const Piece &piece : findStorage(tensor))
        values.walk.prefetch(piece, endpoint, turn);
  }
}

Run RowLoads::load(const Sweep &sweep, RowInput input, Expr first, int chunks) const {
  RowLayout layout = plan.layoutOf(sweep.width);
  int runs = chunks * layout.chunk / layout.stride(), rows = plan.countDistinctRows(input);
  Run loaded("loaded", getElementTypeOrSelf(input.first), rows * runs * layout.run);
  fillRuns(loaded, layout.run, rows, [&](Expr run, Expr half) {
    return values.read(input, first * runs + run, half, Run::Load::Ahead);
  });
  return loaded;
}

void RowLoads::startSweep(const Sweep &sweep) {
  started = std::exchange(startedForNext, LoadedRows());
  if (plan.ahead && &sweep == plan.sweeps.list.data() && sweep.products.empty())
    started[*plan.ahead] = ahead;
  if (const Sweep *next = &sweep + 1; plan.loadsDuring(sweep))
    for (RowInput input : plan.findEarlyLoads(*next))
      startedForNext[input] = load(*next, input, 0, plan.layoutOf(next->width).chunks());
}

Fragments RowLoads::readOperand(const Sweep &sweep, Value operand) const {
  RowLayout layout = plan.layoutOf(operand);
  if (!plan.ahead || plan.ahead->first != operand || &sweep != plan.sweeps.list.data())
    return values.readOperand(operand, 0, layout.blocks());
  return values.toOperand(operand, layout.blocks(), [&](Expr run, Expr half) {
    return ahead.part(run * 2 + half, layout.run);
  });
}

LoadedRows RowLoads::startEarly(const Sweep &sweep, Expr chunk) const {
  LoadedRows loaded;
  for (RowInput input : plan.findEarlyLoads(sweep)) {
    Run whole = started.lookup(input);
    loaded[input] = started.contains(input)
                        ? whole.part(chunk, whole.count() / plan.layoutOf(sweep.width).chunks())
                        : load(sweep, input, chunk, 1);
  }
  return loaded;
}

void RowLoads::startLate(const Sweep &sweep, Expr chunk, LoadedRows &loaded) const {
  for (RowInput input : plan.findLateLoads(sweep))
    loaded[input] = load(sweep, input, chunk, 1);
}

} // namespace gnn
