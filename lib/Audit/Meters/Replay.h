#ifndef GNN_LIB_AUDIT_METERS_REPLAY_H
#define GNN_LIB_AUDIT_METERS_REPLAY_H

#include "runtime/Support/Memory.h"

#include <functional>

namespace gnn::audit {

/// Captures what `enqueue` puts on a stream as a CUDA graph. The function returned enqueues a
/// replay of it on the place's stream.
std::function<void()> captureReplay(const runtime::Place &place,
                                    const std::function<void(cudaStream_t)> &enqueue);

/// Calls `enqueue`, which puts work on the place's stream, once to warm the caches and then `times`
/// times, and returns the median of those in milliseconds.
double timeOnStream(const runtime::Place &place, const std::function<void()> &enqueue, int times);

/// The two together: the median time of a CUDA graph's replays.
double timeReplays(const runtime::Place &place, const std::function<void(cudaStream_t)> &enqueue,
                   int replays);

} // namespace gnn::audit

#endif
