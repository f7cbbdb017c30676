#ifndef GNN_RUNTIME_CAPI_CONVERT_H
#define GNN_RUNTIME_CAPI_CONVERT_H

#include "gnn-c/Runtime.h"
#include "runtime/Graph/Graph.h"

namespace gnn::runtime::capi {

Place toPlace(const GnncPlace *place);
/// Also rejects a place on another device than the graph.
Place toPlace(const GnncPlace *place, const Graph &graph);

/// Rejects, by name, a tensor that isn't dense, row-major and on `device`.
TensorView toView(const DLTensor &tensor, int device, std::string_view name);

DLDataType toDataType(ElementType type);

} // namespace gnn::runtime::capi

#endif
