#include "lib/Target/CUDA/Memory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gnn::cuda {

Value allocationOf(Value pointer) {
  Operation *op = pointer.getDefiningOp();
  if (!op || isa<kernel::LocalOp, kernel::SharedOp>(op))
    return pointer;
  return isa<kernel::OffsetOp, kernel::LetOp>(op) ? allocationOf(op->getOperand(0)) : Value();
}

bool isVariable(Value pointer) {
  auto local = pointer.getDefiningOp<kernel::LocalOp>();
  return local && !local.getSize() && llvm::all_of(pointer.getUsers(), [](Operation *user) {
           return isa<kernel::LoadOp, kernel::StoreOp>(user) &&
                  matchPattern(user->getOperands().back(), m_Zero());
         });
}

/// Whether the op itself, apart from its regions, may write through a pointer that `matches`.
static bool mayWrite(Operation *op, function_ref<bool(Value)> matches) {
  if (isa<kernel::LetOp, kernel::CommentOp>(op) ||
      op->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
    return false;
  auto interface = dyn_cast<MemoryEffectOpInterface>(op);
  if (!interface)
    return true;
  SmallVector<MemoryEffects::EffectInstance> effects;
  interface.getEffects(effects);
  return llvm::any_of(effects, [&](const MemoryEffects::EffectInstance &effect) {
    return isa<MemoryEffects::Write>(effect.getEffect()) &&
           !isa<kernel::Cache>(effect.getResource()) &&
           (!effect.getValue() || matches(effect.getValue()));
  });
}

bool isWrittenThrough(Value pointer) {
  return llvm::any_of(pointer.getUsers(), [&](Operation *user) {
    return mayWrite(user, [&](Value written) { return written == pointer; }) ||
           llvm::any_of(user->getResults(), [](Value derived) {
             return isa<kernel::PointerType>(derived.getType()) && isWrittenThrough(derived);
           });
  });
}

/// Only a thread's own memory is told apart, so other accesses keep the order that the IR gives.
static bool mayOverlap(Value a, Value b) {
  auto isLocal = [](Value pointer) {
    return cast<kernel::PointerType>(pointer.getType()).getSpace() == kernel::MemorySpace::Local;
  };
  if (!isLocal(a) || !isLocal(b))
    return isLocal(a) == isLocal(b);
  Value first = allocationOf(a), second = allocationOf(b);
  return !first || !second || first == second;
}

bool isEvaluatedRepeatedly(OpOperand &use) {
  auto loop = dyn_cast<scf::ForOp>(use.getOwner());
  return loop && &use != &loop.getLowerBoundMutable();
}

bool readsTheSameAt(kernel::LoadOp load, OpOperand &use) {
  Value pointer = load.getPointer();
  bool variable = isVariable(pointer);
  auto changes = [&](Operation *op) {
    if (variable)
      return llvm::any_of(pointer.getUsers(), [&](Operation *user) {
        return isa<kernel::StoreOp>(user) && op->isAncestor(user);
      });
    auto overlaps = [&](Value written) { return mayOverlap(written, pointer); };
    return op
        ->walk([&](Operation *nested) { return WalkResult(failure(mayWrite(nested, overlaps))); })
        .wasInterrupted();
  };

  Operation *op = use.getOwner();
  if (isEvaluatedRepeatedly(use) && changes(op))
    return false;
  while (op->getPrevNode() != load) {
    if (Operation *previous = op->getPrevNode()) {
      op = previous;
      if (changes(op))
        return false;
    } else {
      op = op->getParentOp();
      if (isa<LoopLikeOpInterface>(op) && changes(op))
        return false;
    }
  }
  return true;
}

bool isSameElement(kernel::LoadOp load, kernel::StoreOp store) {
  APInt loaded, stored;
  return load.getPointer() == store.getPointer() &&
         (load.getIndex() == store.getIndex() ||
          (matchPattern(load.getIndex(), m_ConstantInt(&loaded)) &&
           matchPattern(store.getIndex(), m_ConstantInt(&stored)) &&
           loaded.getSExtValue() == stored.getSExtValue()));
}

FailureOr<SharedLayout> layOutSharedMemory(kernel::FuncOp kernel) {
  // The strictest alignment goes first, which leaves the least padding in the usual cases.
  auto arrays = llvm::to_vector(kernel.getOps<kernel::SharedOp>());
  llvm::sort(arrays, [](kernel::SharedOp a, kernel::SharedOp b) {
    return a.getAlignment() != b.getAlignment() ? a.getAlignment() > b.getAlignment()
                                                : a->isBeforeInBlock(b);
  });
  SharedLayout layout;
  for (kernel::SharedOp array : arrays) {
    uint64_t offset = llvm::alignTo(layout.bytes, array.getAlignment());
    uint64_t end = offset + array.getSize() * kernel::elementBytes(array.getType());
    if (!llvm::isUInt<31>(end))
      return array.emitOpError() << "ends at byte " << end
                                 << " of shared memory, but offsets stop at 2^31 - 1";
    layout.offsets.emplace_back(array, static_cast<uint32_t>(offset));
    layout.bytes = static_cast<uint32_t>(end);
  }
  return layout;
}

} // namespace gnn::cuda
