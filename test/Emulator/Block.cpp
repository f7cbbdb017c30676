#include "test/Emulator/Block.h"

#include "test/Emulator/Report.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace gnn::emulator {

Block *Block::current = nullptr;

Block::Block(const Grid &grid, int index, int slab)
    : grid(grid), index(index), slab(slab), shared(grid.sharedBytes, grid.threads),
      threads(grid.threads), warps((grid.threads + kLanes - 1) / kLanes), alive(grid.threads) {}

/// Threads by priority, 32 places to a warp. Places beyond the last thread hold -1.
std::vector<int> Block::schedule() const {
  int serial = slab * grid.blocks + index;
  Order order = grid.order == Order::Mixed ? static_cast<Order>(serial % 3) : grid.order;
  std::mt19937 random(serial);
  auto arrange = [&](size_t count) {
    std::vector<int> items(count);
    std::iota(items.begin(), items.end(), 0);
    if (order == Order::Reverse)
      std::ranges::reverse(items);
    else if (order == Order::Shuffled)
      std::ranges::shuffle(items, random);
    return items;
  };
  std::vector<int> places;
  for (int warp : arrange(warps.size()))
    for (int lane : arrange(kLanes))
      places.push_back(warp * kLanes + lane < grid.threads ? warp * kLanes + lane : -1);
  return places;
}

bool Block::step(Thread &thread) {
  if (!thread.canRun())
    return false;
  thread.gate = nullptr;
  running = &thread;
  thread.fiber.resume();
  running = nullptr;
  if (thread.fiber.hasEnded()) {
    --alive;
    releaseBlockIfMet();
  }
  return true;
}

void Block::run(const std::function<void()> &kernel) {
  current = this;
  for (int i = 0; i < grid.threads; ++i) {
    threads[i].index = i;
    threads[i].fiber.start(i, kernel);
  }
  const std::vector<int> places = schedule();
  // Each round gives one turn to the lanes of the first warp that can run.
  while (alive > 0) {
    bool ran = false;
    for (size_t first = 0; first < places.size() && !ran; first += kLanes)
      for (size_t place = first; place < first + kLanes; ++place)
        ran |= places[place] >= 0 && step(threads[places[place]]);
    if (!ran)
      reportStall();
  }
  checkProducts();
  current = nullptr;
}

void Block::waitWhile(const unsigned &gate, unsigned closedAt) {
  running->gate = &gate;
  running->closedAt = closedAt;
  yield();
}

void Block::releaseBlockIfMet() {
  if (meeting.arrived == alive)
    meeting = {0, meeting.generation + 1};
}

void Block::meetBlock() {
  unsigned generation = meeting.generation;
  ++meeting.arrived;
  releaseBlockIfMet();
  waitWhile(meeting.generation, generation);
}

void Block::meetWarp(void *operands, const std::function<void(Warp &)> &act) {
  Warp &mine = warp();
  if (mine.meeting.arrived > 0 && mine.site != running->site)
    fail("divergent warp operation: other lanes are at ", mine.site);
  mine.site = running->site;
  mine.operands[running->index % kLanes] = operands;
  unsigned generation = mine.meeting.generation;
  if (++mine.meeting.arrived == kLanes) {
    act(mine);
    mine.meeting = {0, generation + 1};
  }
  waitWhile(mine.meeting.generation, generation);
}

void Block::checkProducts() const {
  for (size_t i = 0; i < warps.size(); ++i) {
    const AsyncProducts &products = warps[i].products;
    if (!products.started.empty() || !products.committed.empty())
      fail("warp ", i, " ended with a wgmma that it had not committed and waited for");
    size_t first = i - i % kWarpsPerGroup;
    if (!products.history.empty() && first + kWarpsPerGroup > warps.size())
      fail("divergent warp group: warp ", i, " ran wgmma, but is not in a whole group of four");
    if (products.history != warps[first].products.history)
      fail("divergent warp group: warps ", first, " and ", i,
           " ran different wgmmas, or gave them different descriptors");
  }
}

void launch(const Grid &grid, const std::function<void()> &kernel) {
  explainSanitizerReports();
  for (int slab = 0; slab < grid.slabs; ++slab)
    for (int index = 0; index < grid.blocks; ++index)
      Block(grid, index, slab).run(kernel);
}

} // namespace gnn::emulator
