#include "runtime/Cuda/Gpu.h"

#include "lib/Audit/Meters/Replay.h"
#include "runtime/Execution/Program.h"
#include "test/Runtime/Cuda/PrivateCache.h"
#include "test/Runtime/Execution/Sample.h"

#include <cmath>

namespace gnn::runtime {
namespace {

TEST(Gpu, AnAbsentOneIsUnavailable) {
  EXPECT_THAT([] { describeGpu(4096); },
              testing::Throws<Error>(testing::Field(&Error::kind, ErrorKind::Unavailable)));
}

class GpuTest : public PrivateCacheTest {
protected:
  void SetUp() override {
    try {
      describeGpu(place.device);
    } catch (const Error &error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::vector<double> run(const Executable &executable, int64_t nodes,
                          const std::vector<TensorView> &inputs = {}) {
    std::shared_ptr<Graph> graph = Graph::fromEdgeList(place, {nodes, nodes, {}, {}});
    Program program(executable, *graph, place, *createGpuBackend(executable, place));
    auto asCudaGraph = [&](const auto &enqueue) { audit::timeReplays(place, enqueue, 1); };
    return toDoubles(program.runFromHost(place, inputs, asCudaGraph).at(0).view());
  }

  std::vector<double> multiply(ElementType type, int64_t rows, int64_t in, int64_t out,
                               const std::vector<double> &x, const std::vector<double> &w) {
    HostTensor features(type, {rows, in});
    HostTensor weight(type, {out, in});
    fromDoubles(x, features.view());
    fromDoubles(w, weight.view());
    Executable executable{
        .arch = "sm_80",
        .signature = {.inputs = {{"x", type, {Count::Sources, in}}, {"w", type, {out, in}}},
                      .outputs = {{"y", type, {Count::Sources, out}}}},
        .steps = {Matmul{{0}, {1}, {2}}}};
    return run(executable, rows, {features.view(), weight.view()});
  }

  /// Each block passes its place in the grid through the last word of its shared memory.
  static Executable stamping(int sharedBytes) {
    return {.arch = "sm_80",
            .signature = {.outputs = {{"out", ElementType::I32, {Count::Destinations, 2}}}},
            .cuda = R"(extern "C" __global__ void stamp(int *out, int words) {
                         extern __shared__ int memory[];
                         if (threadIdx.x == 0) memory[words - 1] = 10 * blockIdx.x + blockIdx.y;
                         __syncthreads();
                         if (threadIdx.x == 63) out[2 * blockIdx.x + blockIdx.y] = memory[words - 1];
                       })",
            .steps = {Launch{.kernel = "stamp",
                             .threads = 64,
                             .sharedBytes = sharedBytes,
                             .items = Count::Destinations,
                             .slabs = 2,
                             .arguments = {BufferRef{0}, Size{sharedBytes / 4}}}}};
  }

  Place place{.device = 0};
};

TEST_F(GpuTest, LaunchesBlocksBySlabsWithAnyAmountOfSharedMemory) {
  for (int kibibytes : {1, 96, 64})
    EXPECT_THAT(run(stamping(kibibytes * 1024), 3), testing::ElementsAre(0, 1, 10, 11, 20, 21));
}

TEST_F(GpuTest, NamesWhatItCannotRun) {
  Executable executable = stamping(1 << 20);
  auto running = [&] { run(executable, 3); };
  EXPECT_THAT(running, failsWith("'stamp' needs 1048576 bytes of shared memory"));
  std::get<Launch>(executable.steps[0]).kernel = "absent";
  EXPECT_THAT(running, failsWith("loading kernel 'absent'"));
  executable.arch = "sm_990";
  EXPECT_THAT(running, failsWith("compiled for sm_990"));
}

TEST_F(GpuTest, WorksAgainAfterRunningOutOfMemory) {
  auto runsOut = testing::Throws<Error>(testing::Field(&Error::kind, ErrorKind::OutOfMemory));
  EXPECT_THAT([&] { Buffer(place, size_t{1} << 44); }, runsOut);
  EXPECT_THAT(run(stamping(1024), 2), testing::ElementsAre(0, 1, 10, 11));

  // The graph's offsets alone take twice the memory that is left.
  constexpr size_t kLeft = size_t{512} << 20;
  constexpr int64_t kNodes = 2 * kLeft / sizeof(int32_t);
  auto makeGraph = [&] { return Graph::fromEdgeList(place, {kNodes, kNodes, {0}, {1}}); };
  size_t free = 0;
  size_t total = 0;
  ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  if (free < 4 * kLeft)
    GTEST_SKIP() << "the GPU is too full already";
  Buffer ballast(place, free - kLeft);
  EXPECT_THAT(makeGraph, runsOut);
  ballast = {};
  EXPECT_EQ(makeGraph()->edgeCount(), 1);
  EXPECT_THAT(run(stamping(1024), 2), testing::ElementsAre(0, 1, 10, 11));
}

TEST_F(GpuTest, MultipliesAtAnyWidth) {
  auto smallIntegers = [](int64_t count) {
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i)
      values[i] = static_cast<double>(i * i % 1009 % 3 - 1);
    return values;
  };
  const std::array<int64_t, 3> shapes[] = {
      {1, 1, 1}, {3, 1433, 7}, {271, 1433, 128}, {271, 128, 7}, {512, 64, 64}};
  for (auto [rows, in, out] : shapes) {
    std::vector<double> x = smallIntegers(rows * in);
    std::vector<double> w = smallIntegers(out * in);
    std::vector<double> exact(rows * out);
    for (int64_t i = 0; i < rows * out; ++i)
      for (int64_t k = 0; k < in; ++k)
        exact[i] += x[i / out * in + k] * w[i % out * in + k];
    for (ElementType type : {ElementType::F32, ElementType::F16, ElementType::BF16}) {
      HostTensor roundedOnce(type, {rows, out});
      fromDoubles(exact, roundedOnce.view());
      EXPECT_EQ(multiply(type, rows, in, out, x, w), toDoubles(roundedOnce.view()))
          << nameOf(type) << ", " << rows << " rows, " << in << " to " << out;
    }
  }
}

TEST_F(GpuTest, KeepsAllOfFloat32) {
  constexpr size_t kSide = 256;
  std::vector<double> x(kSide * kSide, 1 + std::ldexp(1, -20));
  std::vector<double> identity(kSide * kSide);
  for (size_t i = 0; i < kSide; ++i)
    identity[i * kSide + i] = 1;
  EXPECT_EQ(multiply(ElementType::F32, kSide, kSide, kSide, x, identity), x);
}

} // namespace
} // namespace gnn::runtime
