#ifndef GNN_LIB_AUDIT_COSTS_H
#define GNN_LIB_AUDIT_COSTS_H

#include "lib/Audit/Accelerator.h"
#include "lib/Audit/Json.h"
#include "runtime/Execution/Program.h"

#include <boost/scope_exit.hpp>

#include <chrono>
#include <mutex>

namespace gnn::audit {

/// Calls `action`, and adds the time that it takes to `ms`.
template <typename Action>
auto timed(double &ms, Action action) {
  auto start = std::chrono::steady_clock::now();
  BOOST_SCOPE_EXIT_ALL(&) {
    std::chrono::duration<double, std::milli> passed = std::chrono::steady_clock::now() - start;
    ms += passed.count();
  };
  return action();
}

/// Counts the GPU memory that goes through its allocator. It must outlive that memory.
class GpuMemoryMeter {
public:
  runtime::Allocator allocator();
  size_t peakBytes() const { return peak; }

private:
  void *allocate(size_t bytes, int device);
  void release(void *memory);

  std::mutex mutex;
  std::map<void *, runtime::Buffer> buffers;
  size_t held = 0;
  size_t peak = 0;
};

/// The most that the process has held in memory so far.
size_t peakHostBytes();

/// What a run takes in time, energy and memory.
struct Costs {
  /// Repeats the steps to measure them, alone and together: for about two seconds on a GPU.
  void measureSteps(const Accelerator &accelerator,
                    std::span<const runtime::Program::ReadyStep> steps);
  /// Adds a report's `time`, `energy` and `memory`, once the run is over. `floorBytes` is the least
  /// that a run must read and write.
  void writeTo(Json &report, const runtime::Place &place, int64_t floorBytes) const;

  double readMs = 0;
  double prepareMs = 0;
  double compileMs = 0;
  double loadMs = 0;
  double bindMs = 0;
  double runMs = 0;
  std::vector<std::pair<std::string, double>> kernelMs;
  /// Its batches are single runs. A string is the reason that there is none.
  std::variant<std::string, EnergyUse> energy = "the interpreter has no energy counter";
  GpuMemoryMeter gpuMemory;
  size_t hostBytes = 0;
  size_t planBytes = 0;
  size_t workspaceBytes = 0;
};

} // namespace gnn::audit

#endif
