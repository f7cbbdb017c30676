#include "runtime/Cuda/CublasLt.h"
#include "runtime/Cuda/Gpu.h"
#include "runtime/Cuda/Machine.h"
#include "test/Faults/FakeMachine.h"
#include "test/Runtime/Cuda/PrivateCache.h"
#include "test/Runtime/Execution/Sample.h"

namespace gnn::runtime {
namespace {

using testing::HasSubstr;

constexpr Place kGpu{.device = 0};

auto failsAs(ErrorKind kind, const std::string &message) {
  return testing::Throws<Error>(testing::AllOf(
      testing::Field(&Error::kind, kind), testing::Property(&Error::what, HasSubstr(message))));
}

class Faults : public PrivateCacheTest {
protected:
  Faults() { fakeMachine = {}; }

  /// Libraries and kernels stay loaded, so a test of loading needs a process that has none yet.
  template <typename Check>
  void inNewProcess(Check check) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    auto checkAndExit = [&] {
      check();
      const auto &result = *testing::UnitTest::GetInstance()->current_test_info()->result();
      for (int i = 0; i < result.total_part_count(); ++i)
        std::cerr << result.GetTestPartResult(i);
      std::filesystem::remove_all(cache);
      std::_Exit(HasFailure());
    };
    EXPECT_EXIT(checkAndExit(), testing::ExitedWithCode(0), "");
  }

  /// Each way in gives the cause, however often it is tried, and the host still works.
  static void expectNoGpu(const std::string &cause) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      auto isUnavailable = failsAs(ErrorKind::Unavailable, cause);
      EXPECT_THAT([] { describeGpu(0); }, isUnavailable);
      EXPECT_THAT([] { Graph::fromEdgeList(kGpu, {2, 2, {0}, {1}}); }, isUnavailable);
      EXPECT_THAT([] { load("never"); }, isUnavailable);
    }
    EXPECT_EQ(Graph::fromEdgeList({}, {2, 2, {0}, {1}})->profile({}).maxDegree, 1);
  }

  void uninstall(const std::string &library) {
    for (int major : {12, 13})
      fakeMachine.libraries[concat("lib", library, ".so.", major)] = cache / "absent";
  }

  static void load(const std::string &kernel, const std::string &body = "") {
    createGpuBackend(
        {.arch = "sm_80", .cuda = concat("__global__ void ", kernel, "() {", body, "}")}, kGpu);
  }
};

TEST_F(Faults, NoDriver) {
  inNewProcess([&] {
    fakeMachine.libraries["libcuda.so.1"] = cache / "absent";
    expectNoGpu("there is no NVIDIA driver (libcuda.so.1)");
  });
}

TEST_F(Faults, OnlyALaunchThatWaitsStartsEarlyAndOnlyWhereThatIsSupported) {
  auto startsEarly = [](int capability, int driverVersion, bool waits) {
    fakeMachine.gpu = FakeGpu{.capability = capability, .driverVersion = driverVersion};
    createGpuBackend({.arch = "sm_80", .cuda = "__global__ void idle() {}"}, kGpu)
        ->prepareLaunch({.kernel = "idle", .threads = 32, .startsEarly = waits}, 1)
        ->enqueue(nullptr, nullptr);
    return static_cast<bool>(fakeMachine.gpu->earlyStarts.at(0));
  };
  EXPECT_TRUE(startsEarly(90, CUDART_VERSION, true));
  EXPECT_FALSE(startsEarly(90, CUDART_VERSION, false));
  EXPECT_FALSE(startsEarly(89, CUDART_VERSION, true));
  EXPECT_FALSE(startsEarly(90, 12020, true));
}

TEST_F(Faults, AnOldDriver) {
  inNewProcess([] {
    fakeMachine.libraries["libcuda.so.1"] = GNN_OLD_DRIVER;
    expectNoGpu(concat("the NVIDIA driver is for CUDA 11.8, but this build of gnnc needs one for ",
                       "CUDA ", CUDART_VERSION / 1000, " or later"));
  });
}

TEST_F(Faults, AnOldGpu) {
  fakeMachine.gpu = {.name = "Tesla V100", .capability = 70};
  auto isTooOld =
      failsAs(ErrorKind::Unavailable, "the Tesla V100 is sm_70, but gnnc needs sm_75 or later");
  auto launchWithoutCode = [] {
    checkCuda(cudaErrorNoKernelImageForDevice, "preparing the graph");
  };
  EXPECT_THAT([] { describeGpu(0); }, isTooOld);
  EXPECT_THAT([] { load("old"); }, isTooOld);
  EXPECT_THAT(launchWithoutCode, isTooOld);

  FakeGpu &gpu = fakeMachine.gpu.emplace();
  EXPECT_THAT(launchWithoutCode, failsAs(ErrorKind::Device, "preparing the graph failed"));
  load("old");
  EXPECT_EQ(gpu.loadedLibraries, 1);
}

TEST_F(Faults, AGpuGivesItsOwnSizes) {
  fakeMachine.gpu.emplace();
  EXPECT_THAT(describeGpu(0), testing::FieldsAre("Fake A100", "sm_80", 108, 40 << 20, 164 << 10));
}

TEST_F(Faults, AMissingNvrtcIsFoundOnceItIsInstalled) {
  inNewProcess([&] {
    FakeGpu &gpu = fakeMachine.gpu.emplace();
    uninstall("nvrtc");
    EXPECT_THAT([] { load("late"); },
                failsAs(ErrorKind::Unavailable, "add the folder that holds libnvrtc.so.1"));
    fakeMachine.libraries.clear();
    load("late");
    EXPECT_EQ(gpu.loadedLibraries, 1);
  });
}

TEST_F(Faults, ADriverForCuda12TakesNoLaterLibrary) {
  inNewProcess([&] {
    fakeMachine.gpu.emplace().driverVersion = 12040;
    fakeMachine.libraries["libnvrtc.so.12"] = cache / "absent";
    EXPECT_THAT([] { load("late"); }, failsAs(ErrorKind::Unavailable, "install CUDA 12"));
  });
}

TEST_F(Faults, TheMachineIsDescribedPartByPart) {
  inNewProcess([&] {
    fakeMachine.gpu.emplace().driverVersion = 13010;
    uninstall("cublasLt");
    EXPECT_THAT(describeMachine(0),
                testing::AllOf(HasSubstr(R"("gpu":{"found":"Fake A100, sm_80, 108 SMs"})"),
                               HasSubstr(R"("driver":{"found":"for CUDA 13.1"})"),
                               HasSubstr(R"("nvrtc":{"found":"1)"),
                               HasSubstr(R"("cublaslt":{"missing":)")));
  });
}

TEST_F(Faults, WorkOnASecondGpuMakesNoContextOnTheFirst) {
  FakeGpu &gpu = fakeMachine.gpu.emplace();
  Buffer onSecond({.device = 1}, 8);
  EXPECT_THAT(gpu.contexts, testing::ElementsAre(false, true));
  EXPECT_EQ(gpu.currentContext, nullptr);
  {
    DeviceScope second({.device = 1});
    EXPECT_EQ(gpu.currentContext, &gpu.contexts[1]);
  }
  EXPECT_EQ(gpu.currentContext, nullptr);

  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  Buffer again({.device = 1}, 8);
  EXPECT_EQ(gpu.currentContext, gpu.contexts.data());
}

TEST_F(Faults, AMissingCublasLtOnlyFailsProducts) {
  FakeGpu &gpu = fakeMachine.gpu.emplace();
  uninstall("cublasLt");
  EXPECT_THAT([] { prepareCublasMatmul({ElementType::F32, 1, 1, 1}, 0, Effort::Full); },
              failsAs(ErrorKind::Unavailable, "add the folder that holds libcublasLt.so.1"));
  load("plain");
  EXPECT_EQ(gpu.loadedLibraries, 1);
}

TEST_F(Faults, AFailedCompileGivesItsLogEachTime) {
  FakeGpu &gpu = fakeMachine.gpu.emplace();
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT([] { load("wrong", "missing();"); },
                failsAs(ErrorKind::Device, "identifier \"missing\" is undefined"));
  load("right");
  EXPECT_EQ(gpu.loadedLibraries, 1);
}

TEST_F(Faults, NoMemoryForABuffer) {
  FakeGpu &gpu = fakeMachine.gpu.emplace(FakeGpu{.freeBytes = 1000});
  Buffer held(kGpu, 600);
  EXPECT_THAT([] { Buffer(kGpu, 500); },
              failsAs(ErrorKind::OutOfMemory, "out of GPU memory: 500 bytes requested"));
  EXPECT_EQ(gpu.lastError, cudaSuccess) << "the next launch would report it";
  held = {};
  EXPECT_NE(Buffer(kGpu, 500).data(), nullptr);
  EXPECT_EQ(gpu.freeBytes, 1000U);
}

TEST_F(Faults, NoMemoryInTheCallersAllocator) {
  Place place{.device = 0,
              .allocator = {.allocate = [](void *, size_t, int, void *) -> void * { return {}; }}};
  EXPECT_THAT([&] { Buffer(place, 500); },
              failsAs(ErrorKind::OutOfMemory, "out of GPU memory: 500 bytes requested"));
}

TEST_F(Faults, NoMemoryForKernels) {
  FakeGpu &gpu = fakeMachine.gpu.emplace();
  Buffer everything(kGpu, gpu.freeBytes);
  EXPECT_THAT([] { load("large"); },
              failsAs(ErrorKind::OutOfMemory, "loading the kernels failed: out of memory"));
  everything = {};
  load("large");
  EXPECT_EQ(gpu.loadedLibraries, 1);
}

} // namespace
} // namespace gnn::runtime
