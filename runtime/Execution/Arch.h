#ifndef GNN_RUNTIME_EXECUTION_ARCH_H
#define GNN_RUNTIME_EXECUTION_ARCH_H

#include <string>
#include <string_view>

namespace gnn::runtime {

/// A GPU architecture, as CUDA names it: "sm_80", "sm_90a".
struct Arch {
  static constexpr int kOldestCapability = 75;

  /// Rejects any other name, and an architecture that is too old.
  static Arch parse(std::string_view name);
  std::string name() const;
  bool runsOn(int gpuCapability) const;

  /// Ten times the major compute capability, plus the minor. The default is the first with every
  /// kind of kernel.
  int capability = 80;
  /// The "a" suffix: uses instructions that later GPUs lack.
  bool isExclusive = false;
};

} // namespace gnn::runtime

#endif
