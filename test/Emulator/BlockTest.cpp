#include "test/Emulator/Testing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gnn::emulator {
namespace {

std::vector<int> startingOrder(const Grid &grid) {
  std::vector<int> threads;
  launch(grid, [&] { threads.push_back(thread_index()); });
  return threads;
}

TEST(Block, EveryThreadRunsOnce) {
  std::vector<int> runs(size_t{2} * 3 * 40);
  launch({.blocks = 3, .slabs = 2, .threads = 40},
         [&] { ++runs.at((slab_index() * 3 + block_index()) * 40 + thread_index()); });
  EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
}

TEST(Block, OrdersDiffer) {
  std::vector<int> forward(64);
  std::iota(forward.begin(), forward.end(), 0);
  EXPECT_EQ(startingOrder({.threads = 64, .order = Order::Forward}), forward);
  EXPECT_EQ(startingOrder({.threads = 64, .order = Order::Reverse}),
            std::vector(forward.rbegin(), forward.rend()));
  std::vector<int> shuffled = startingOrder({.threads = 64, .order = Order::Shuffled});
  EXPECT_NE(shuffled, forward);
  EXPECT_TRUE(std::ranges::is_permutation(shuffled, forward));
}

TEST(Block, AMissingBarrierShowsInOneOfTheMixedOrders) {
  auto staleReads = [](bool synchronize) {
    int stale = 0;
    launch({.blocks = 2, .threads = 64, .sharedBytes = 4}, [&] {
      float *value = shared_array<float>(0);
      if (thread_index() == 0)
        *value = 1;
      if (synchronize)
        sync_block();
      stale += std::isnan(*value);
    });
    return stale;
  };
  EXPECT_EQ(staleReads(true), 0);
  EXPECT_EQ(staleReads(false), 63);
}

TEST(Block, EndedThreadsDoNotHoldUpABarrier) {
  int passed = 0;
  launch({.blocks = 3, .threads = 96}, [&] {
    if (thread_index() >= 40)
      return;
    sync_block();
    sync_block();
    ++passed;
  });
  EXPECT_EQ(passed, 3 * 40);
}

TEST(Warp, ShufflesWithinGroupsOfLanes) {
  launch({.blocks = 3, .threads = 64}, [] {
    int thread = thread_index();
    EXPECT_EQ(shuffle<32>(thread, thread + 1), thread / 32 * 32 + (thread + 1) % 32);
    EXPECT_EQ(shuffle<8>(0.5f * static_cast<float>(thread), 11), 0.5 * ((thread & ~7) + 3));
  });
}

TEST(Warp, VotesStayInTheWarp) {
  launch({.blocks = 3, .threads = 64}, [] {
    int thread = thread_index();
    EXPECT_EQ(warp_any(thread == 40), thread >= 32);
    EXPECT_EQ(warp_max(-thread - 1), thread < 32 ? -1 : -33);
  });
}

TEST(Warp, ReportsLanesThatNeverArrive) {
  expectFault("divergent warp operation.*\n  threads 0 to 15: waiting in shuffle at line [0-9]+\n"
              "  threads 16 to 31: ended",
              {}, [] {
                if (thread_index() < 16)
                  shuffle<16>(1, 0);
              });
  expectFault("divergent warp operation", {.threads = 20}, [] { sync_warp(); });
}

TEST(Warp, ReportsLanesAtDifferentCalls) {
  expectFault("divergent warp operation: other lanes are at warp_max.*thread 15, warp_max", {}, [] {
    if (thread_index() < 16)
      warp_max(1);
    else
      warp_max(2);
  });
}

TEST(Numbers, NarrowingRoundsToEven) {
  EXPECT_EQ(narrow<f16>(2049).bits, narrow<f16>(2048).bits);
  EXPECT_EQ(widen(narrow<f16>(2051)), 2052);
  EXPECT_EQ(narrow<f16>(65520).bits, 0x7C00);
  EXPECT_EQ(widen(f16{1}), 0x1p-24);
  EXPECT_EQ(widen(narrow<bf16>(257)), 256);
  EXPECT_EQ(widen(narrow<bf16>(259)), 260);
}

TEST(Numbers, MaximumAndMinimumKeepNaNAndOrderZeros) {
  EXPECT_TRUE(std::isnan(maximum(1, NAN)));
  EXPECT_TRUE(std::isnan(minimum(NAN, 1)));
  EXPECT_EQ(maximum(1, 2), 2);
  EXPECT_EQ(minimum(1, 2), 1);
  EXPECT_FALSE(std::signbit(maximum(-0.0f, 0.0f)));
  EXPECT_TRUE(std::signbit(minimum(0.0f, -0.0f)));
}

} // namespace
} // namespace gnn::emulator
