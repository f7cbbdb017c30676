#ifndef GNN_LIB_IO_TENSORS_TENSORFILE_H
#define GNN_LIB_IO_TENSORS_TENSORFILE_H

#include "runtime/Support/Tensor.h"

#include <filesystem>
#include <map>

namespace gnn::io {

/// Reads a safetensors or .npy file, whatever it is called. A .npy file's one tensor has the empty
/// name. Errors start with the path.
std::map<std::string, runtime::HostTensor> readTensorFile(const std::filesystem::path &path);

/// Writes a .npy file if the path ends so, and safetensors otherwise. A failure leaves any earlier
/// file as it was. Errors start with the path.
void writeTensorFile(const std::filesystem::path &path,
                     const std::map<std::string, runtime::TensorView> &tensors);

} // namespace gnn::io

#endif
