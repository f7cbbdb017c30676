#include "lib/Target/CUDA/CarriedValues.h"

#include "lib/Target/CUDA/Memory.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace gnn::cuda {
namespace {

class Lowering {
public:
  explicit Lowering(kernel::FuncOp kernel) : builder(kernel.getContext()) {}

  void lower(scf::ForOp loop) {
    Block *body = loop.getBody();
    SmallVector<Value> variables;
    for (auto [initial, argument, result] :
         llvm::zip(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults()))
      variables.push_back(declare(loop, {result, argument}, "carried", initial));
    readOnEntry(body, loop.getRegionIterArgs(), variables);
    writeOnExit(body, 0, variables);
    body->eraseArguments(1, variables.size());
    replace(loop, loop->getOperands().take_front(loop.getNumControlOperands()), variables);
  }

  void lower(scf::IfOp branch) {
    SmallVector<Value> variables;
    for (Value result : branch.getResults()) {
      Value variable = takeOverStore(branch, result, variables);
      variables.push_back(variable ? variable : declare(branch, result, "chosen"));
    }
    writeOnExit(branch.thenBlock(), 0, variables);
    writeOnExit(branch.elseBlock(), 0, variables);
    replace(branch, branch.getCondition(), variables);
  }

  void lower(scf::WhileOp loop) {
    Block *before = loop.getBeforeBody(), *after = loop.getAfterBody();
    SmallVector<Value> forwarded(loop.getConditionOp().getArgs());

    SmallVector<Value> carried;
    for (auto [initial, argument] : llvm::zip(loop.getInits(), before->getArguments())) {
      SmallVector<Value> aliases{argument};
      for (auto [index, value] : llvm::enumerate(forwarded))
        if (value == argument)
          aliases.append({loop.getResult(index), after->getArgument(index)});
      carried.push_back(declare(loop, aliases, "carried", initial));
    }

    // A value that the condition only passes on stays in its variable.
    SmallVector<Value> passed;
    for (auto [value, argument, result] :
         llvm::zip(loop.getConditionOp().getArgs(), after->getArguments(), loop.getResults())) {
      auto source = dyn_cast<BlockArgument>(value);
      passed.push_back(source && source.getOwner() == before
                           ? carried[source.getArgNumber()]
                           : declare(loop, {result, argument}, "passed"));
    }

    readOnEntry(before, before->getArguments(), carried);
    writeOnExit(before, 1, passed);
    readOnEntry(after, after->getArguments(), passed);
    writeOnExit(after, 0, carried);
    before->eraseArguments(0, carried.size());
    after->eraseArguments(0, passed.size());
    replace(loop, {}, passed);
  }

private:
  /// Declares the variable that holds `values`. It takes the place of a `let` that names one.
  Value declare(Operation *op, ValueRange values, StringRef fallbackName, Value initial = {}) {
    StringAttr name;
    for (Value value : values)
      for (Operation *user : llvm::to_vector(value.getUsers()))
        if (auto let = dyn_cast<kernel::LetOp>(user); let && (!name || name == let.getNameAttr())) {
          name = let.getNameAttr();
          dissolved.insert(let);
        }

    builder.setInsertionPoint(op);
    auto type = kernel::PointerType::get(values.front().getType(), kernel::MemorySpace::Local);
    Value variable =
        kernel::LocalOp::create(builder, op->getLoc(), type,
                                name ? name : builder.getStringAttr(fallbackName), {}, UnitAttr());
    if (initial)
      write(initial, variable);
    return variable;
  }

  /// If the result only goes into a variable, the branches can store it there themselves.
  static Value takeOverStore(scf::IfOp branch, Value result, ValueRange taken) {
    auto store = result.hasOneUse() ? dyn_cast<kernel::StoreOp>(*result.user_begin()) : nullptr;
    if (!store || store->getBlock() != branch->getBlock())
      return {};
    Value variable = store.getPointer();
    if (!isVariable(variable) || llvm::is_contained(taken, variable))
      return {};
    for (Operation *op = branch->getNextNode(); op != store; op = op->getNextNode())
      if (op == variable.getDefiningOp() ||
          llvm::any_of(variable.getUsers(), [&](Operation *user) { return op->isAncestor(user); }))
        return {};
    store.erase();
    return variable;
  }

  Value zero(Location location) {
    return arith::ConstantOp::create(builder, location, builder.getI32IntegerAttr(0));
  }

  void write(Value value, Value variable) {
    kernel::StoreOp::create(builder, value.getLoc(), value, variable, zero(value.getLoc()));
  }

  void read(ValueRange values, ValueRange variables) {
    for (auto [value, variable] : llvm::zip_equal(values, variables)) {
      for (Operation *user : llvm::to_vector(value.getUsers()))
        if (dissolved.erase(user))
          user->getResult(0).replaceAllUsesWith(value);
      Location location = value.getLoc();
      value.replaceAllUsesWith(
          kernel::LoadOp::create(builder, location, value.getType(), variable, zero(location)));
    }
  }

  void readOnEntry(Block *block, ValueRange arguments, ValueRange variables) {
    builder.setInsertionPointToStart(block);
    read(arguments, variables);
  }

  /// Stores the terminator's operands from `first` on, and removes them from it.
  void writeOnExit(Block *block, unsigned first, ValueRange variables) {
    Operation *terminator = block->getTerminator();
    builder.setInsertionPoint(terminator);
    for (auto [value, variable] :
         llvm::zip_equal(terminator->getOperands().drop_front(first), variables))
      write(value, variable);
    terminator->eraseOperands(first, variables.size());
  }

  /// Replaces the op by one like it with no results, and its results by loads.
  void replace(Operation *op, ValueRange operands, ValueRange variables) {
    OperationState state(op->getLoc(), op->getName(), operands, {}, op->getAttrs());
    for (Region &region : op->getRegions())
      state.addRegion()->takeBody(region);
    builder.setInsertionPoint(op);
    builder.create(state);
    read(op->getResults(), variables);
    op->erase();
  }

  OpBuilder builder;
  SmallPtrSet<Operation *, 8> dissolved; // The `let`s whose names went to variables.
};

} // namespace

void lowerCarriedValues(kernel::FuncOp kernel) {
  // Outer ops go first, so that a nested `scf.if` finds the store of its result.
  SmallVector<Operation *> carriers;
  kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumRegions() != 0 &&
        (op->getNumResults() != 0 || (isa<scf::WhileOp>(op) && op->getNumOperands() != 0)))
      carriers.push_back(op);
  });
  Lowering lowering(kernel);
  for (Operation *op : carriers)
    if (auto loop = dyn_cast<scf::ForOp>(op))
      lowering.lower(loop);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      lowering.lower(branch);
    else
      lowering.lower(cast<scf::WhileOp>(op));
}

} // namespace gnn::cuda
