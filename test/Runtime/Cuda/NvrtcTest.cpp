#include "runtime/Cuda/Nvrtc.h"

#include "runtime/Cuda/SharedLibrary.h"
#include "runtime/Cuda/Units.h"
#include "runtime/Device/DeviceHeader.h"
#include "test/Runtime/Cuda/PrivateCache.h"
#include "test/Runtime/Execution/Sample.h"

#include <fstream>
#include <future>

namespace gnn::runtime {
namespace {

namespace fs = std::filesystem;
using testing::SizeIs;

constexpr const char *kKernel = R"(extern "C" __global__ void set(int *out) { *out = 1; })";

class NvrtcTest : public PrivateCacheTest {
protected:
  std::vector<fs::path> entries(const fs::path &subfolder = {}) const {
    return {fs::directory_iterator(cache / subfolder), fs::directory_iterator()};
  }
};

TEST_F(NvrtcTest, CompilesTheDeviceHeader) {
  for (const char *arch : {"sm_80", "sm_90a"})
    EXPECT_THAT(compileToCubin(concat(deviceHeader(), kKernel), arch),
                testing::StartsWith("\177ELF"));
}

TEST_F(NvrtcTest, ASlowKernelIsCompiledApartFromTheOthers) {
  auto kernel = [](const char *name, const char *comment) {
    return concat("\n// The kernel ", name,
                  ".\nextern \"C\" __global__ void __launch_bounds__(32, 1) ", name,
                  "(int *out) {\n  *out = kOne; // ", comment, "\n}\n");
  };
  std::string header = "constexpr int kOne = 1;\n", slow = kernel("chain", "gnn::wgmma");
  auto units = splitIntoUnits(header + kernel("first", "") + slow + kernel("last", ""));
  ASSERT_THAT(units, SizeIs(2));
  using testing::AllOf, testing::HasSubstr, testing::Not;
  EXPECT_THAT(compileToCubin(units["chain"], "sm_80"),
              AllOf(HasSubstr(".text.chain"), Not(HasSubstr(".text.first"))));
  EXPECT_THAT(
      compileToCubin(units[""], "sm_80"),
      AllOf(HasSubstr(".text.first"), HasSubstr(".text.last"), Not(HasSubstr(".text.chain"))));
  // So it stays in the cache when only the others change.
  EXPECT_EQ(splitIntoUnits(header + kernel("other", "") + slow)["chain"], units["chain"]);
  EXPECT_THAT(splitIntoUnits(kKernel), testing::ElementsAre(testing::Pair("", kKernel)));
}

TEST_F(NvrtcTest, GivesPtxForAGpuThatItDoesNotKnow) {
  EXPECT_THAT(compileForDriver(kKernel, "sm_90a"), testing::StartsWith("\177ELF"));
  EXPECT_THAT(compileForDriver(kKernel, "sm_990"), testing::HasSubstr(".entry set("));
  EXPECT_THAT(compileForDriver(kKernel, "sm_85"), testing::HasSubstr(".target sm_80"));
  EXPECT_THAT([] { compileToCubin(kKernel, "sm_990"); }, failsWith("can't compile"));
}

TEST_F(NvrtcTest, ReturnsTheLogAndCachesNoFailure) {
  EXPECT_THAT([] { compileToCubin("\nint x = missing;", "sm_80"); }, failsWith("kernels.cu(2)"));
  EXPECT_THAT(entries(), SizeIs(0));
}

TEST_F(NvrtcTest, ReusesAnEntryForTheSameSourceAndArch) {
  std::string cubin = compileToCubin(kKernel, "sm_80");
  ASSERT_THAT(entries(), SizeIs(1));
  fs::path source = entries()[0] / "kernels.cu";
  ASSERT_TRUE(fs::remove(source));
  EXPECT_EQ(compileToCubin(kKernel, "sm_80"), cubin);
  EXPECT_FALSE(fs::exists(source));

  compileToCubin(kKernel, "sm_90a");
  compileToCubin(concat(kKernel, "\n"), "sm_80");
  EXPECT_THAT(entries(), SizeIs(3));
}

TEST_F(NvrtcTest, RepairsADamagedEntry) {
  std::string cubin = compileToCubin(kKernel, "sm_80");
  fs::path file = entries().at(0) / "kernels.cubin";
  fs::resize_file(file, cubin.size() / 2);
  EXPECT_EQ(compileToCubin(kKernel, "sm_80"), cubin);
  EXPECT_EQ(fs::file_size(file), cubin.size());
  fs::remove(file);
  EXPECT_EQ(compileToCubin(kKernel, "sm_80"), cubin);
  EXPECT_EQ(fs::file_size(file), cubin.size());
}

TEST_F(NvrtcTest, WorksWithACacheThatCannotBeWritten) {
  std::ofstream(cache / "file") << "not a folder";
  setenv("GNNC_CACHE_DIR", (cache / "file" / "cache").c_str(), 1);
  EXPECT_THAT(compileToCubin(kKernel, "sm_80"), testing::StartsWith("\177ELF"));
}

TEST_F(NvrtcTest, DefaultsToTheXdgFolder) {
  const char *variable = std::getenv("XDG_CACHE_HOME");
  std::string before = variable ? variable : "";
  setenv("GNNC_CACHE_DIR", "", 1);
  setenv("XDG_CACHE_HOME", cache.c_str(), 1);
  compileToCubin(kKernel, "sm_80");
  setenv("XDG_CACHE_HOME", before.c_str(), 1);
  EXPECT_THAT(entries("gnnc"), SizeIs(1));
}

TEST_F(NvrtcTest, RacingWritersLeaveOneEntry) {
  std::vector<std::future<std::string>> cubins(4);
  for (auto &cubin : cubins)
    cubin = std::async(std::launch::async, [] { return compileToCubin(kKernel, "sm_80"); });
  std::string expected = compileToCubin(kKernel, "sm_80");
  for (auto &cubin : cubins)
    EXPECT_EQ(cubin.get(), expected);
  EXPECT_THAT(entries(), SizeIs(1));
}

TEST(SharedLibrary, NamesALibraryThatIsMissing) {
  EXPECT_THAT([] { SharedLibrary("absent", "absent"); }, failsWith("holds libabsent.so.1"));
}

} // namespace
} // namespace gnn::runtime
