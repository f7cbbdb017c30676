#ifndef GNN_LIB_IO_GRAPHS_GRAPHFILE_H
#define GNN_LIB_IO_GRAPHS_GRAPHFILE_H

#include "runtime/Graph/Graph.h"

#include <filesystem>
#include <functional>
#include <optional>

namespace gnn::io {

enum class Direction : uint8_t {
  /// Forward, unless an edge list's header asks for both.
  Auto,
  /// The pair `a b` is an edge from a to b. A matrix is read as it is.
  Forward,
  Reverse,
  /// Adds the reverse of each edge that has none, after all the others.
  Both
};

/// Settles what a file leaves open. docs/reference/graph-files.md has the defaults.
struct GraphReadOptions {
  /// The id of the first node: 0 or 1.
  std::optional<int64_t> indexBase = {};
  std::optional<int64_t> nodeCount = {};
  Direction direction = Direction::Auto;
  /// Numbers the nodes in the order of their first appearance, whatever their ids.
  bool relabel = false;
  /// An edge list's source, target and perhaps weight, counting from 1. Empty to work them out.
  std::vector<int64_t> columns = {};
  /// How many lines of an edge list come before its edges. Empty to work that out.
  std::optional<int64_t> headerLines = {};
  /// The column of an edge list that has each edge's type, counting from 1.
  std::optional<int64_t> typeColumn = {};
  std::optional<int64_t> typeCount = {};
  /// Called every few megabytes of text, with the fraction that has been parsed.
  std::function<void(double)> progress = {};
};

struct GraphFile {
  /// Entry (i, j) of the matrix is an edge from j to i: row i lists the nodes that send to i.
  runtime::EdgeList edges;
  /// One per edge; empty if the file holds a pattern only.
  std::vector<double> weights;
  /// After relabelling, each node's id in the file.
  std::vector<std::string> labels;
  /// Each type's name, if the file has names.
  std::vector<std::string> typeLabels;
  /// What was assumed where the file is ambiguous, as lines for the user.
  std::vector<std::string> assumptions;
};

/// Reads any format of docs/reference/graph-files.md, whatever the file is called. Errors start
/// with the path.
GraphFile readGraphFile(const std::filesystem::path &path, const GraphReadOptions &options = {});

/// Labels or assumptions as text, each followed by a newline.
std::string joinLines(const std::vector<std::string> &lines);

} // namespace gnn::io

#endif
