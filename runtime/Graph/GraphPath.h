// Names for a model's graphs, and for their counts.
#ifndef GNN_RUNTIME_GRAPH_GRAPHPATH_H
#define GNN_RUNTIME_GRAPH_GRAPHPATH_H

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gnn::runtime {

/// A graph that is made from a typed one, as the gnn op of the same name describes it.
struct Derivation {
  enum class Kind : uint8_t { ByType, IntoPairs, FromPairs };

  auto operator<=>(const Derivation &) const = default;

  Kind kind = Kind::ByType;
  /// Whether the typed graph's edges are reversed first.
  bool reversed = false;
};

/// One of the graphs that a model takes, or a graph that is derived from one.
struct GraphPath {
  /// Such as "1", or "0.reverse.from_pairs.by_type".
  std::string text() const;
  static std::optional<GraphPath> parse(std::string_view text);

  bool isFirst() const { return given == 0 && steps.empty(); }
  auto operator<=>(const GraphPath &) const = default;

  int given = 0;
  std::vector<Derivation> steps = {};
};

/// `Nodes` is both the sources and the destinations of a model's first graph.
enum class Count : uint8_t { Sources, Destinations, Nodes, Edges, Types };

std::string_view nameOf(Count count);

/// What a dynamic dimension counts.
struct Extent {
  // NOLINTNEXTLINE(google-explicit-constructor): most models have only one graph.
  Extent(Count count, GraphPath graph = {}) : graph(std::move(graph)), count(count) {}

  /// Such as "edges" for the first graph, and "1.edges" for the second.
  std::string text() const;
  static std::optional<Extent> parse(std::string_view text);
  /// The same number, as a count of a given graph or as the edges of a `from_pairs` graph.
  Extent simplified() const;

  auto operator<=>(const Extent &) const = default;

  GraphPath graph;
  Count count;
};

[[noreturn]] void rejectUntyped();

struct GraphSize {
  int64_t operator[](Count count) const;

  int64_t sources = 0;
  int64_t destinations = 0;
  int64_t edges = 0;
  /// Unset if the edges have no types.
  std::optional<int64_t> types = {};
};

} // namespace gnn::runtime

#endif
