#include "lib/Transforms/FuseChains.h"

#include "dialects/GNN/Formula.h"
#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Epilogues.h"
#include "lib/Transforms/Fuse.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <list>
#include <map>

using namespace mlir;

namespace gnn {
namespace {

using Steps = SmallVector<Operation *>;

/// Whether `op`, or a member of it, reads a result of an op that `matches`.
bool readsFrom(Operation *op, function_ref<bool(Operation *)> matches) {
  return llvm::any_of(getMembers(op), [&](Operation *member) {
    return llvm::any_of(member->getOperands(), [&](Value operand) {
      return operand.getDefiningOp() && matches(getKernelOp(operand.getDefiningOp()));
    });
  });
}

/// Whether `op` is a sum of rows that the kernel of a weight's gradient would make for nothing.
bool isSummedByOuter(Operation *op) {
  return isa<SumRowsOp>(op) && llvm::any_of(op->getOperand(0).getUsers(), [&](Operation *user) {
           return isa<OuterOp>(user) && getFusingObstacle(user, op).empty() &&
                  !getStepObstacle(user).empty();
         });
}

/// Grows chains from their ends, so that an op joins those that read it and its result needn't be
/// stored. It changes no IR.
class ChainFinder {
public:
  ChainFinder(func::FuncOp model, const RowExtents &extents, ChainRows rows) {
    for (Operation &op : model.getOps()) {
      groupOf[&op] = groups.insert(groups.end(), {&op});
      // `growChain` adds those, once it is known how the rest is cut.
      if (isa<OuterOp>(op) || isSummedByOuter(&op) || !getStepObstacle(&op).empty())
        continue;
      bool isOnEdges = extents.of(getOwnRows(&op)).count == runtime::Count::Edges;
      // A scale for each node may depend on the graph alone, and is then computed only once.
      bool isScale = !isOnEdges && isa<MapOp>(op) && FormulaShape(&op).width == 1;
      if (isOnEdges == (rows == ChainRows::Edges) && !isScale)
        candidates.insert(&op);
    }
    // The widest rows are kept in a chain first, so that those between two chains are narrow.
    std::multimap<int64_t, std::pair<Operation *, Operation *>, std::greater<>> links;
    // The earliest product so far of each tensor.
    DenseMap<Value, Operation *> products;
    for (Operation *op : llvm::reverse(candidates)) {
      for (Operation *user : findFollowers(op))
        links.insert({widthOf(op->getResult(0)), {op, user}});
      if (auto product = dyn_cast<ProductOp>(op))
        if (Operation *sibling = std::exchange(products[product.getFeatures()], op))
          links.insert({widthOf(product.getFeatures()), {op, sibling}});
    }
    for (auto [earlier, later] : llvm::make_second_range(links))
      merge(groupOf[earlier], groupOf[later]);
  }

  SmallVector<Steps> getChains() const {
    return llvm::filter_to_vector(groups, [&](const Steps &steps) {
      return candidates.contains(steps.front()) && llvm::any_of(steps, llvm::IsaPred<ProductOp>);
    });
  }

private:
  using Group = std::list<Steps>::iterator;

  /// The users that could have its result in registers, in order.
  Steps findFollowers(Operation *op) const {
    auto followers = llvm::filter_to_vector(op->getUsers(), [&](Operation *user) {
      // One weight for each edge is cheap to store, and leaves an aggregation free to use tiles.
      return candidates.contains(user) &&
             (!isa<AggregateOp>(user) || widthOf(op->getResult(0)) > 1);
    });
    llvm::sort(followers, std::mem_fn(&Operation::isBeforeInBlock));
    return followers;
  }

  /// Joins two groups, unless `later` isn't that, or some other group must run between them.
  void merge(Group earlier, Group later) {
    // These bound a kernel's code, and the time that this search takes.
    constexpr int kMostProducts = 8, kMostSteps = 48, kMostBetween = 400;
    Steps joined = llvm::to_vector(llvm::concat<Operation *>(*earlier, *later));
    if (earlier == later || joined.size() > kMostSteps ||
        llvm::count_if(joined, llvm::IsaPred<ProductOp>) > kMostProducts ||
        !getChainObstacle(joined).empty())
      return;
    SmallVector<Group> waiting;
    DenseSet<Steps *> blocked;
    auto waitsFor = [&](Group group, Steps *also) {
      return llvm::any_of(*group, [&](Operation *op) {
        return readsFrom(op, [&](Operation *maker) {
          return &*groupOf[maker] == also || blocked.contains(&*groupOf[maker]);
        });
      });
    };
    int between = 0;
    for (auto group = std::next(earlier); group != later; ++group) {
      if (group == groups.end() || ++between > kMostBetween)
        return;
      if (waitsFor(group, &*earlier)) {
        waiting.push_back(group);
        blocked.insert(&*group);
      }
    }
    if (waitsFor(later, nullptr))
      return;
    auto after = std::next(later);
    for (Group group : waiting)
      groups.splice(after, groups, group);
    for (Operation *op : *earlier)
      groupOf[op] = later;
    llvm::sort(joined, std::mem_fn(&Operation::isBeforeInBlock));
    *later = joined;
    groups.erase(earlier);
  }

  /// All of the model's ops, in an order in which the groups could run.
  std::list<Steps> groups;
  DenseMap<Operation *, Group> groupOf;
  llvm::SetVector<Operation *> candidates;
};

/// Makes the steps adjacent. Ops between them that need one of them go after.
void bringTogether(Steps &steps) {
  llvm::sort(steps, std::mem_fn(&Operation::isBeforeInBlock));
  llvm::SetVector<Operation *> later(llvm::from_range, steps);
  for (Operation *op = steps.front(); op != steps.back(); op = op->getNextNode())
    if (readsFrom(op, [&](Operation *maker) { return later.contains(maker); }))
      later.insert(op);
  Operation *next = steps.back()->getNextNode();
  for (Operation *op : later)
    op->moveBefore(next);
}

/// Gives the chain its own copy of each op that slices or casts a parameter for it.
void adoptParameters(Operation *user, Operation *first, IRMapping &copies, Steps &members) {
  for (OpOperand &operand : user->getOpOperands()) {
    Operation *maker = operand.get().getDefiningOp();
    if (!rearrangesParameters(maker))
      continue;
    if (!copies.contains(operand.get())) {
      Operation *copy = maker->clone();
      adoptParameters(copy, first, copies, members);
      members.push_back(OpBuilder(first).insert(copy));
      copies.map(operand.get(), copy->getResult(0));
    }
    operand.set(copies.lookup(operand.get()));
  }
}

} // namespace

SmallVector<Steps> findChainGroups(func::FuncOp model, const RowExtents &extents, ChainRows rows) {
  return ChainFinder(model, extents, rows).getChains();
}

FusionOp fuseChain(ArrayRef<Operation *> ops, ChainAttr schedule) {
  Steps steps = findSteps(ops), members;
  IRMapping copies;
  for (Operation *step : steps)
    adoptParameters(step, steps.front(), copies, members);
  members.append(steps);
  return createFusion(members, schedule);
}

LogicalResult fuseChains(func::FuncOp model, ChainRows rows) {
  FailureOr<RowExtents> extents = RowExtents::infer(model);
  if (failed(extents))
    return failure();
  SmallVector<std::pair<Chain, std::optional<int64_t>>> chosen;
  for (const Steps &steps : findChainGroups(model, *extents, rows)) {
    std::optional<int64_t> count = countRows(model, extents->of(getOwnRows(steps.front())));
    for (const Chain &chain : chooseChains(steps, rows, count))
      chosen.emplace_back(chain, count);
  }
  if (chosen.empty())
    return success();
  SmallVector<FusionOp> fusions;
  for (auto &[steps, schedule] : llvm::make_first_range(chosen)) {
    bringTogether(steps);
    fusions.push_back(fuseChain(steps, schedule));
  }
  for (auto [fusion, count] : llvm::zip_equal(fusions, llvm::make_second_range(chosen)))
    growChain(fusion, count);
  eraseUnusedOps(model);
  return success();
}

} // namespace gnn
