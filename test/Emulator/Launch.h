#ifndef GNN_TEST_EMULATOR_LAUNCH_H
#define GNN_TEST_EMULATOR_LAUNCH_H

#include <cstdint>
#include <functional>
#include <string>

namespace gnn::emulator {

/// Which of a block's threads runs when several can. A warp runs as far ahead of those after it
/// as its barriers allow, so that a missing barrier shows.
enum class Order : uint8_t {
  Reverse,
  Forward,
  /// A permutation of the warps, and of the lanes, that differs from block to block.
  Shuffled,
  /// The three above in turn, a block each. Reverse is first because a small graph may have one
  /// block, and it is usually the first threads that the others must wait for.
  Mixed,
};

struct Grid {
  std::string kernel = "kernel";
  int blocks = 1;
  int slabs = 1;
  int threads = 32;
  int sharedBytes = 0;
  Order order = Order::Mixed;
};

/// Runs `kernel` once for each thread, a block at a time. A fault is reported on standard error,
/// and ends the process with status 1, as AddressSanitizer's do.
void launch(const Grid &grid, const std::function<void()> &kernel);

} // namespace gnn::emulator

#endif
