#include "lib/Audit/Costs.h"

#include "lib/Audit/Meters/Replay.h"
#include "runtime/Support/Error.h"

#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <fstream>

namespace gnn::audit {
namespace {

using namespace runtime;

using Enqueue = std::function<void(cudaStream_t)>;

/// A replay this long hides the cost of launching it.
constexpr double kReplayMs = 0.5;
constexpr int kMostRunsPerReplay = 64;
constexpr int kReplays = 9;
/// The GPU idles for a moment after each batch of the energy's load.
constexpr double kBatchMs = 20;
constexpr int kMostReplaysPerBatch = 256;
/// Far beyond the caches.
constexpr size_t kGpuCopyBytes = size_t{512} << 20;
constexpr size_t kHostCopyBytes = size_t{64} << 20;

int timesToFill(double totalMs, double eachMs, int most) {
  return static_cast<int>(std::clamp<double>(totalMs / std::max(eachMs, 1e-6), 1, most));
}

Enqueue repeated(const Enqueue &enqueue, int times) {
  return [&enqueue, times](cudaStream_t stream) {
    for (int i = 0; i < times; ++i)
      enqueue(stream);
  };
}

double msPerCall(const Place &place, const Enqueue &enqueue) {
  if (!place.isGpu()) {
    double ms = 0;
    timed(ms, [&] { enqueue(place.stream); });
    return ms;
  }
  int calls = timesToFill(kReplayMs, timeReplays(place, enqueue, 1), kMostRunsPerReplay);
  return timeReplays(place, repeated(enqueue, calls), kReplays) / calls;
}

EnergyUse energyOfRuns(const EnergyCounter &counter, const Place &place, const Enqueue &run,
                       double runMs) {
  if (!place.isGpu())
    return measureEnergy(counter, [&] { run(place.stream); });
  int runs = timesToFill(kReplayMs, runMs, kMostRunsPerReplay);
  int replays = timesToFill(kBatchMs, runs * runMs, kMostReplaysPerBatch);
  std::function<void()> replay = captureReplay(place, repeated(run, runs));
  EnergyUse use = measureEnergy(counter, [&] {
    for (int i = 0; i < replays; ++i)
      replay();
    synchronize(place);
  });
  use.batches *= runs * replays;
  return use;
}

/// Counts what is read and what is written.
double copyBytesPerMs(const Place &metered) {
  Place place{.device = metered.device, .stream = metered.stream};
  DeviceScope scope(place);
  size_t bytes = kHostCopyBytes;
  if (place.isGpu()) {
    size_t free = 0;
    size_t total = 0;
    checkCuda(cudaMemGetInfo(&free, &total), "querying the GPU");
    bytes = std::min(kGpuCopyBytes, std::bit_floor(free / 4));
  }
  Buffer from(place, bytes);
  Buffer to(place, bytes);
  fillBytes(place, from, 1);
  fillBytes(place, to, 2);
  auto copyOnGpu = [&] {
    checkCuda(
        cudaMemcpyAsync(to.data(), from.data(), bytes, cudaMemcpyDeviceToDevice, place.stream),
        "copying memory");
  };
  auto copyOnHost = [&](cudaStream_t) { copyAndWait(place, to.data(), from.data(), bytes); };
  return 2.0 * bytes /
         (place.isGpu() ? timeOnStream(place, copyOnGpu, kReplays) : msPerCall(place, copyOnHost));
}

} // namespace

size_t peakHostBytes() {
  // getrusage's figure can be that of the process that started this one, but some sandboxes have no
  // other.
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;)
    if (size_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes)
      return kibibytes * 1024;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<size_t>(usage.ru_maxrss) * 1024;
}

Allocator GpuMemoryMeter::allocator() {
  return {[](void *meter, size_t bytes, int device, void *) {
            return static_cast<GpuMemoryMeter *>(meter)->allocate(bytes, device);
          },
          [](void *meter, void *memory) { static_cast<GpuMemoryMeter *>(meter)->release(memory); },
          this};
}

void *GpuMemoryMeter::allocate(size_t bytes, int device) {
  Buffer buffer(Place{.device = device}, bytes);
  std::scoped_lock lock(mutex);
  held += bytes;
  peak = std::max(peak, held);
  buffers[buffer.data()] = buffer;
  return buffer.data();
}

void GpuMemoryMeter::release(void *memory) {
  std::scoped_lock lock(mutex);
  held -= buffers.extract(memory).mapped().byteCount();
}

void Costs::measureSteps(const Accelerator &accelerator,
                         std::span<const Program::ReadyStep> steps) {
  if (steps.empty()) {
    energy = "a run on this graph has nothing to launch";
    return;
  }
  const Place &place = accelerator.place;
  Enqueue run = [&](cudaStream_t stream) {
    for (const Program::ReadyStep &step : steps)
      step.enqueue(stream);
  };
  runMs = msPerCall(place, run);
  for (const Program::ReadyStep &step : steps) {
    kernelMs.emplace_back(step.name, msPerCall(place, step.enqueue));
    // A step that overwrites its input may have made it overflow, which would slow the next one.
    run(place.stream);
  }
  try {
    energy = energyOfRuns(accelerator.openEnergyCounter(), place, run, runMs);
  } catch (const Error &error) {
    if (error.kind != ErrorKind::Unavailable)
      throw;
    energy = error.what();
  }
}

void Costs::writeTo(Json &report, const Place &place, int64_t floorBytes) const {
  double bandwidth = copyBytesPerMs(place);
  double floorMs = floorBytes / bandwidth;
  Json kernels = Json::array();
  for (const auto &[name, ms] : kernelMs)
    kernels.push_back({{"name", name}, {"ms", ms}});
  report["time"] = {{"read_ms", readMs},
                    {"prepare_ms", prepareMs},
                    {"compile_ms", compileMs},
                    {"load_ms", loadMs},
                    {"bind_ms", bindMs},
                    {"run_ms", runMs},
                    {"kernels", kernels},
                    {"floor_bytes", floorBytes},
                    {"copy_bytes_per_ms", bandwidth},
                    {"floor_ms", floorMs},
                    {"over_floor", floorBytes == 0 ? 0 : runMs / floorMs}};

  if (const auto *use = std::get_if<EnergyUse>(&energy))
    report["energy"] = {{"joules_per_run", use->joules / use->batches},
                        {"watts", use->joules / use->seconds},
                        {"window_seconds", use->seconds},
                        {"runs", use->batches}};
  else
    report["energy"] = {{"unavailable", std::get<std::string>(energy)}};

  report["memory"] = {{"peak_gpu_bytes", place.isGpu() ? Json(gpuMemory.peakBytes()) : Json()},
                      {"peak_host_bytes", hostBytes},
                      {"plan_bytes", planBytes},
                      {"workspace_bytes", workspaceBytes}};
}

} // namespace gnn::audit
