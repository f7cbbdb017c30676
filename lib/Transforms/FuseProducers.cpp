// Computes a map or an edge map inside the formula that reads it.
#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Analysis/TileShape.h"
#include "lib/Transforms/Fuse.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

bool comesFromEdgeOp(Value tensor) {
  llvm::SetVector<Value> pending;
  pending.insert(tensor);
  for (size_t next = 0; next < pending.size(); ++next) {
    Operation *op = lookThroughFusion(pending[next]).getDefiningOp();
    if (isa_and_present<EdgeMapOp, EdgeSoftmaxOp>(op))
      return true;
    if (isa_and_present<MapOp>(op))
      pending.insert_range(op->getOperands());
  }
  return false;
}

bool isGather(Operation *op) {
  auto edgeMap = dyn_cast_if_present<EdgeMapOp>(op);
  return edgeMap && edgeMap.getInputs().size() == 1 &&
         llvm::hasSingleElement(edgeMap.getFormula()) &&
         (edgeMap.hasInput(Endpoint::Source) || edgeMap.hasInput(Endpoint::Destination));
}

namespace {

/// An op that casts to a 16-bit type is there for its rounding, which fusing would drop.
bool narrowsOnPurpose(Operation *op) {
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  return !element.isF32() && llvm::none_of(getFormulaInputs(op), [&](Value input) {
    return getElementTypeOrSelf(input) == element && hasRows(input) == hasRows(result);
  });
}

bool canEnterEdgeOp(Operation *producer, Operation *user) {
  auto edges = dyn_cast<EdgeOp>(user);
  // On an added loop, an edge tensor's value is the fill, not what its formula would give.
  if (!edges || isDecided(user) || getSelfLoops(edges.getGraph()))
    return false;
  if (auto aggregate = dyn_cast<AggregateOp>(user); aggregate && aggregate.isMerged())
    return false;
  // A formula that rounds must give the same bits wherever it is repeated.
  if (rounds(user))
    return false;
  if (auto edgeMap = dyn_cast<EdgeMapOp>(producer))
    return getBaseGraph(edgeMap.getGraph()) == getBaseGraph(edges.getGraph());
  // Weights that are mapped from the model's own leave a sparse product, which may use tiles.
  Value tensor = producer->getResult(0);
  auto sum = dyn_cast<AggregateOp>(user);
  return !sum || sum.matchProduct().weights != tensor || widthOf(tensor) > 1 ||
         comesFromEdgeOp(tensor);
}

/// Later passes recurse along a formula, so a chain of them must not become one of any length. Its
/// gradient's is several times as long, and must still be within the limit on a model's text.
bool areTooLongTogether(Operation *producer, Operation *consumer) {
  constexpr size_t kMostOps = 400;
  return countSteps(producer) + countSteps(consumer) > kMostOps;
}

bool readsEdgeProduct(Operation *op) {
  return isa<EdgeMapOp>(op) && llvm::any_of(getRowInputs(op), [](RowInput input) {
           return input.second == Endpoint::Edge && input.first.getDefiningOp<ProductOp>();
         });
}

/// One value for each edge is cheap to store. If it comes from a product's rows, that one's chain
/// can compute it, unless it waits for the rows of other kernels.
bool staysWithProduct(Operation *producer, Operation *consumer) {
  Value tensor = producer->getResult(0);
  return readsEdgeProduct(producer) && !isa<AggregateOp>(consumer) && widthOf(tensor) == 1 &&
         FormulaShape(producer).width > 1 &&
         llvm::any_of(getFormulaInputs(consumer),
                      [&](Value input) { return input != tensor && hasRows(input); });
}

/// A product's chain can store it in the product's place, and sum it towards one of the ends.
bool isSummedBothWays(Operation *producer) {
  auto sumsTowards = [&](bool sources) {
    return llvm::any_of(producer->getUsers(), [&](Operation *user) {
      return isa<AggregateOp>(user) && isReversed(getOwnGraph(user)) == sources;
    });
  };
  return sumsTowards(true) && sumsTowards(false) && readsEdgeProduct(producer);
}

/// Each of the lanes that share an edge's features would compute it again.
bool isCostlyScalar(Operation *producer, Operation *consumer) {
  return isa<EdgeOp>(consumer) && FormulaShape(producer).width == 1 &&
         FormulaShape(consumer).width > 1 &&
         llvm::any_of(producer->getRegion(0).front(),
                      llvm::IsaPred<math::SinOp, math::CosOp, math::TanOp, math::AsinOp,
                                    math::AcosOp, math::AtanOp, math::Atan2Op, math::PowFOp>);
}

bool mayFuse(Operation *producer, Operation *consumer) {
  if (!isa_and_present<MapOp, EdgeMapOp>(producer) || isDecided(producer) ||
      narrowsOnPurpose(producer) || areTooLongTogether(producer, consumer))
    return false;
  auto edgeMap = dyn_cast<EdgeMapOp>(producer);
  return !edgeMap || !getSelfLoops(edgeMap.getGraph());
}

bool shouldFuse(Operation *producer, Operation *consumer, Endpoint endpoint) {
  if (!mayFuse(producer, consumer) || staysWithProduct(producer, consumer) ||
      isSummedBothWays(producer) || isCostlyScalar(producer, consumer))
    return false;
  Value tensor = producer->getResult(0);
  bool hasOneUser = llvm::all_equal(producer->getUsers());
  // Reading a node's row costs no more than reading its copy.
  if (isa<MapOp>(consumer))
    return (hasOneUser || isGather(producer)) && hasRows(tensor) == hasRows(consumer->getResult(0));
  if (isGather(producer))
    return endpoint == Endpoint::Edge && canEnterEdgeOp(producer, consumer);
  // Several users each compute it again, unless that would take a pass over wider rows.
  return endpoint == Endpoint::Edge &&
         (hasOneUser || widthOf(tensor) == FormulaShape(producer).width) &&
         llvm::all_of(producer->getUsers(),
                      [&](Operation *user) { return canEnterEdgeOp(producer, user); });
}

Operation *fuse(ImplicitLocOpBuilder &builder, Operation *producer, Operation *consumer) {
  auto edgeMap = dyn_cast<EdgeMapOp>(producer);
  auto edges = dyn_cast<EdgeOp>(consumer);
  bool isTurned =
      edgeMap && edges && isReversed(edgeMap.getGraph()) != isReversed(edges.getGraph());
  FormulaBuilder formula(builder);
  // Beside an edge op, a map's rows are edges.
  Endpoint mapRows = edgeMap || edges ? Endpoint::Edge : Endpoint::Destination;
  Term element = formula
                     .inlineOp(producer,
                               [&](FormulaInput input) {
                                 Endpoint at = isTurned ? opposite(input.endpoint) : input.endpoint;
                                 return formula.read(input.tensor, edgeMap ? at : mapRows);
                               })
                     .front();
  SmallVector<Term> yielded = formula.inlineOp(consumer, [&](FormulaInput input) {
    if (input.tensor == producer->getResult(0))
      return element;
    return formula.read(input.tensor, edges ? input.endpoint : mapRows);
  });
  if (edgeMap && !edges)
    return formula.edgeMap(edgeMap.getGraph(), consumer->getResult(0).getType(), yielded.front());
  return formula.rebuild(consumer, yielded);
}

/// Where an op could stand for both: at either, if all that they need and all that needs them
/// allow.
Operation *findMeetingPoint(Operation *producer, Operation *consumer) {
  auto isEarly = [&](Value operand) {
    return !operand.getDefiningOp() || !producer->isBeforeInBlock(operand.getDefiningOp());
  };
  auto isLate = [&](Operation *user) { return !getKernelOp(user)->isBeforeInBlock(consumer); };
  return llvm::all_of(consumer->getOperands(), isEarly) ? producer
         : llvm::all_of(producer->getUsers(), isLate)   ? consumer
                                                        : nullptr;
}

} // namespace

void storeEdgesWhileSumming(AggregateOp sum) {
  // Shorter rows are slow to write in another order than they are in.
  constexpr int kLeastBytes = 128;
  for (auto [index, rows] : llvm::enumerate(sum.getInputs())) {
    Operation *producer = rows.getDefiningOp();
    if (sum.getEndpoint(index) != Endpoint::Edge || !mayFuse(producer, sum) ||
        !canEnterEdgeOp(producer, sum) ||
        widthOf(rows) * bytesOf(getElementTypeOrSelf(rows)) < kLeastBytes)
      continue;
    Operation *place = findMeetingPoint(producer, sum);
    if (!place)
      continue;
    ImplicitLocOpBuilder builder(sum.getLoc(), place);
    FormulaBuilder formula(builder);
    Operation *joined = fuse(builder, producer, sum);
    Operation *copy =
        formula.edgeMap(sum.getGraph(), rows.getType(), formula.read(rows, Endpoint::Edge));
    Operation *stored = fuse(builder, producer, copy);
    copy->erase();
    if (getFusingObstacle(joined, stored).empty() && replaceIfSound(sum, joined)) {
      sum.erase();
      producer->replaceAllUsesWith(stored);
      producer->erase();
      createFusion({joined, stored});
      return;
    }
    stored->erase();
    joined->erase();
  }
}

bool fuseProducer(ImplicitLocOpBuilder &builder, Operation *op) {
  auto edges = dyn_cast<EdgeOp>(op);
  if (!edges && !isa<MapOp>(op))
    return false;
  for (auto [index, input] : llvm::enumerate(getFormulaInputs(op))) {
    Operation *producer = input.getDefiningOp();
    if (!shouldFuse(producer, op, edges ? edges.getEndpoint(index) : Endpoint::Destination))
      continue;
    Operation *fused = fuse(builder, producer, op);
    if (replaceIfSound(op, fused))
      return true;
    fused->erase();
  }
  return false;
}

} // namespace gnn
