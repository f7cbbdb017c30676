#include "dialects/Kernel/KernelOps.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "dialects/Kernel/KernelOps.cpp.inc"

namespace gnn::kernel {

static LogicalResult verifyPowerOfTwo(Operation *op, StringRef what, int64_t value, int64_t least,
                                      int64_t most) {
  if (value >= least && value <= most && llvm::isPowerOf2_64(value))
    return success();
  return op->emitOpError() << "needs " << what << " to be a power of two from " << least << " to "
                           << most << ", but it is " << value;
}

template <typename AccessOp>
static LogicalResult verifyAccessSize(AccessOp op, int least = 2) {
  int64_t bytes = op.getCountAttr().getInt() * elementBytes(op.getTo().getType());
  return verifyPowerOfTwo(op, "the number of bytes moved", bytes, least, 16);
}

void LetOp::getAsmResultNames(OpAsmSetValueNameFn setName) { setName(getResult(), getName()); }
void LocalOp::getAsmResultNames(OpAsmSetValueNameFn setName) { setName(getResult(), getName()); }
void SharedOp::getAsmResultNames(OpAsmSetValueNameFn setName) { setName(getResult(), getName()); }

LogicalResult SharedOp::verify() {
  int64_t alignment = getAlignmentAttr().getInt();
  if (failed(verifyPowerOfTwo(*this, "the alignment", alignment, elementBytes(getType()), 1024)))
    return failure();
  IntegerAttr offset = getOffsetAttr();
  if (offset && (offset.getInt() < 0 || offset.getInt() % alignment != 0))
    return emitOpError() << "needs an offset of 0 or more that is a multiple of its alignment, "
                         << alignment << ", but has " << offset.getInt();
  return success();
}

OpFoldResult OffsetOp::fold(FoldAdaptor adaptor) {
  return matchPattern(adaptor.getIndex(), m_Zero()) ? getPointer() : OpFoldResult();
}

LogicalResult ShuffleOp::verify() {
  return verifyPowerOfTwo(*this, "the width", getWidthAttr().getInt(), 1, 32);
}

LogicalResult CopyOp::verify() { return verifyAccessSize(*this); }
LogicalResult FetchOp::verify() { return verifyAccessSize(*this); }
LogicalResult FetchAheadOp::verify() { return verifyAccessSize(*this); }
LogicalResult CopyFewAsyncOp::verify() { return verifyAccessSize(*this, 4); }

LogicalResult ViewAsOp::verify() {
  PointerType view = getResult().getType();
  if (view.getSpace() != llvm::cast<PointerType>(getPointer().getType()).getSpace())
    return emitOpError("can't change its pointer's memory space");
  if (view.getElementType() == getType())
    return success();
  return emitOpError() << "needs a result that points to " << getType() << ", but has "
                       << getResult().getType();
}

/// The widths that the device header has.
static LogicalResult verifyWgmmaWidth(Operation *op, int64_t n) {
  if (llvm::is_contained({8, 16, 24, 32, 40, 64, 72, 128}, n))
    return success();
  return op->emitOpError("needs n to be 8, 16, 24, 32, 40, 64, 72 or 128, but it is ") << n;
}

LogicalResult WgmmaOp::verify() { return verifyWgmmaWidth(*this, getNAttr().getInt()); }
LogicalResult WgmmaDotsOp::verify() { return verifyWgmmaWidth(*this, getNAttr().getInt()); }

} // namespace gnn::kernel
