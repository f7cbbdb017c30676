#include "lib/Audit/Meters/Energy.h"

#include "lib/Audit/Meters/Nvml.h"
#include "runtime/Support/Error.h"

#include <gmock/gmock.h>

#include <cmath>

namespace gnn::audit {

using namespace runtime;

namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Watches a counter that shows `used` as of its last step. Time passes only while it is read.
EnergyWindow watch(double (*used)(double seconds), double stepSeconds, double readSeconds = 0.001) {
  double now = 0;
  auto counter = [&] {
    now += readSeconds;
    return used(std::floor((now + 0.013) / stepSeconds) * stepSeconds);
  };
  return watchEnergy(counter, [&] { return now; });
}

double wattsIn(const EnergyWindow &window) { return window.joules / (window.end - window.start); }

TEST(Energy, WindowRunsFromStepToStep) {
  for (double step : {0.02, 0.07, 0.1, 0.7}) {
    EnergyWindow window = watch([](double seconds) { return 9e6 + 300 * seconds; }, step);
    EXPECT_GE(window.end - window.start, 1) << step;
    EXPECT_LE(window.end - window.start, 1.002 + step) << step;
    EXPECT_NEAR(wattsIn(window), 300, 0.31) << step;
  }
}

TEST(Energy, ASlowReadIsTheOnlyError) {
  EnergyWindow window = watch([](double seconds) { return 300 * seconds; }, 0.1, 0.007);
  EXPECT_NEAR(wattsIn(window), 300, 300 * 0.007);
}

TEST(Energy, TheRiseFromIdleIsLeftOut) {
  auto used = [](double seconds) { return 70 * seconds + 430 * std::max(seconds - 0.4, 0.0); };
  EXPECT_NEAR(wattsIn(watch(used, 0.1)), 500, 0.51);
}

TEST(Energy, ABrokenCounterIsUnavailable) {
  EXPECT_THAT([] { watch([](double) { return 5.0; }, 0.1); },
              ThrowsMessage<Error>(HasSubstr("didn't advance in 2 s")));
  EXPECT_THAT([] { watch([](double seconds) { return std::min(seconds, 0.9); }, 0.1); },
              ThrowsMessage<Error>(HasSubstr("didn't advance in 2 s")));
  EXPECT_THAT([] { watch([](double seconds) { return std::fmod(seconds, 1.25); }, 0.1); },
              ThrowsMessage<Error>(HasSubstr("went backwards")));
}

TEST(Energy, BatchesAtTheEndsCountInPart) {
  std::vector<double> boundaries = {0, 1, 1, 2, 4, 8, 9};
  EXPECT_DOUBLE_EQ(batchesWithin({.start = 1.5, .end = 5}, boundaries), 0.5 + 1 + 0.25);
  EXPECT_DOUBLE_EQ(batchesWithin({.start = 5, .end = 6}, boundaries), 0.25);
}

TEST(Energy, AFailedReadEndsTheLoad) {
  auto counter = []() -> double { throw Error(ErrorKind::Unavailable, "Not Supported"); };
  EXPECT_THAT([&] { measureEnergy(counter, [] {}); }, ThrowsMessage<Error>("Not Supported"));
}

TEST(Energy, AGpuIsNamedAsNvmlNamesIt) {
  cudaUUID_t uuid{};
  for (int i = 0; i < 16; ++i)
    uuid.bytes[i] = static_cast<char>(i * 0x11);
  EXPECT_EQ(nvmlNameOf(uuid), "GPU-00112233-4455-6677-8899-aabbccddeeff");
  EXPECT_THAT([&] { openEnergyCounter(uuid); }, ThrowsMessage<Error>(HasSubstr("NVML can't")));
}

} // namespace
} // namespace gnn::audit
