#ifndef GNN_LIB_IO_TENSORS_SAFETENSORS_H
#define GNN_LIB_IO_TENSORS_SAFETENSORS_H

#include "runtime/Support/Tensor.h"

#include <map>

namespace gnn::io {

/// Whether a file's contents start as safetensors do: a length, then a JSON object.
bool isSafetensors(std::string_view contents);

/// Booleans become uint8.
std::map<std::string, runtime::HostTensor> parseSafetensors(std::string_view contents);

std::string serializeSafetensors(const std::map<std::string, runtime::TensorView> &tensors);

} // namespace gnn::io

#endif
