#include "lib/Tuning/Timer.h"

#include "lib/Audit/Meters/Replay.h"
#include "runtime/Cuda/Gpu.h"
#include "runtime/Execution/Program.h"

#include <algorithm>
#include <random>

namespace gnn::tuning {
namespace {

using namespace runtime;

/// A replay this long hides the cost of launching it.
constexpr double kReplayMs = 0.25;
constexpr int kMostRunsPerReplay = 32;
/// Replays stop at about this total. A run too long for the fewest is steady, and is timed once.
constexpr double kBudgetMs = 9;
constexpr int kFewestReplays = 3;
constexpr int kMostReplays = 9;

int timesWithin(double totalMs, double eachMs, int least, int most) {
  return static_cast<int>(std::clamp<double>(totalMs / std::max(eachMs, 1e-6), least, most));
}

/// Repeats a block of values from -1 to 1. Zeros would flatter a GPU that is short of power, and
/// leftover NaNs would send tiles down their slow path.
void fillWithNoise(const Place &place, const TensorView &tensor) {
  constexpr int64_t kBlock = 1 << 16;
  HostTensor block(tensor.type, {std::min(elementCount(tensor.shape), kBlock)});
  std::vector<double> values(elementCount(block.shape));
  std::mt19937 bits(values.size());
  std::ranges::generate(values, [&] { return static_cast<double>(bits()) * 0x1p-31 - 1; });
  fromDoubles(values, block.view());
  auto *bytes = static_cast<std::byte *>(tensor.data);
  copyAndWait(place, bytes, block.bytes.data(), block.bytes.size());
  for (size_t filled = block.bytes.size(); filled < tensor.byteCount(); filled *= 2)
    copyAndWait(place, bytes + filled, bytes, std::min(filled, tensor.byteCount() - filled));
}

class GpuTimer final : public Timer {
public:
  GpuTimer(const Graph &graph, const Place &place) : graph(graph), place(place) {}
  ~GpuTimer() override { graph.releaseIdlePlans(); }

  std::string gpuName() const override { return describeGpu(place.device).name; }

  void compile(const Executable &executable) const override { createGpuBackend(executable, place); }

  double measure(const Executable &executable) override {
    DeviceScope scope(place);
    graph.releaseIdlePlans(executable.plans);
    provideTensors(executable.signature);
    Program program(executable, graph, place, *createGpuBackend(executable, place));
    Buffer workspace(place, program.workspaceBytes());
    auto timeRuns = [&](int runs, int replays) {
      auto enqueue = [&](cudaStream_t stream) {
        std::span<const TensorView> all = tensors;
        size_t inputs = executable.signature.inputs.size();
        for (int run = 0; run < runs; ++run)
          program.run(stream, all.first(inputs), all.subspan(inputs), workspace.data());
      };
      return audit::timeReplays(place, enqueue, replays) / runs;
    };
    double ms = timeRuns(1, 1);
    if (kFewestReplays * ms > kBudgetMs)
      return ms;
    int runs = timesWithin(kReplayMs, ms, 1, kMostRunsPerReplay);
    return timeRuns(runs, timesWithin(kBudgetMs, runs * ms, kFewestReplays, kMostReplays));
  }

private:
  /// Candidates for one op share their tensors.
  void provideTensors(const Signature &signature) {
    std::vector<TensorView> wanted;
    for (const auto *ports : {&signature.inputs, &signature.outputs})
      for (const Port &port : *ports)
        wanted.push_back({nullptr, port.type, port.shapeFor(graph.size())});
    auto isAlike = [](const TensorView &a, const TensorView &b) {
      return a.type == b.type && a.shape == b.shape;
    };
    if (std::ranges::equal(wanted, tensors, isAlike))
      return;
    tensors.clear();
    memory.clear();
    for (TensorView &tensor : wanted) {
      tensor.data = memory.emplace_back(place, tensor.byteCount()).data();
      fillWithNoise(place, tensor);
    }
    tensors = std::move(wanted);
  }

  const Graph &graph;
  Place place;
  std::vector<Buffer> memory;
  std::vector<TensorView> tensors;
};

} // namespace

std::unique_ptr<Timer> createGpuTimer(const Graph &graph, const Place &place) {
  return std::make_unique<GpuTimer>(graph, place);
}

} // namespace gnn::tuning
