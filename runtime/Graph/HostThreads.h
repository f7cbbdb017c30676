// Loops and sorts on all of the host's cores. The threads end with each call, so the process may
// fork between calls, as data loaders do.
#ifndef GNN_RUNTIME_GRAPH_HOSTTHREADS_H
#define GNN_RUNTIME_GRAPH_HOSTTHREADS_H

#include <cstdint>
#include <functional>
#include <span>

namespace gnn::runtime {

/// Calls `body(begin, end)`, which must not throw, on ranges that cover the indices below `count`.
/// An index takes about as long as `weight` elements of a simple loop.
void forEachRange(int64_t count, int64_t weight, const std::function<void(int64_t, int64_t)> &body);

void sortOnHost(std::span<uint64_t> keys);
/// Stable.
void sortOnHost(std::span<uint64_t> keys, std::span<int32_t> values);

} // namespace gnn::runtime

#endif
