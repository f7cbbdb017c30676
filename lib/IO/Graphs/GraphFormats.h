#ifndef GNN_LIB_IO_GRAPHS_GRAPHFORMATS_H
#define GNN_LIB_IO_GRAPHS_GRAPHFORMATS_H

#include "lib/IO/Graphs/GraphFile.h"
#include "lib/IO/Graphs/TextLines.h"
#include "lib/IO/ZipArchive.h"

#include <limits>
#include <map>

namespace gnn::io {

/// What readGraphFile does with the contents of the file at `path`.
GraphFile parseGraphFile(std::string contents, const std::filesystem::path &path,
                         const GraphReadOptions &options = {});

/// Reads what scipy.sparse.save_npz wrote for a CSR, CSC or COO matrix. Edges are in stored order.
GraphFile readSparseNpz(ZipArchive &archive);

/// Reads the CSR matrix in `adj_data`, `adj_indices`, `adj_indptr` and `adj_shape`. The data sets
/// that are published so have a row for each source.
GraphFile readAdjacencyNpz(ZipArchive &archive);

/// Edges are in the file's order. A symmetric file's mirrored edges follow all the others, as in
/// scipy.io.mmread. Errors start with "path:line".
GraphFile parseMatrixMarket(const TextLines &lines);

/// Edges as they are listed, before a direction is applied.
struct PairList {
  GraphFile graph;
  /// The header asks for both directions.
  bool symmetric = false;
  /// A comment calls the graph undirected, which doesn't say how its edges are listed.
  bool calledUndirected = false;
};

/// Errors start with the path, and the line if there is one.
PairList parseEdgeList(const TextLines &lines, const GraphReadOptions &options);

/// Takes the only tensor, or else `edge_index`, `edges`, or `src_li` and `dst_li`, with any
/// `edge_weight`, `edge_type`, `num_nodes` and `num_types`.
GraphFile readEdgeIndex(const std::map<std::string, runtime::HostTensor> &tensors,
                        const GraphReadOptions &options);

/// Rejects the options that only an edge list in text takes. `kind` is what the file is instead.
void rejectTextOptions(const GraphReadOptions &options, std::string_view kind);

/// The most nodes or edges that 32-bit indices can count.
inline constexpr int64_t kMaxGraphSize = std::numeric_limits<int32_t>::max();

} // namespace gnn::io

#endif
