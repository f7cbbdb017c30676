#ifndef GNN_LIB_AUDIT_ACCELERATOR_H
#define GNN_LIB_AUDIT_ACCELERATOR_H

#include "lib/Audit/Meters/Energy.h"
#include "runtime/Execution/Backend.h"
#include "runtime/Support/Memory.h"

#include <functional>
#include <memory>
#include <string>

namespace gnn::audit {

/// What runs an executable's kernels: a GPU, or in the tests an emulation of one.
struct Accelerator {
  std::string name;
  /// What a model is compiled for when neither it nor --arch names a target.
  std::string arch;
  runtime::Place place;
  std::function<std::unique_ptr<runtime::Backend>(const runtime::Executable &)> createBackend;
  /// Throws an `Unavailable` runtime::Error with the reason if there is no counter.
  std::function<EnergyCounter()> openEnergyCounter;
};

} // namespace gnn::audit

#endif
