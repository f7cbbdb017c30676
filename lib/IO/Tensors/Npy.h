#ifndef GNN_LIB_IO_TENSORS_NPY_H
#define GNN_LIB_IO_TENSORS_NPY_H

#include "runtime/Support/Tensor.h"

namespace gnn::io {

/// Whether a file's contents start as NumPy's .npy format does.
bool isNpy(std::string_view contents);

/// Takes either byte order, and C or Fortran order. Booleans become uint8.
runtime::HostTensor parseNpy(std::string_view contents);

/// Reads an array that holds one ASCII string.
std::string parseNpyString(std::string_view contents);

/// Rejects bfloat16, which NumPy doesn't have.
std::string serializeNpy(const runtime::TensorView &tensor);

} // namespace gnn::io

#endif
