#ifndef GNN_LIB_CONVERSION_TILE_EVALUATION_H
#define GNN_LIB_CONVERSION_TILE_EVALUATION_H

#include "lib/Conversion/Tile/KernelBuilder.h"

namespace gnn {

/// The self loops that a graph adds. They have the id -1, and no row in any edge tensor.
class AddedLoops {
public:
  AddedLoops() = default;
  explicit AddedLoops(Value graph) : op(getSelfLoops(graph)) {}

  bool exist() const { return op; }
  Expr hasRow(Expr id) const { return op ? id >= 0 : 1; }
  /// The value of every edge input on such a loop.
  Expr fill() const { return number(SelfLoopsOp(op).getFill().convertToFloat()); }
  Expr orFill(Expr id, Expr value) const { return op ? select(id < 0, fill(), value) : value; }

private:
  SelfLoopsOp op;
};

/// A plan's `edge_ids` are null if its edges are in the order that they were given.
inline Expr edgeIdAt(Expr edgeIds, Expr position) {
  Expr id = variable("id", position);
  when(!emit<kernel::IsNullOp>(edgeIds), [&] { id.set(edgeIds[position]); });
  return *id;
}

/// The same, for an id that is needed much later.
inline void fetchEdgeId(Array id, Expr edgeIds, Expr position) {
  id.set(position);
  when(!emit<kernel::IsNullOp>(edgeIds), [&] { id.fetchAhead(edgeIds + position); });
}

/// The destination of the edge at a position in a graph's `csr` plan. It takes a search.
inline Expr findDestination(Value graph, Expr position) {
  Expr offsets = csrArray(graph, "offsets");
  Expr nodes = parameter("node_count", KernelBuilder::current().program.destinationsOf(graph));
  return *findLast(nodes, [&](Expr node) { return position >= offsets[node]; });
}

/// Of a `csr` plan's edges.
inline Expr countGoodEdges(Value graph) {
  comment("Edges with a bad index come last, and are left out.");
  Expr nodes = parameter("node_count", KernelBuilder::current().program.destinationsOf(graph));
  return let("edge_count", csrArray(graph, "offsets")[nodes]);
}

/// What a formula may ask about its edge. Each is unset if it doesn't.
struct Edge {
  Expr source, destination, id;
  AddedLoops loops;
};

using Known = llvm::DenseMap<Value, Expr>;

/// A formula on one element. It emits only what is asked for, and each value once.
struct Evaluation {
  /// `supply` gives the inputs and head sums that aren't known, and may give any other value.
  Expr evaluate(Value value, function_ref<Expr(Value)> supply = nullptr);

  Edge edge;
  /// These pick a random number. The feature is set only for a value that has one for each.
  Expr head = 0;
  Expr feature;
  int64_t heads = INT64_MAX;
  /// Whether a quotient may be off in its last bit, and whether the result is rounded to 16 bits
  /// anyway. Both allow quicker instructions.
  bool dividesFast = false, isNarrow = false;
  Known known = Known();
};

} // namespace gnn

#endif
