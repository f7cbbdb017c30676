// Gives chains more steps, so that rows which only those steps read needn't be stored.
#include "dialects/GNN/Formula.h"
#include "lib/Analysis/Chains/Schedule.h"
#include "lib/Analysis/Chains/Times.h"
#include "lib/Transforms/Fuse.h"
#include "lib/Transforms/FuseChains.h"

using namespace mlir;

namespace gnn {
namespace {

/// The weights' gradients that read a row of the chain, and nothing that comes after it.
SmallVector<Operation *> findOuters(FusionOp chain) {
  auto isReady = [&](Value factor) {
    return !factor.getDefiningOp() || !chain->isBeforeInBlock(factor.getDefiningOp());
  };
  llvm::SetVector<Operation *> outers;
  for (Operation *user : chain->getUsers())
    if (auto outer = dyn_cast<OuterOp>(user);
        outer && !isDecided(outer) && llvm::all_of(outer->getOperands(), isReady))
      outers.insert(outer);
  return outers.takeVector();
}

/// The maps that read only rows which the chain reads too, and that could wait for it.
SmallVector<Operation *> findSiblings(FusionOp chain) {
  llvm::SetVector<Value> read;
  for (Operation *step : getMembers(chain))
    for (auto [tensor, endpoint] : getRowInputs(step))
      if (endpoint == Endpoint::Edge && tensor.getParentBlock() == chain->getBlock())
        read.insert(tensor);
  auto isAtHand = [&](RowInput input) {
    Operation *maker = input.first.getDefiningOp();
    return input.second == Endpoint::Parameter ? !maker || maker->isBeforeInBlock(chain)
                                               : read.contains(input.first);
  };
  auto comesLater = [&](Operation *user) { return chain->isBeforeInBlock(getKernelOp(user)); };
  llvm::SetVector<Operation *> maps;
  for (Value tensor : read)
    for (Operation *user : tensor.getUsers())
      if (isa<MapOp>(user) && !isDecided(user) && user->isBeforeInBlock(chain) &&
          llvm::all_of(getRowInputs(user), isAtHand) && llvm::all_of(user->getUsers(), comesLater))
        maps.insert(user);
  return maps.takeVector();
}

/// The edge map of nodes' rows that another chain stores as `tensor`, for this one alone.
EdgeMapOp findMapOfNodes(Value tensor, FusionOp chain) {
  auto map = lookThroughFusion(tensor).getDefiningOp<EdgeMapOp>();
  auto isOwnStep = [&](Operation *user) {
    // A formula that rounds must read the same bits as its twin in another kernel.
    return getKernelOp(user) == chain && !rounds(user);
  };
  bool isCheap = map && getChainSchedule(map) && getKernelOp(map) != chain &&
                 !map.hasInput(Endpoint::Edge) && !FormulaShape(map).joinsFeatures;
  return isCheap && llvm::all_of(tensor.getUsers(), isOwnStep) ? map : nullptr;
}

/// A chain whose fusion is dissolved while steps are tried in it.
class OpenChain {
public:
  OpenChain(FusionOp chain, std::optional<int64_t> rows)
      : members(getMembers(chain)), schedule(chain.getScheduleAttr()), rows(rows) {
    dissolveFusion(chain);
  }
  FusionOp close() { return fuseChain(members, schedule); }

  void tryLast(Operation *op) {
    SmallVector<Operation *> grown = members;
    grown.push_back(op);
    double time = estimate(members) + estimateApart(op, Target::of(op));
    if (accept(grown, time))
      op->moveAfter(grown.end()[-2]);
  }

  /// `stored` is the result of `map`, outside its own chain.
  void tryCopy(EdgeMapOp map, Value stored) {
    double time = estimate(members) + estimateApart(map.getOperation(), Target::of(map));
    Operation *first = *llvm::find_if_not(members, rearrangesParameters);
    Operation *copy = OpBuilder(first).clone(*map);
    stored.replaceAllUsesWith(copy->getResult(0));
    SmallVector<Operation *> grown = members;
    grown.insert(llvm::find(grown, first), copy);
    if (accept(grown, time))
      return;
    copy->getResult(0).replaceAllUsesWith(stored);
    copy->erase();
  }

private:
  double estimate(ArrayRef<Operation *> ops) const {
    return estimateChain(ChainPlan(findSteps(ops), schedule), Target::of(ops.front()), rows);
  }
  bool accept(ArrayRef<Operation *> grown, double timeApart) {
    ChainAttr found = scheduleIfQuicker(findSteps(grown), timeApart, rows);
    if (found) {
      members.assign(grown.begin(), grown.end());
      schedule = found;
    }
    return found != nullptr;
  }

  SmallVector<Operation *> members;
  ChainAttr schedule;
  std::optional<int64_t> rows;
};

} // namespace

void growChain(FusionOp chain, std::optional<int64_t> rows) {
  SmallVector<Operation *> others = findSiblings(chain);
  others.append(findOuters(chain));
  llvm::sort(others, std::mem_fn(&Operation::isBeforeInBlock));
  OpenChain withOthers(chain, rows);
  for (Operation *op : others)
    withOthers.tryLast(op);
  chain = withOthers.close();

  llvm::MapVector<Value, EdgeMapOp> maps;
  for (Operation *step : getMembers(chain))
    for (Value operand : step->getOperands())
      if (EdgeMapOp map = findMapOfNodes(operand, chain))
        maps[operand] = map;
  OpenChain withMaps(chain, rows);
  for (auto [stored, map] : maps)
    withMaps.tryCopy(map, stored);
  withMaps.close();
}

} // namespace gnn
