#include "runtime/Device/DeviceHeader.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Memory.h"
#include "test/Emulator/EmulatedBackend.h"

#include <gtest/gtest.h>

#include <cmath>

namespace gnn::emulator {
namespace {

using namespace runtime;

constexpr const char *kKernel = R"(
extern "C" __global__ void __launch_bounds__(32) roots(float *__restrict__ out, int count, int shift) {
  const int i = gnn::block_index() * 32 + gnn::thread_index();
  if (i < count)
    out[i] = rsqrtf(float(min(1 << shift, i + 1)));
})";

class EmulatedBackend : public testing::Test {
protected:
  static Launch roots() {
    Launch launch;
    launch.kernel = "roots";
    launch.threads = 32;
    launch.arguments = {BufferRef{0}, Size{0}, Size{0}};
    return launch;
  }

  static Backend &backend() {
    static const std::unique_ptr<Backend> compiled = [] {
      Executable executable;
      executable.arch = "sm_80";
      executable.cuda = concat(deviceHeader(), kKernel);
      executable.steps = {roots()};
      return createEmulatedBackend(executable);
    }();
    return *compiled;
  }

  void run(int count, int shift) {
    void *arguments[] = {static_cast<void *>(&out), &count, &shift};
    operation->enqueue(nullptr, arguments);
  }

  std::unique_ptr<Operation> operation = backend().prepareLaunch(roots(), 2);
  Buffer buffer{Place(), 40 * sizeof(float)};
  float *out = static_cast<float *>(buffer.data());
};

TEST_F(EmulatedBackend, RunsCudaAndLeavesNaNWhereNothingIsWritten) {
  run(39, 4);
  EXPECT_EQ(out[3], 0.5);
  EXPECT_EQ(out[38], 0.25);
  EXPECT_TRUE(std::isnan(out[39]));
}

TEST_F(EmulatedBackend, ReportsAStoreBeyondABuffer) {
  EXPECT_EXIT(run(41, 4), testing::ExitedWithCode(1),
              "heap-buffer-overflow.*out-of-bounds access\n  in roots of .*block 1 .*thread 8");
}

TEST_F(EmulatedBackend, ReportsUndefinedBehaviour) {
  EXPECT_EXIT(run(1, 32), testing::ExitedWithCode(1), "shift exponent 32 is too large");
}

TEST_F(EmulatedBackend, RejectsALaunchThatAGpuWould) {
  Launch launch = roots();
  launch.arguments.back() = BufferRef{0};
  EXPECT_THROW(backend().prepareLaunch(launch, 1), Error);
  launch = roots();
  launch.sharedBytes = 164 << 10;
  EXPECT_THROW(backend().prepareLaunch(launch, 1), Error);
}

TEST_F(EmulatedBackend, MultipliesByTheTransposedWeight) {
  std::vector<float> features = {1, 2, 3, 4}, weight = {1, 0, 0, 1, 10, 100}, result(6);
  void *pointers[] = {features.data(), weight.data(), result.data()};
  void *arguments[3];
  for (int i = 0; i < 3; ++i)
    arguments[i] = static_cast<void *>(&pointers[i]);
  backend().prepareMatmul({ElementType::F32, 2, 2, 3})->enqueue(nullptr, arguments);
  EXPECT_EQ(result, (std::vector<float>{1, 2, 210, 3, 4, 430}));
}

} // namespace
} // namespace gnn::emulator
