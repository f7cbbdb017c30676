#ifndef GNN_LIB_DRIVER_TENSORS_INPUTS_H
#define GNN_LIB_DRIVER_TENSORS_INPUTS_H

#include "lib/Driver/GraphFiles.h"

namespace gnn::driver {

/// A tensor for each of the model's inputs, of the right type and shape. Each comes from the last
/// --inputs that has its name, else from a graph's weights, else from --random-inputs.
std::vector<runtime::HostTensor>
gatherInputs(const Options &options, const runtime::Signature &signature, const GraphFiles &graphs);

/// Depends on the seed and the port alone, and is the same on every platform.
runtime::HostTensor makeRandomInput(const runtime::Port &port, const runtime::GraphSizes &sizes,
                                    uint32_t seed);

std::vector<runtime::TensorView> viewsOf(const std::vector<runtime::HostTensor> &tensors);

} // namespace gnn::driver

#endif
