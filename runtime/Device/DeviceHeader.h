#ifndef GNN_RUNTIME_DEVICE_DEVICEHEADER_H
#define GNN_RUNTIME_DEVICE_DEVICEHEADER_H

#include <string_view>

namespace gnn::runtime {

/// The text of gnn_device.cuh, with which every emitted CUDA file starts.
std::string_view deviceHeader();

} // namespace gnn::runtime

#endif
