#ifndef GNN_TEST_EMULATOR_BLOCK_H
#define GNN_TEST_EMULATOR_BLOCK_H

#include "test/Emulator/Fiber.h"
#include "test/Emulator/Launch.h"
#include "test/Emulator/SharedMemory.h"

#include <array>
#include <string_view>
#include <vector>

namespace gnn::emulator {

constexpr int kLanes = 32;
constexpr int kWarpsPerGroup = 4;

/// A call to a primitive, in the kernel's source.
struct Site {
  bool operator==(const Site &other) const {
    // Comparing the characters is a call into the sanitizer.
    bool isSameText = primitive.data() == other.primitive.data() || primitive == other.primitive;
    return isSameText && line == other.line;
  }

  std::string_view primitive;
  int line = 0;
};

struct Thread {
  bool canRun() const { return !fiber.hasEnded() && (!gate || *gate != closedAt); }

  int index = 0;
  Fiber fiber;
  Site site;
  /// The thread waits while `*gate` is `closedAt`.
  const unsigned *gate = nullptr;
  unsigned closedAt = 0;
};

/// Where threads wait for each other.
struct Meeting {
  int arrived = 0;
  unsigned generation = 0;
};

/// A warp's share of its group's `wgmma`s.
struct AsyncProducts {
  bool fenced = false;
  /// Each completes one product.
  std::vector<std::function<void()>> started, committed;
  /// The line and descriptor of each so far, on which a group's four warps must agree.
  std::vector<std::pair<int, long long>> history;
};

struct Warp {
  Meeting meeting;
  Site site;
  std::array<void *, kLanes> operands{};
  AsyncProducts products;
};

/// One block's threads, and the scheduler that takes them in turn.
class Block {
public:
  Block(const Grid &grid, int index, int slab);

  /// The block that is running, or null.
  static Block *current;

  void run(const std::function<void()> &kernel);

  Thread &thread() { return *running; }
  Warp &warp() { return warps[running->index / kLanes]; }

  /// Lets the threads that come earlier in the order run.
  void yield() { running->fiber.suspend(); }
  void waitWhile(const unsigned &gate, unsigned closedAt);
  /// Waits for every thread that hasn't ended.
  void meetBlock();
  /// Waits for the warp's 32 lanes at this site. The last calls `act` with all their operands.
  void meetWarp(void *operands, const std::function<void(Warp &)> &act);

  const Grid &grid;
  const int index, slab;
  SharedMemory shared;
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  /// Null between threads.
  Thread *running = nullptr;

private:
  std::vector<int> schedule() const;
  bool step(Thread &thread);
  void releaseBlockIfMet();
  void checkProducts() const;

  Meeting meeting;
  int alive;
};

/// Notes where the running thread is, and returns its block. Each primitive starts with it.
inline Block &at(std::string_view primitive, int line) {
  Block::current->thread().site = {primitive, line};
  return *Block::current;
}

template <typename Operands>
using Lanes = std::array<Operands *, kLanes>;

/// A primitive of a whole warp: calls `act` once, with every lane's operands, which it may change.
template <typename Operands, typename Act>
void acrossWarp(std::string_view primitive, int line, Operands &operands, const Act &act) {
  at(primitive, line).meetWarp(&operands, [&act](Warp &warp) {
    Lanes<Operands> lanes;
    for (int lane = 0; lane < kLanes; ++lane)
      lanes[lane] = static_cast<Operands *>(warp.operands[lane]);
    act(lanes);
  });
}

/// The same, for a primitive with no operands.
inline void acrossWarp(std::string_view primitive, int line,
                       const std::function<void(Warp &)> &act) {
  at(primitive, line).meetWarp(nullptr, act);
}

} // namespace gnn::emulator

#endif
