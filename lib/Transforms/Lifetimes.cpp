#include "lib/Transforms/Lifetimes.h"

#include "lib/Analysis/Chains/Times.h"
#include "lib/Transforms/Fuse.h"

using namespace mlir;

namespace gnn {
namespace {

constexpr auto kIsBefore = [](Operation *a, Operation *b) {
  return getKernelOp(a)->isBeforeInBlock(getKernelOp(b));
};

/// Whether so many passes over the edges come between two ops that keeping a wide row from one to
/// the other would add to the peak.
bool areFarApart(Operation *earlier, Operation *later) {
  constexpr int kMostPasses = 3;
  int64_t passes = 0;
  for (Operation *op = earlier; op != later && passes <= kMostPasses; op = op->getNextNode())
    passes += llvm::count_if(getMembers(op), [](Operation *member) {
      return isa<EdgeOp>(member) && FormulaShape(member).width > 1;
    });
  return passes > kMostPasses;
}

bool isWideOnEdges(RowInput input) {
  return input.second == Endpoint::Edge && widthOf(input.first) > 1;
}

/// The edge map of nodes' rows, and of single values of edges, that makes `rows`. Otherwise null.
EdgeMapOp findMapOfNodes(Value rows) {
  auto map = rows.getDefiningOp<EdgeMapOp>();
  return map && !isDecided(map) && llvm::none_of(getRowInputs(map), isWideOnEdges) ? map : nullptr;
}

/// Whether its result may be compared with the rows, which a copy of them might not equal.
bool mayCompare(Operation *user) {
  auto aggregate = dyn_cast<AggregateOp>(user);
  return rounds(user) ||
         (aggregate && (aggregate.getOtherReducers() || isExtreme(aggregate.getReducer())));
}

void repeatProduct(CombineOp product) {
  Value rows = product.getFeatures();
  EdgeMapOp map = findMapOfNodes(rows);
  auto users = llvm::to_vector(product->getUsers());
  if (!(map || 2 * widthOf(rows) < widthOf(product)) || !paysToRecompute(product.getOperation()) ||
      llvm::any_of(users, [](Operation *user) {
        return isa<func::ReturnOp>(user) || isDecided(user) || mayCompare(user);
      }))
    return;
  llvm::sort(users, kIsBefore);
  auto *last = std::adjacent_find(users.begin(), users.end(), areFarApart);
  if (last == users.end())
    return;
  OpBuilder builder(last[1]);
  Value copied = map ? builder.clone(*map)->getResult(0) : rows;
  Operation *copy = builder.clone(*product);
  copy->setOperand(0, copied);
  product->replaceUsesWithIf(copy, [&](OpOperand &use) { return kIsBefore(copy, use.getOwner()); });
}

} // namespace

bool keepsRowsWaitingFor(Operation *kernel, Operation *later) {
  Operation *leader = getMembers(kernel).front();
  auto isKept = [&](RowInput input) {
    return isWideOnEdges(input) && input.first.getDefiningOp() &&
           !llvm::is_contained(later->getOperands(), input.first);
  };
  return isa<EdgeOp>(leader) && llvm::any_of(getRowInputs(leader), isKept) &&
         areFarApart(kernel, later);
}

LogicalResult repeatCheapProducts(func::FuncOp model) {
  FailureOr<RowExtents> extents = RowExtents::infer(model);
  if (failed(extents))
    return failure();
  for (CombineOp product : llvm::to_vector(model.getOps<CombineOp>()))
    if (extents->of(product).count == runtime::Count::Edges && !isDecided(product))
      repeatProduct(product);
  return success();
}

void hoistOuters(func::FuncOp model) {
  auto hoist = [](Operation *kernel) {
    SmallVector<Operation *> makers;
    for (Operation *member : getMembers(kernel))
      for (Value operand : member->getOperands())
        if (Operation *maker = operand.getDefiningOp(); maker && getKernelOp(maker) != kernel)
          makers.push_back(maker);
    if (!makers.empty())
      kernel->moveAfter(*llvm::max_element(makers, kIsBefore));
  };
  for (Operation *kernel : llvm::to_vector(llvm::make_pointer_range(model.getOps()))) {
    auto outer = dyn_cast<OuterOp>(getMembers(kernel).front());
    if (!outer)
      continue;
    // A right factor that was computed again only for this goes with it.
    Operation *left = outer.getLeft().getDefiningOp(), *right = outer.getRight().getDefiningOp();
    if (left && isa_and_present<MapOp, EdgeMapOp>(right) && right->hasOneUse() &&
        kIsBefore(left, right) && llvm::all_of(right->getOperands(), [&](Value operand) {
          return !operand.getDefiningOp() || kIsBefore(operand.getDefiningOp(), left);
        }))
      right->moveAfter(left);
    hoist(kernel);
  }
}

} // namespace gnn
