#ifndef GNN_RUNTIME_CUDA_NVRTC_H
#define GNN_RUNTIME_CUDA_NVRTC_H

#include <string>
#include <string_view>

namespace gnn::runtime {

/// Such as "13.0". Throws an Error of kind Unavailable if there is no NVRTC.
std::string nvrtcRelease();

/// Compiles a standalone CUDA file for `arch`, such as "sm_90a", through the kernel cache.
/// It needs NVRTC but no GPU. If the file doesn't compile, the Error holds NVRTC's log.
std::string compileToCubin(std::string_view cuda, std::string_view arch);

/// The same cubin. For a GPU that this NVRTC doesn't know, it is PTX, which the driver compiles.
std::string compileForDriver(std::string_view cuda, std::string_view arch);

} // namespace gnn::runtime

#endif
