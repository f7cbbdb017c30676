#ifndef GNN_LIB_DRIVER_CHECK_H
#define GNN_LIB_DRIVER_CHECK_H

#include "runtime/Support/Tensor.h"

namespace gnn::driver {

/// Reports `norm(found - expected) / norm(expected)` over the finite elements, and rejects one that
/// is above the tolerance of `precision`, which `allowsTf32` widens for float32.
/// NaNs and infinities must be in the same places.
void checkResult(const std::string &name, const runtime::TensorView &found,
                 const runtime::TensorView &expected, runtime::ElementType precision,
                 bool allowsTf32);

} // namespace gnn::driver

#endif
