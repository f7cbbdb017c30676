#ifndef GNN_RUNTIME_IO_NPZARRAYS_H
#define GNN_RUNTIME_IO_NPZARRAYS_H

#include "runtime/IO/File.h"
#include "runtime/IO/Npy.h"
#include "runtime/IO/ZipArchive.h"

namespace gnn::runtime {

inline bool hasArray(ZipArchive &archive, const std::string &name) {
  return archive.contains(name + ".npy");
}

/// Errors start with the array's name.
inline HostTensor readArray(ZipArchive &archive, const std::string &name) {
  return withOrigin("array '" + name + "'", [&] { return parseNpy(archive.read(name + ".npy")); });
}

} // namespace gnn::runtime

#endif
