// What gnn-graph does. docs/reference/gnn-graph.md describes each command.
#ifndef GNN_LIB_GRAPHTOOL_COMMANDS_H
#define GNN_LIB_GRAPHTOOL_COMMANDS_H

#include "lib/GraphTool/Schedule.h"
#include "lib/IO/Graphs/GraphFile.h"

namespace gnn::graph_tool {

void printInfo(const std::string &path, const io::GraphFile &file, const Sum &sum, bool asJson);

/// An SVG picture, whose panels are at most `cells` across.
std::string plot(const std::string &title, const runtime::EdgeList &edges, const Sum &sum,
                 int cells);

enum class GraphKind : uint8_t { Uniform, Communities, PowerLaw };

struct Recipe {
  GraphKind kind = GraphKind::Uniform;
  int32_t nodes = 0;
  int32_t degree = 0;
  uint64_t seed = 0;
  int32_t communitySize = 0;
  /// The percentage of links that are drawn from the whole graph, rather than a community.
  int32_t mixing = 0;
};

/// A symmetric graph with no loops or repeats, sorted by row and then column.
runtime::EdgeList generate(const Recipe &recipe);

} // namespace gnn::graph_tool

#endif
