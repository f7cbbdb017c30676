#ifndef GNN_LIB_IO_TENSORS_NPZARRAYS_H
#define GNN_LIB_IO_TENSORS_NPZARRAYS_H

#include "lib/IO/File.h"
#include "lib/IO/Tensors/Npy.h"
#include "lib/IO/ZipArchive.h"

namespace gnn::io {

inline bool hasArray(ZipArchive &archive, const std::string &name) {
  return archive.contains(name + ".npy");
}

/// Errors start with the array's name.
inline runtime::HostTensor readArray(ZipArchive &archive, const std::string &name) {
  return withOrigin("array '" + name + "'", [&] { return parseNpy(archive.read(name + ".npy")); });
}

} // namespace gnn::io

#endif
