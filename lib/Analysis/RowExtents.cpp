#include "dialects/GNN/Fusion.h"
#include "lib/Analysis/Model.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {
namespace {

/// Groups the tensors that must have the same number of rows, with each other and with the
/// graph's own counts.
class RowClasses {
public:
  /// The graph's three counts are the first classes.
  enum Count : uint8_t { Sources, Destinations, Edges };

  void add(Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](GcnOp gcn) {
          if (gcn.getNormalize())
            classes.join(Sources, Destinations);
          addLayer(gcn, {}, {gcn.getEdgeWeight()});
        })
        .Case([&](GcnScaleOp scale) {
          join(scale.getEdgeWeight(), Edges);
          join(scale.getResult(), classOf(Endpoint::Destination, scale.getGraph()));
        })
        .Case([&](GinOp gin) {
          addLayer(gin, {ownRows(gin)}, {gin.getEdgeFeatures(), gin.getEdgeWeight()});
        })
        .Case([&](SageOp sage) {
          addLayer(sage, {sage.getRootWeight() ? ownRows(sage) : nullptr}, {sage.getEdgeWeight()});
        })
        .Case([&](GatOp gat) {
          addLayer(gat, {gat.getAttDst() ? ownRows(gat) : nullptr, gat.getLoopValues()},
                   {gat.getEdgeScores(), gat.getWeights()});
        })
        .Case([&](Gatv2Op gat) {
          addLayer(gat, {ownRows(gat), gat.getLoopValues()},
                   {gat.getEdgeFeatures(), gat.getWeights()});
        })
        .Case([&](TransformerOp layer) {
          addLayer(layer, {layer.getQuery(), layer.getRoot()},
                   {layer.getEdgeFeatures(), layer.getEdgeValues(), layer.getWeights()});
          join(layer.getKey(), idOf(layer.getFeatures()));
        })
        .Case([&](AgnnOp agnn) { addLayer(agnn, {agnn.getFeatures()}); })
        .Case([&](DegreeOp degree) {
          join(degree.getResult(), classOf(Endpoint::Destination, degree.getGraph()));
        })
        .Case([&](EdgeOp edges) { addEdgeOp(edges); })
        .Case([&](EdgeSoftmaxOp softmax) {
          join(softmax.getScores(), Edges);
          join(softmax.getResult(), Edges);
        })
        .Case([&](FusionOp fusion) {
          for (Operation *member : getMembers(fusion))
            add(member);
          for (Value output : fusion.getOutputs())
            if (hasRows(output))
              join(output, idOf(lookThroughFusion(output)));
        })
        .Case<BiasOp, ActivateOp, MapOp, CombineOp, OuterOp, MergeHeadsOp, RepeatHeadsOp, ConcatOp>(
            [&](Operation *rowWise) {
              Value first;
              for (Value tensor :
                   llvm::concat<Value>(rowWise->getOperands(), rowWise->getResults()))
                if (hasRows(tensor))
                  join(tensor, idOf(first = first ? first : tensor));
            });
  }

  void addArgument(Value argument, StringAttr rows) {
    if (!hasRows(argument))
      return;
    idOf(argument);
    if (rows)
      join(argument, rows == "edges" ? Edges : rows == "sources" ? Sources : Destinations);
  }

  static bool hasRows(Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return type && hasDynamicRows(type);
  }

  unsigned idOf(Value tensor) {
    unsigned id = ids.try_emplace(tensor, ids.size() + Edges + 1).first->second;
    classes.grow(id + 1);
    return id;
  }

  bool same(unsigned a, unsigned b) const { return classes.findLeader(a) == classes.findLeader(b); }

  llvm::DenseMap<Value, unsigned> ids;

private:
  static Count classOf(Endpoint endpoint, Value graph) {
    if (endpoint == Endpoint::Edge)
      return Edges;
    return (endpoint == Endpoint::Source) != isReversed(graph) ? Sources : Destinations;
  }

  template <typename Layer>
  static Value ownRows(Layer op) {
    return op.getDestinations() ? op.getDestinations() : op.getFeatures();
  }

  template <typename Layer>
  void addLayer(Layer op, std::initializer_list<Value> destinations,
                std::initializer_list<Value> edges = {}) {
    join(op.getFeatures(), classOf(Endpoint::Source, op.getGraph()));
    join(op.getResult(), classOf(Endpoint::Destination, op.getGraph()));
    for (Value tensor : destinations)
      join(tensor, idOf(op.getResult()));
    for (Value tensor : edges)
      join(tensor, Edges);
  }

  void addEdgeOp(EdgeOp op) {
    for (auto [index, input] : llvm::enumerate(op.getInputs()))
      if (hasRows(input))
        join(input, classOf(op.getEndpoint(index), op.getGraph()));
    auto aggregate = dyn_cast<AggregateOp>(*op);
    Count results = classOf(aggregate ? Endpoint::Destination : Endpoint::Edge, op.getGraph());
    for (Value result : op->getResults())
      join(result, results);
    if (aggregate) {
      join(aggregate.getColumnScale(), classOf(Endpoint::Source, op.getGraph()));
      join(aggregate.getRowScale(), results);
    }
  }

  void join(Value tensor, unsigned other) {
    if (tensor)
      classes.join(idOf(tensor), other);
  }

  llvm::IntEqClasses classes{Edges + 1};
};

} // namespace

FailureOr<RowExtents> RowExtents::infer(func::FuncOp model) {
  RowClasses rows;
  for (auto [index, argument] : llvm::enumerate(model.getArguments()))
    rows.addArgument(argument, model.getArgAttrOfType<StringAttr>(index, GNNDialect::kRowsAttr));
  for (Operation &op : model.getOps()) {
    rows.add(&op);
    if (rows.same(RowClasses::Edges, RowClasses::Sources) ||
        rows.same(RowClasses::Edges, RowClasses::Destinations))
      return op.emitOpError("uses one tensor as if it had both a row per edge and a row per node");
  }

  RowExtents result;
  result.isSquare = rows.same(RowClasses::Sources, RowClasses::Destinations);
  for (auto [tensor, id] : rows.ids) {
    // A tensor that no op relates to the graph is assumed to have a row per node.
    auto extent = runtime::Extent::Nodes;
    if (rows.same(id, RowClasses::Edges))
      extent = runtime::Extent::Edges;
    else if (rows.same(id, RowClasses::Sources) != rows.same(id, RowClasses::Destinations))
      extent = rows.same(id, RowClasses::Sources) ? runtime::Extent::Sources
                                                  : runtime::Extent::Destinations;
    result.extents[tensor] = extent;
    result.isSquare |= extent == runtime::Extent::Nodes;
  }
  return result;
}

} // namespace gnn
