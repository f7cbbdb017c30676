#include "dialects/GNN/Fusion.h"
#include "lib/Analysis/Model.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {
namespace {

using runtime::Count;
using runtime::Extent;

/// Groups the tensors that must have the same number of rows, with each other, with the graphs'
/// counts, and with the domains that the model names.
class RowClasses {
public:
  void add(Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](GcnOp gcn) {
          if (gcn.getNormalize())
            classes.join(classOf(Endpoint::Source, gcn.getGraph()),
                         classOf(Endpoint::Destination, gcn.getGraph()));
          addLayer(gcn, {}, {gcn.getEdgeWeight()});
        })
        .Case([&](GcnScaleOp scale) {
          join(scale.getEdgeWeight(), classOf(Endpoint::Edge, scale.getGraph()));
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
          for (Value tensor : {softmax.getScores(), softmax.getResult()})
            join(tensor, classOf(Endpoint::Edge, softmax.getGraph()));
        })
        .Case([&](TypedCombineOp product) {
          join(product.getFeatures(), classOf(product.getRows(), product.getGraph()));
          join(product.getWeight(), classOf(Endpoint::Destination, product.getGraph()));
          join(product.getResult(), classOf(Endpoint::Edge, product.getGraph()));
        })
        .Case([&](TypedOuterOp outer) {
          join(outer.getLeft(), classOf(outer.getLeftRows(), outer.getGraph()));
          join(outer.getRight(), classOf(outer.getRightRows(), outer.getGraph()));
          join(outer.getResult(), classOf(Endpoint::Destination, outer.getGraph()));
        })
        .Case([&](FusionOp fusion) {
          for (Operation *member : getMembers(fusion))
            add(member);
          for (Value output : fusion.getOutputs())
            if (hasRows(output))
              join(output, idOf(lookThroughFusion(output)));
        })
        .Case<BiasOp, ActivateOp, MapOp, CombineOp, OuterOp, MergeHeadsOp, RepeatHeadsOp, ConcatOp,
              LookupOp, SumByOp>([&](Operation *rowWise) {
          Value first;
          for (Value tensor : llvm::concat<Value>(rowWise->getOperands(), rowWise->getResults()))
            if (hasRows(tensor))
              join(tensor, idOf(first = first ? first : tensor));
        });
  }

  LogicalResult addArguments(func::FuncOp model) {
    auto nameOn = [&](BlockArgument argument, StringRef attribute) {
      return model.getArgAttrOfType<StringAttr>(argument.getArgNumber(), attribute);
    };
    SmallVector<BlockArgument> graphs = getGraphArguments(model);
    for (BlockArgument graph : graphs)
      for (auto [attribute, end] : {std::pair(GNNDialect::kSourcesAttr, Endpoint::Source),
                                    {GNNDialect::kDestinationsAttr, Endpoint::Destination}})
        if (StringAttr domain = nameOn(graph, attribute)) {
          if (Extent::parse(domain.getValue()))
            return emitError(graph.getLoc(), "a domain can't be called ") << domain;
          classes.join(classOf(end, graph), idIn(domains, domain));
        }
    for (BlockArgument argument : llvm::make_filter_range(model.getArguments(), hasRows)) {
      idOf(argument);
      StringAttr rows = nameOn(argument, GNNDialect::kRowsAttr);
      if (!rows)
        continue;
      std::optional<Extent> extent = Extent::parse(rows.getValue());
      if (domains.contains(rows))
        join(argument, domains.lookup(rows));
      else if (extent && extent->count != Count::Nodes && extent->graph.given < std::ssize(graphs))
        join(argument, idIn(counts, extent->simplified()));
      else
        return emitError(argument.getLoc(), "gnn.rows is ")
               << rows
               << R"(, but must be "sources", "destinations", "edges", "types", or a domain that )"
                  "a graph names with gnn.sources or gnn.destinations";
    }
    return success();
  }

  /// Reports rows that can't be the same ones, which `op` has just joined.
  LogicalResult verifyAfter(Operation *op) const {
    for (const auto &[edges, id] : counts)
      for (Count nodes : {Count::Sources, Count::Destinations})
        if (auto other = counts.find({nodes, edges.graph});
            edges.count == Count::Edges && other != counts.end() && same(id, other->second))
          return op->emitOpError(
              "uses one tensor as if it had both a row per edge and a row per node");
    for (auto [domain, id] : domains)
      for (auto [other, otherId] : domains)
        if (domain != other && same(id, otherId))
          return op->emitOpError("mixes rows of ") << domain << " with rows of " << other;
    return success();
  }

  unsigned idOf(Value tensor) { return idIn(ids, tensor); }
  unsigned leaderOf(unsigned id) const { return classes.findLeader(id); }
  bool same(unsigned a, unsigned b) const { return leaderOf(a) == leaderOf(b); }

  llvm::MapVector<Value, unsigned> ids;
  std::map<Extent, unsigned> counts;
  llvm::MapVector<StringAttr, unsigned> domains;

private:
  unsigned classOf(Endpoint endpoint, Value graph) {
    return idIn(counts, getExtent(graph, endpoint));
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
      join(tensor, classOf(Endpoint::Edge, op.getGraph()));
  }

  void addEdgeOp(EdgeOp op) {
    for (auto [index, input] : llvm::enumerate(op.getInputs()))
      if (hasRows(input))
        join(input, classOf(op.getEndpoint(index), op.getGraph()));
    auto aggregate = dyn_cast<AggregateOp>(*op);
    unsigned results = classOf(aggregate ? Endpoint::Destination : Endpoint::Edge, op.getGraph());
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

  template <typename Map, typename Key>
  unsigned idIn(Map &known, const Key &key) {
    auto [entry, isNew] = known.try_emplace(key, size);
    classes.grow(size += isNew);
    return entry->second;
  }

  llvm::IntEqClasses classes;
  unsigned size = 0;
};

} // namespace

FailureOr<RowExtents> RowExtents::infer(func::FuncOp model) {
  RowClasses rows;
  if (failed(rows.addArguments(model)))
    return failure();
  for (Operation &op : model.getOps()) {
    rows.add(&op);
    if (failed(rows.verifyAfter(&op)))
      return failure();
  }

  // One count stands for each class: that of some edges if there is one, since chains ask.
  RowExtents result;
  std::map<unsigned, Extent> chosen;
  for (bool areEdges : {true, false})
    for (const auto &[count, id] : rows.counts) {
      if (areEdges != (count.count == Count::Edges))
        continue;
      auto [first, isNew] = chosen.try_emplace(rows.leaderOf(id), count);
      if (first->second == Count::Sources && count == Count::Destinations) {
        first->second = Count::Nodes;
        result.needsSquareGraph = true;
      } else if (!isNew) {
        result.equalCounts.emplace_back(first->second, count);
      }
    }
  bool hasSeveralGraphs = getGraphArguments(model).size() > 1;
  for (auto [tensor, id] : rows.ids) {
    auto found = chosen.find(rows.leaderOf(id));
    if (found == chosen.end() && hasSeveralGraphs)
      return emitError(tensor.getLoc(), "nothing says which graph counts this tensor's rows; give "
                                        "it a gnn.rows attribute");
    // A tensor that no op relates to the graph is assumed to have a row per node.
    result.needsSquareGraph |= found == chosen.end();
    result.extents.try_emplace(tensor, found == chosen.end() ? Count::Nodes : found->second);
  }
  return result;
}

} // namespace gnn
