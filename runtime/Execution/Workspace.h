#ifndef GNN_RUNTIME_EXECUTION_WORKSPACE_H
#define GNN_RUNTIME_EXECUTION_WORKSPACE_H

#include "runtime/Execution/Executable.h"

namespace gnn::runtime {

inline constexpr size_t kWorkspaceAlignment = 256;

struct WorkspaceLayout {
  /// Per scratch buffer.
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// Places scratch buffers of these sizes. A buffer lives from the first step that names it to the
/// last, and shares memory only with those that don't live during any of the same steps.
WorkspaceLayout layOutWorkspace(const Executable &executable, std::span<const size_t> scratchBytes);

} // namespace gnn::runtime

#endif
