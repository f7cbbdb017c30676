#ifndef GNN_RUNTIME_CUDA_CUBIN_H
#define GNN_RUNTIME_CUDA_CUBIN_H

#include <string_view>

namespace gnn::runtime {

/// Whether arithmetic in this sm_90 cubin writes R1, the stack pointer. When ptxas 12.8 to 13.2
/// runs out of registers around `wgmma`, it may use R1 for other values and still spill through it.
bool overwritesStackPointer(std::string_view cubin);

} // namespace gnn::runtime

#endif
