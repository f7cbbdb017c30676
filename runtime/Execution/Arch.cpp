#include "runtime/Execution/Arch.h"

#include "runtime/Support/Error.h"

#include <charconv>

namespace gnn::runtime {

Arch Arch::parse(std::string_view name) {
  constexpr std::string_view kPrefix = "sm_";
  Arch arch{.capability = 0, .isExclusive = name.ends_with('a')};
  if (name.starts_with(kPrefix))
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), arch.capability);
  if (arch.name() != name || arch.capability < kOldestCapability)
    reject("'", name, "' is not an architecture from sm_75 on, such as sm_80 or sm_90a");
  return arch;
}

std::string Arch::name() const { return concat("sm_", capability, isExclusive ? "a" : ""); }

bool Arch::runsOn(int gpuCapability) const {
  return isExclusive ? gpuCapability == capability : gpuCapability >= capability;
}

} // namespace gnn::runtime
