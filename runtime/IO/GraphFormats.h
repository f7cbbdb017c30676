#ifndef GNN_RUNTIME_IO_GRAPHFORMATS_H
#define GNN_RUNTIME_IO_GRAPHFORMATS_H

#include "runtime/IO/GraphFile.h"
#include "runtime/Support/Error.h"

#include <limits>

namespace gnn::runtime {

/// Reads what scipy.sparse.save_npz wrote for a CSR, CSC or COO matrix. Edges are in stored order.
GraphFile readSparseNpz(const std::filesystem::path &path);

/// Edges are in the file's order. A symmetric file's mirrored edges follow all the others, as in
/// scipy.io.mmread. Errors start with "path:line".
GraphFile parseMatrixMarket(std::string_view text, const std::filesystem::path &path);

/// The most nodes or edges that 32-bit indices can count.
inline constexpr int64_t kMaxGraphSize = std::numeric_limits<int32_t>::max();

} // namespace gnn::runtime

#endif
