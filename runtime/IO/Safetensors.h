#ifndef GNN_RUNTIME_IO_SAFETENSORS_H
#define GNN_RUNTIME_IO_SAFETENSORS_H

#include "runtime/Support/Tensor.h"

#include <map>

namespace gnn::runtime {

/// Whether a file's contents start as safetensors do: a length, then a JSON object.
bool isSafetensors(std::string_view contents);

/// Booleans become uint8.
std::map<std::string, HostTensor> parseSafetensors(std::string_view contents);

std::string serializeSafetensors(const std::map<std::string, TensorView> &tensors);

} // namespace gnn::runtime

#endif
