#ifndef GNN_LIB_IO_GRAPHS_NODEIDS_H
#define GNN_LIB_IO_GRAPHS_NODEIDS_H

#include "lib/IO/Graphs/GraphFormats.h"
#include "lib/IO/Graphs/Relabeller.h"

namespace gnn::io {

/// What a file of pairs says about its nodes.
struct DeclaredNodes {
  int64_t sources = 0;
  int64_t destinations = 0;
  /// Sources and destinations are different nodes, each numbered from the base.
  bool bipartite = false;
  /// Whether ids count from 1 if none is 0.
  bool mayCountFromOne = false;
};

/// A few large ids, or a wrong header, would otherwise cost gigabytes for nodes with no edges.
void checkNodesPerEdge(const runtime::EdgeList &edges, std::string_view otherRemedy = "");

/// Turns the ids in a list of pairs into node numbers.
class NodeIds {
public:
  explicit NodeIds(const GraphReadOptions &options);

  bool allows(int64_t id) const { return id >= lowest && id <= highest; }
  /// Why an id isn't allowed.
  std::string objection(int64_t id) const;

  /// For a node that is being relabelled; see Relabeller.
  int32_t numberLater(std::string_view label, runtime::EdgeList &edges) {
    return relabeller.numberLater(label, edges);
  }

  /// Takes edges that hold allowed ids, or placeholders, and settles the index base and the node
  /// count.
  void finish(GraphFile &graph, const DeclaredNodes &declared);

private:
  int64_t subtractBase(GraphFile &graph, bool mayCountFromOne) const;

  const GraphReadOptions &options;
  int64_t lowest;
  int64_t highest;
  Relabeller relabeller;
};

} // namespace gnn::io

#endif
