#ifndef GNN_RUNTIME_CUDA_CUBLASLT_H
#define GNN_RUNTIME_CUDA_CUBLASLT_H

#include "runtime/Execution/Backend.h"
#include "runtime/Graph/Graph.h"

namespace gnn::runtime {

/// Such as "13.1.0". Throws an Error of kind Unavailable if there is no cuBLASLt.
std::string cublasLtRelease();

// Products on `device`, which must be current. They accumulate in float32, in a fixed order.

std::unique_ptr<Operation> prepareCublasMatmul(const MatmulShape &shape, int device, Effort effort);
std::unique_ptr<Operation> prepareCublasOuter(const OuterShape &shape, int device, Effort effort);

} // namespace gnn::runtime

#endif
