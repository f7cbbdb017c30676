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
  /// The first classes, in the order of `Endpoint`.
  enum Count : uint8_t { Sources, Destinations, Edges };

  void add(Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([&](GcnOp gcn) {
          classes.join(Sources, Destinations);
          join(gcn.getFeatures(), Sources);
          join(gcn.getEdgeWeight(), Edges);
          join(gcn.getResult(), Destinations);
        })
        .Case([&](SelfLoopsOp) { classes.join(Sources, Destinations); })
        .Case([&](DegreeOp degree) { join(degree.getResult(), Destinations); })
        .Case([&](AggregateOp aggregate) {
          for (auto [index, input] : llvm::enumerate(aggregate.getInputs()))
            join(input, static_cast<unsigned>(aggregate.getEndpoint(index)));
          join(aggregate.getColumnScale(), Sources);
          join(aggregate.getRowScale(), Destinations);
          join(aggregate.getResult(), Destinations);
        })
        .Case([&](PipelineOp pipeline) {
          join(pipeline.getLoadRows().getFeatures(), Sources);
          join(pipeline.getLoadRows().getColumnScale(), Sources);
          join(pipeline.getProduct().weights, Edges);
          join(pipeline.getRowScale(), Destinations);
          join(pipeline.getResult(), Destinations);
        })
        .Case<BiasOp, ActivateOp, MapOp, CombineOp>([&](Operation *rowWise) {
          for (Value operand : rowWise->getOperands())
            if (hasRows(operand))
              join(operand, idOf(rowWise->getResult(0)));
        });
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
  void join(Value tensor, unsigned other) {
    if (tensor)
      classes.join(idOf(tensor), other);
  }

  llvm::IntEqClasses classes{Edges + 1};
};

} // namespace

FailureOr<RowExtents> RowExtents::infer(func::FuncOp model) {
  RowClasses rows;
  for (Value argument : model.getArguments())
    if (RowClasses::hasRows(argument))
      rows.idOf(argument);
  for (Operation &op : model.getOps()) {
    rows.add(&op);
    if (rows.same(RowClasses::Edges, RowClasses::Sources) ||
        rows.same(RowClasses::Edges, RowClasses::Destinations))
      return op.emitOpError("uses one tensor as if it had both a row per edge and a row per node");
  }

  RowExtents result;
  result.isSquare = rows.same(RowClasses::Sources, RowClasses::Destinations);
  for (auto [tensor, id] : rows.ids) {
    // A tensor that never meets the graph is taken to have a row per node.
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
