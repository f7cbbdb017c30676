// The graphs that are made from a typed graph, and all the graphs of one model.
#ifndef GNN_RUNTIME_GRAPH_DERIVED_H
#define GNN_RUNTIME_GRAPH_DERIVED_H

#include "runtime/Graph/Graph.h"

namespace gnn::runtime {

using DerivedGraphs = std::map<Derivation, std::shared_ptr<Graph>>;

/// The graph that `step` names, and any other that the same work gives. They are quick if `graph`
/// is, but making pairs always synchronizes.
DerivedGraphs derive(const Place &place, const Graph &graph, Derivation step);

/// `graph` must have types.
void addTypesToProfile(const Place &place, const Graph &graph, Profile &profile);

/// The graphs that a model is given, in the order of its arguments. They are only borrowed.
struct Graphs {
  Graphs(const Graph &only) : given{&only} {} // NOLINT(google-explicit-constructor)
  explicit Graphs(std::vector<const Graph *> given) : given(std::move(given)) {}

  const Graph &at(const Place &place, const GraphPath &path) const;
  /// A plan of the graph that the format names.
  std::shared_ptr<const Plan> plan(const Place &place, const PlanFormat &format) const;
  size_t planBytes() const;
  bool isAnyQuick() const { return std::ranges::any_of(given, &Graph::isQuick); }

  std::vector<const Graph *> given;
};

} // namespace gnn::runtime

#endif
