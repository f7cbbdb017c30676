// When a chain's rows are loaded. A chain has few warps, so a load that starts where its values are
// needed stalls the SM, but one that starts sooner takes registers.
#include "lib/Analysis/Chains/Plan.h"

#include "lib/Analysis/Schedules.h"

using namespace mlir;

namespace gnn {

/// While products run, no formula needs registers, so rows may take this many.
constexpr int kMostDuringProducts = 224;

int ChainPlan::loadRegisters(RowInput input, int features) const {
  return registersFor(input.first, features) / 2 * countDistinctRows(input);
}

int ChainPlan::countRegistersBeforeLoads(const Sweep &sweep) const {
  int registers = heldRegisters[&sweep - sweeps.list.data()];
  if (sweep.products.empty())
    return registers;
  registers += sumRegisters(sweep.products);
  SmallVector<Value> preloaded = findPreloaded(sweep);
  for (Value operand : preloaded)
    if (terms > 1 || !held.contains(operand) ||
        held.lookup(operand).place != Holding::Place::Registers)
      registers += operandRegisters(operand);
  return registers + (preloaded.empty() ? schedule.getDepth() / 4 * terms : 0);
}

const Sweep &ChainPlan::lastToMultiply() const {
  return *llvm::find_if(llvm::reverse(sweeps.list),
                        [](const Sweep &sweep) { return !sweep.products.empty(); });
}

void ChainPlan::chooseAhead() {
  if (!multipliesTypedFloats())
    return;
  const Sweep &first = sweeps.list.front(), &last = lastToMultiply();
  SmallVector<RowInput> inputs =
      first.products.empty() ? findEarlyLoads(first) : SmallVector<RowInput>();
  for (Value operand : findPreloaded(first))
    if (!sweeps.isInside(operand))
      inputs.emplace_back(operand, sweeps.operandRows.at(operand));
  if (inputs.empty() || !unrolls(first) || findPreloaded(last).empty() ||
      countDistinctRows(inputs.front()) == 1)
    return;
  int registers = loadRegisters(inputs.front(), layoutOf(inputs.front().first).padded);
  bool fits = llvm::all_of(ArrayRef<Sweep>(&last + 1, sweeps.list.end()), [&](const Sweep &later) {
    return countRegisters(later) + registers <= kMostRegisters;
  });
  if (fits && countRegistersBeforeLoads(last) + registers <= kMostDuringProducts)
    ahead = inputs.front();
}

int ChainPlan::aheadRegisters(const Sweep &sweep) const {
  return ahead && &sweep >= &lastToMultiply() ? loadRegisters(*ahead, layoutOf(ahead->first).padded)
                                              : 0;
}

SmallVector<RowInput> ChainPlan::fitLoads(const Sweep &sweep, int room,
                                          ArrayRef<RowInput> taken) const {
  SmallVector<RowInput> loads;
  for (RowInput input : sweep.loads)
    if (int registers = loadRegisters(input, layoutOf(sweep.width).chunk);
        input.second != Endpoint::Parameter && !gathered.contains(input) &&
        !llvm::is_contained(taken, input) && registers <= room) {
      room -= registers;
      loads.push_back(input);
    }
  return loads;
}

SmallVector<RowInput> ChainPlan::findEarlyLoads(const Sweep &sweep) const {
  int room = kMostRegisters - countRegistersBeforeLoads(sweep) - aheadRegisters(sweep);
  return fitLoads(sweep, std::min(room, kRowRegisters / 2), {});
}

SmallVector<RowInput> ChainPlan::findLateLoads(const Sweep &sweep) const {
  if (!multipliesTypedFloats() || sweep.products.empty())
    return {};
  int room = kMostDuringProducts - countRegisters(sweep) - aheadRegisters(sweep);
  if (&sweep == &lastToMultiply() && layoutOf(sweep.width).chunks() == 1)
    for (Value operand : findPreloaded(sweep))
      room += operandRegisters(operand);
  return fitLoads(sweep, room, findEarlyLoads(sweep));
}

int ChainPlan::countRegisters(const Sweep &sweep) const {
  int registers = countRegistersBeforeLoads(sweep);
  for (RowInput input : findEarlyLoads(sweep))
    registers += loadRegisters(input, layoutOf(sweep.width).chunk);
  return registers;
}

int ChainPlan::countRegisters() const {
  int most = 0;
  for (const Sweep &sweep : sweeps.list)
    most = std::max(most, countRegisters(sweep));
  return most;
}

bool ChainPlan::loadsDuring(const Sweep &earlier) const {
  const Sweep *next = &earlier + 1;
  if (next == sweeps.list.end() || !earlier.products.empty() || !next->products.empty() ||
      !unrolls(*next))
    return false;
  int registers = countRegisters(earlier);
  for (RowInput input : findEarlyLoads(*next))
    registers += loadRegisters(input, layoutOf(next->width).padded);
  return registers <= countRegisters();
}

SmallVector<std::pair<Value, Value>> ChainPlan::findOverwrites() const {
  // For each tensor from outside, the first sweep that stores after all of its reads.
  llvm::MapVector<Value, size_t> freeFrom;
  auto read = [&](RowInput input, size_t sweep) {
    size_t &first = freeFrom[input.first];
    first = std::max(first, input.second == Endpoint::Edge ? sweep : SIZE_MAX);
  };
  for (auto [index, sweep] : llvm::enumerate(sweeps.list)) {
    for (RowInput input : sweep.loads)
      read(input,
           index + !(gathered.contains(input) || llvm::is_contained(findEarlyLoads(sweep), input)));
    for (ProductOp product : sweep.products)
      if (!sweeps.isInside(product.getFeatures()))
        read(getRowInputs(product).front(), index + findPreloaded(sweep).empty());
  }
  SmallVector<std::pair<Value, Value>> pairs;
  for (auto [index, sweep] : llvm::enumerate(sweeps.list))
    for (const Task &task : sweep.tasks)
      for (auto [tensor, first] : freeFrom)
        if (task.kind == Task::Kind::Store && sweep.width > 1 && first <= index)
          pairs.emplace_back(tensor, task.result);
  return pairs;
}

} // namespace gnn
