#ifndef GNN_LIB_DRIVER_TENSORS_PRINT_H
#define GNN_LIB_DRIVER_TENSORS_PRINT_H

#include "runtime/Support/Tensor.h"

namespace gnn::driver {

/// "[3, 1]": the place of a tensor's element number `flatIndex`.
std::string describePosition(int64_t flatIndex, const runtime::Shape &shape);

/// Prints a result's first rows and columns.
void printTensor(const std::string &name, const runtime::TensorView &tensor);

} // namespace gnn::driver

#endif
