#ifndef GNN_RUNTIME_CUDA_MACHINE_H
#define GNN_RUNTIME_CUDA_MACHINE_H

#include <string>

namespace gnn::runtime {

/// What gnnc finds for a GPU, as the JSON that gnncDescribeMachine documents.
std::string describeMachine(int device);

} // namespace gnn::runtime

#endif
