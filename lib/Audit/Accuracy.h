#ifndef GNN_LIB_AUDIT_ACCURACY_H
#define GNN_LIB_AUDIT_ACCURACY_H

#include "lib/Audit/Json.h"
#include "runtime/Execution/Signature.h"
#include "runtime/Graph/Graph.h"

namespace gnn::audit {

/// One element of a report's `accuracy`: how far an output is from the reference, overall and, if
/// its rows are nodes or edges, by degree.
Json measureAccuracy(const runtime::Port &port, std::span<const runtime::EdgeList> graphs,
                     const runtime::TensorView &found, const runtime::TensorView &reference);

} // namespace gnn::audit

#endif
