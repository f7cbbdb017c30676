#include "gnn/Passes.h"
#include "lib/Target/CUDA/CarriedValues.h"
#include "lib/Target/CUDA/Memory.h"
#include "lib/Target/CUDA/Names.h"
#include "lib/Target/CUDA/Subset.h"
#include "lib/Target/CUDA/Temporaries.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace gnn {
#define GEN_PASS_DEF_PREPAREFOREMISSIONPASS
#include "gnn/Passes.h.inc"
} // namespace gnn

namespace gnn::cuda {

/// Whether the store goes to a variable that is never read, or that already holds the value.
static bool isNeedless(kernel::StoreOp store) {
  Value variable = store.getPointer();
  if (!isVariable(variable))
    return false;
  auto load = store.getValue().getDefiningOp<kernel::LoadOp>();
  return llvm::none_of(variable.getUsers(), llvm::IsaPred<kernel::LoadOp>) ||
         (load && load.getPointer() == variable && readsTheSameAt(load, store.getValueMutable()));
}

static bool isDead(Operation *op) {
  if (auto store = dyn_cast<kernel::StoreOp>(op))
    return isNeedless(store);
  return isa<kernel::LetOp>(op) ? op->use_empty() : isOpTriviallyDead(op);
}

static void eraseDeadOps(kernel::FuncOp kernel) {
  for (bool erased = true; erased;) {
    erased = false;
    kernel->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (isDead(op)) {
        op->erase();
        erased = true;
      }
    });
  }
}

static LogicalResult prepare(kernel::FuncOp kernel) {
  eraseDeadOps(kernel);
  if (failed(verifySubset(kernel)))
    return failure();
  lowerCarriedValues(kernel);
  eraseDeadOps(kernel);
  nameTemporaries(kernel);
  for (auto &[value, name] : findValueRenames(kernel))
    setName(value, name);

  FailureOr<SharedLayout> layout = layOutSharedMemory(kernel);
  if (failed(layout))
    return failure();
  for (auto [array, offset] : layout->offsets)
    array.setOffset(offset);
  kernel.setSharedBytes(layout->bytes);
  return success();
}

static LogicalResult renameKernels(ModuleOp module) {
  SymbolTable symbols(module);
  for (auto &[kernel, name] : findKernelRenames(module))
    if (failed(symbols.rename(kernel, name)))
      return kernel.emitOpError()
             << "has a name that CUDA can't use, and unknown ops may refer to it";
  return success();
}

namespace {

struct PrepareForEmissionPass : impl::PrepareForEmissionPassBase<PrepareForEmissionPass> {
  void runOnOperation() override {
    bool prepared = succeeded(renameKernels(getOperation()));
    for (auto kernel : getOperation().getOps<kernel::FuncOp>())
      prepared &= succeeded(prepare(kernel));
    if (!prepared)
      signalPassFailure();
  }
};

} // namespace
} // namespace gnn::cuda
