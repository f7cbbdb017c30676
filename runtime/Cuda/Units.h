#ifndef GNN_RUNTIME_CUDA_UNITS_H
#define GNN_RUNTIME_CUDA_UNITS_H

#include <map>
#include <string>
#include <string_view>

namespace gnn::runtime {

/// Whether this CUDA code calls `wgmma`.
bool usesWgmma(std::string_view cuda);

/// Cuts a CUDA file into files that compile side by side, and are cached apart. A kernel that is
/// slow to compile gets its own, under its name. The others share the one whose name is empty.
std::map<std::string, std::string> splitIntoUnits(std::string_view cuda);

} // namespace gnn::runtime

#endif
