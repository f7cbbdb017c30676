#include "gnn/BoostGraph.h"

#include "test/Runtime/Graph/Samples.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/grid_graph.hpp>
#include <boost/graph/reverse_graph.hpp>

namespace gnn::runtime {
namespace {

using testing::ElementsAre;

constexpr std::array<std::pair<int, int>, 4> kEdges = {{{0, 1}, {0, 1}, {2, 0}, {2, 2}}};

template <typename Direction>
using AdjacencyList = boost::adjacency_list<boost::vecS, boost::vecS, Direction>;

TEST(BoostGraph, ADirectedOneKeepsItsEdgesAndIsolatedVertices) {
  AdjacencyList<boost::directedS> list(kEdges.begin(), kEdges.end(), 4);
  boost::compressed_sparse_row_graph<> csr(boost::edges_are_sorted, kEdges.begin(), kEdges.end(),
                                           4);
  for (const EdgeList &edges : {toEdgeList(list), toEdgeList(csr)}) {
    EXPECT_THAT(edges.sources, ElementsAre(0, 0, 2, 2));
    EXPECT_THAT(edges.destinations, ElementsAre(1, 1, 0, 2));
    EXPECT_EQ(edges.sourceCount, 4);
    EXPECT_EQ(edges.destinationCount, 4);
  }
}

TEST(BoostGraph, AnUndirectedEdgeRunsBothWaysButALoopOnce) {
  EdgeList edges = toEdgeList(AdjacencyList<boost::undirectedS>(kEdges.begin(), kEdges.end(), 4));
  EXPECT_THAT(edges.sources, ElementsAre(0, 1, 0, 1, 2, 0, 2));
  EXPECT_THAT(edges.destinations, ElementsAre(1, 0, 1, 0, 0, 2, 2));
}

TEST(BoostGraph, AdaptorsAndImplicitGraphsWork) {
  AdjacencyList<boost::bidirectionalS> list(kEdges.begin(), kEdges.end(), 4);
  EXPECT_THAT(toEdgeList(boost::make_reverse_graph(list)).sources, ElementsAre(1, 1, 0, 2));

  boost::grid_graph<2> grid(boost::array<size_t, 2>{3, 3});
  Profile profile = Graph::fromEdgeList(kHost, toEdgeList(grid))->profile(kHost);
  EXPECT_EQ(profile.edges, 24);
  EXPECT_EQ(profile.maxDegree, 4);
}

TEST(BoostGraph, OneWithoutIndicesTakesAMap) {
  struct Vertex {
    int64_t node;
  };
  boost::adjacency_list<boost::listS, boost::listS, boost::directedS, Vertex> graph;
  auto first = add_vertex({1}, graph);
  add_edge(first, add_vertex({0}, graph), graph);
  EdgeList edges = toEdgeList(graph, get(&Vertex::node, graph));
  EXPECT_THAT(edges.sources, ElementsAre(1));
  EXPECT_THAT(edges.destinations, ElementsAre(0));

  graph[first].node = int64_t{1} << 32;
  EXPECT_THAT([&] { toEdgeList(graph, get(&Vertex::node, graph)); },
              isRejectedWith("a vertex has index 4294967296, but the graph has 2 vertices"));
}

} // namespace
} // namespace gnn::runtime
