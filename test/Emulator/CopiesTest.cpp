#include "test/Emulator/Testing.h"

#include <cmath>
#include <numeric>

namespace gnn::emulator {
namespace {

std::vector<float> counting(size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 1.0f);
  return values;
}

TEST(Copies, AFetchThatIsOffReadsNothingAndLeavesNaN) {
  std::vector<float> from = counting(4);
  launch({.threads = 1}, [&] {
    float to[4] = {};
    fetch<4>(to, from.data(), true);
    EXPECT_EQ(to[3], 4);
    fetch<4>(to, static_cast<const float *>(nullptr), false);
    EXPECT_TRUE(std::isnan(to[0]) && std::isnan(to[3]));
  });
}

TEST(Copies, AFetchThatIsOffKeepsZeros) {
  launch({.threads = 1}, [&] {
    float to[4] = {};
    fetch<4>(to, static_cast<const float *>(nullptr), false);
    EXPECT_TRUE(to[0] == 0 && to[3] == 0);
  });
}

TEST(Copies, ReportsMisalignment) {
  std::vector<float> data = counting(16);
  const char *report = "misaligned access: the address is 8 bytes past a multiple of 16";
  expectFault(report, {}, [&] { copy<4>(&data[10], data.data()); });
  expectFault(report, {}, [&] { fetch<4>(data.data(), &data[10], true); });
  expectFault(report, {.sharedBytes = 64},
              [&] { copy_async(shared_array<float>(8), data.data(), true); });
}

TEST(Copies, ReportsAccessesOutOfBounds) {
  std::vector<float> data = counting(6);
  expectFault("out-of-bounds access.*thread 0, copy at line", {.threads = 1},
              [&] { copy<4>(data.data(), &data[4]); });
  expectFault("shared-memory overrun: byte 124, but the block has 124.*thread 31",
              {.sharedBytes = 124}, [] { shared_array<float>(0)[thread_index()] = 0; });
  expectFault("shared-memory overrun: byte 8192, but the block has 64", {.sharedBytes = 64},
              [&] { copy_async(shared_array<float>(0) + 2048, data.data(), true); });
}

TEST(AsyncCopies, LandAtTheWait) {
  std::vector<float> from = counting(4);
  launch({.threads = 1, .sharedBytes = 32}, [&] {
    float *to = shared_array<float>(0);
    copy_async(to, from.data(), true);
    copy_async(to + 4, static_cast<const float *>(nullptr), false);
    wait_for_copies();
    EXPECT_EQ(std::vector(to, to + 8), (std::vector<float>{1, 2, 3, 4, 0, 0, 0, 0}));
  });
}

TEST(AsyncCopies, AreNotLandedByABlockBarrierOrAnotherThreadsWait) {
  std::vector<float> from = counting(4);
  expectFault("shared byte 0 is used while a copy to it is in flight.*thread 1",
              {.threads = 2, .sharedBytes = 16}, [&] {
                float *to = shared_array<float>(0);
                if (thread_index() == 0)
                  copy_async(to, from.data(), true);
                sync_block();
                if (thread_index() == 1) {
                  wait_for_copies();
                  from[0] = to[0];
                }
              });
}

enum class Flaw : uint8_t { None, NoWaitForData, PlainArrival, NoWaitForRoom, NoRelease };

/// One warp sends five stages to another, through a ring of two.
struct Ring {
  static constexpr int kStages = 5;
  static constexpr ptrdiff_t kWidth = 128;
  static Grid grid() { return {.blocks = 3, .threads = 64, .sharedBytes = 1024 + 32}; }

  void operator()() const {
    float *slots = shared_array<float>(0);
    long long *full = shared_array<long long>(1024), *empty = full + 2;
    if (thread_index() < 4)
      barrier_init(full + thread_index(), 32);
    sync_block();
    ptrdiff_t lane = thread_index() % 32;
    for (int stage = 0; stage < kStages; ++stage) {
      int slot = stage % 2, parity = stage / 2 % 2;
      if (thread_index() < 32) {
        if (flaw != Flaw::NoWaitForRoom)
          barrier_wait(empty + slot, parity ^ 1);
        copy_async(slots + slot * kWidth + lane * 4, &from[stage * kWidth + lane * 4], true);
        if (flaw == Flaw::PlainArrival)
          barrier_arrive(full + slot);
        else
          barrier_arrive_after_copies(full + slot);
        continue;
      }
      if (flaw != Flaw::NoWaitForData || stage == 0)
        barrier_wait(full + slot, parity);
      ptrdiff_t column = (31 - lane) * 4;
      EXPECT_EQ(slots[slot * kWidth + column], from[stage * kWidth + column]);
      if (flaw != Flaw::NoRelease)
        barrier_arrive(empty + slot);
    }
  }

  Flaw flaw = Flaw::None;
  std::vector<float> from = counting(kStages * kWidth);
};

TEST(Barriers, CarryARingThroughItsPhases) { launch(Ring::grid(), Ring{}); }

TEST(Barriers, AFlawedRingIsReported) {
  Grid producerFirst = Ring::grid();
  producerFirst.order = Order::Forward;
  for (Flaw flaw : {Flaw::NoWaitForData, Flaw::PlainArrival, Flaw::NoWaitForRoom})
    expectFault("while a copy to it is in flight", producerFirst, Ring{flaw});
  expectFault("deadlock.*\n  threads 0 to 31: waiting in barrier_wait at line [0-9]+\n"
              "  threads 32 to 63: waiting in barrier_wait",
              Ring::grid(), Ring{Flaw::NoRelease});
}

TEST(Barriers, ReportsMisuse) {
  expectFault("used before barrier_init", {.sharedBytes = 8},
              [] { barrier_arrive(shared_array<long long>(0)); });
  expectFault("shared byte 4 is used as data, but holds a barrier", {.sharedBytes = 8}, [] {
    barrier_init(shared_array<long long>(0), 1);
    shared_array<float>(0)[1] = 0;
  });
}

} // namespace
} // namespace gnn::emulator
