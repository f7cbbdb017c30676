// What a `lockstep` plan and its kernels agree on. docs/internals/plans.md describes the arrays.
#ifndef GNN_RUNTIME_GRAPH_LOCKSTEPLAYOUT_H
#define GNN_RUNTIME_GRAPH_LOCKSTEPLAYOUT_H

#include <cstdint>

namespace gnn::runtime {

/// The target of a slot that holds no piece.
inline constexpr int32_t kNoTarget = -INT32_MAX;
/// Each group's bytes in `slots` start at a multiple of this, so one load reads a step's.
inline constexpr int kSlotRun = 16;
inline constexpr int kMostSlots = 256;

} // namespace gnn::runtime

#endif
