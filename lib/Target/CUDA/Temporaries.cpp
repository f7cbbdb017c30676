#include "lib/Target/CUDA/Temporaries.h"

#include "lib/Target/CUDA/Memory.h"
#include "lib/Target/CUDA/Names.h"
#include "lib/Target/CUDA/Subset.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn::cuda {
namespace {

class TemporaryFinder {
public:
  /// Every user of the op must have been visited.
  void visit(Operation *op) {
    if (!isInlined(op) || isa<arith::ConstantOp>(op) || op->use_empty())
      return;
    Value value = op->getResult(0);
    if (needsName(value))
      temporaries.insert(value);
    else if (!isCall(op))
      placements[op] = placementOf(spelledUse(value));
  }

  SmallVector<Value> takeTemporaries() { return temporaries.takeVector(); }

private:
  /// Where an expression is evaluated: within `depth` other ops, by an operand of a statement.
  struct Placement {
    OpOperand *use;
    int depth;
  };

  /// A longer chain of ops is hard to read as one expression.
  static constexpr int maxDepth = 10;

  static bool isCall(Operation *op) {
    return op->hasTrait<kernel::Primitive>() && !isMemoryEffectFree(op);
  }

  Placement placementOf(OpOperand &use) const {
    auto outer = placements.find(use.getOwner());
    if (outer != placements.end())
      return {outer->second.use, outer->second.depth + 1};
    return {&use, isa<kernel::LetOp>(use.getOwner()) ? -1 : 0};
  }

  /// Whether the op is the read that `p[i] += x` leaves unwritten.
  bool isImpliedRead(Operation *op) const {
    auto load = dyn_cast<kernel::LoadOp>(op);
    if (!load || !load->hasOneUse() || !placements.contains(op))
      return false;
    Operation *update = *load->user_begin();
    if (!placements.contains(update) || update->getOperand(0) != load)
      return false;
    auto store = dyn_cast<kernel::StoreOp>(*update->user_begin());
    return store && isSameElement(load, store);
  }

  OpOperand &spelledUse(Value value) const {
    return *llvm::find_if(value.getUses(),
                          [&](OpOperand &use) { return !isImpliedRead(use.getOwner()); });
  }

  bool needsName(Value value) const {
    Operation *op = value.getDefiningOp();
    auto load = dyn_cast<kernel::LoadOp>(op);
    if (load && isVariable(load.getPointer()))
      return !llvm::all_of(value.getUses(), [&](OpOperand &use) {
        return readsTheSameAt(load, *placementOf(use).use);
      });

    int spellings = 0;
    for (Operation *user : value.getUsers())
      if (!isImpliedRead(user))
        spellings += repeatsOperands(user) ? 2 : 1;
    if (spellings > 1)
      return true;

    if (isCall(op))
      return !isa_and_present<kernel::LetOp>(op->getNextNode()) ||
             op->getNextNode()->getOperand(0) != value;

    auto [use, depth] = placementOf(spelledUse(value));
    if (load)
      return use->getOwner()->getBlock() != op->getBlock() || isEvaluatedRepeatedly(*use) ||
             !readsTheSameAt(load, *use) || depth > maxDepth;
    return depth > maxDepth;
  }

  DenseMap<Operation *, Placement> placements; // Of the ops that stay inside their users.
  SetVector<Value, SmallVector<Value>> temporaries;
};

} // namespace

static std::string suggestName(Value value) {
  auto allocationName = [](Value pointer) {
    Value allocation = allocationOf(pointer);
    return allocation ? nameOf(allocation).str() : "array";
  };
  if (isa<kernel::PointerType>(value.getType()))
    return allocationName(value) + "_at";

  Operation *op = value.getDefiningOp();
  if (auto load = dyn_cast<kernel::LoadOp>(op))
    return isVariable(load.getPointer()) ? "old_" + allocationName(load.getPointer())
                                         : allocationName(load.getPointer()) + "_value";
  if (op->hasTrait<kernel::Primitive>())
    return op->getName().stripDialect().str();
  if (value.getType().isInteger(1))
    return "condition";
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::ExtFOp>(op))
    if (StringRef narrow = nameOf(op->getOperand(0)); !narrow.empty())
      return "wide_" + narrow.str();
  auto isIndex = [](OpOperand &use) {
    return isa<kernel::LoadOp, kernel::StoreOp, kernel::OffsetOp>(use.getOwner()) &&
           use.getOperandNumber() + 1 == use.getOwner()->getNumOperands();
  };
  if (llvm::any_of(value.getUses(), isIndex))
    return "index";
  return llvm::TypeSwitch<Operation *, const char *>(op)
      .Case<arith::AddIOp, arith::AddFOp>([](auto) { return "sum"; })
      .Case<arith::SubIOp, arith::SubFOp>([](auto) { return "difference"; })
      .Case<arith::MulIOp, arith::MulFOp>([](auto) { return "product"; })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::DivFOp>([](auto) { return "quotient"; })
      .Case<arith::RemSIOp, arith::RemUIOp>([](auto) { return "remainder"; })
      .Default("value");
}

/// Makes the later users of a value that already has a name use that name.
static void reuseName(kernel::LetOp let) {
  Operation *op = let.getValue().getDefiningOp();
  if (!op || !isInlined(op) || isa<arith::ConstantOp>(op))
    return;
  let.getValue().replaceUsesWithIf(let, [&](OpOperand &use) {
    Operation *user = let->getBlock()->findAncestorOpInBlock(*use.getOwner());
    return user && let->isBeforeInBlock(user);
  });
}

SmallVector<Value> findTemporaries(kernel::FuncOp kernel) {
  TemporaryFinder finder;
  kernel->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) { finder.visit(op); });
  return finder.takeTemporaries();
}

void nameTemporaries(kernel::FuncOp kernel) {
  kernel.walk(reuseName);
  OpBuilder builder(kernel.getContext());
  SmallVector<Value> temporaries = findTemporaries(kernel);
  for (Value value : llvm::reverse(temporaries)) {
    // A `let` further on moves up, so that the value doesn't get two names.
    Operation *let = nullptr;
    if (auto user = llvm::find_if(value.getUsers(), llvm::IsaPred<kernel::LetOp>);
        user != value.user_end()) {
      let = *user;
      let->moveAfter(value.getDefiningOp());
    } else {
      builder.setInsertionPointAfterValue(value);
      let = kernel::LetOp::create(builder, value.getLoc(), suggestName(value), value);
    }
    value.replaceAllUsesExcept(let->getResult(0), let);
  }
}

} // namespace gnn::cuda
