#include "dialects/Kernel/KernelOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Kernel/KernelDialect.cpp.inc"
#include "dialects/Kernel/KernelEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/Kernel/KernelTypes.cpp.inc"

namespace gnn::kernel {

void KernelDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/Kernel/KernelTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/Kernel/KernelOps.cpp.inc"
      >();
}

LogicalResult KernelDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  StringAttr name = attribute.getName();
  Attribute value = attribute.getValue();
  if (name == getNameAttrHelper().getName()) {
    if (!isa<StringAttr>(value))
      return op->emitOpError() << "needs a string as " << name << ", but has " << value;
  } else if (name == getUnrollAttrHelper().getName()) {
    auto factor = dyn_cast<IntegerAttr>(value);
    if (!factor || !factor.getValue().isIntN(31) || factor.getValue().isNegative())
      return op->emitOpError() << "needs an integer from 0 to 2^31 - 1 as " << name << ", but has "
                               << value;
  } else {
    return op->emitOpError() << "has the attribute " << name << ", but the dialect defines only "
                             << getNameAttrHelper().getName() << " and "
                             << getUnrollAttrHelper().getName();
  }
  if (!isa<scf::ForOp>(op))
    return op->emitOpError() << "has " << name << ", which applies only to 'scf.for'";
  return success();
}

int64_t elementBytes(PointerType pointer) {
  return llvm::divideCeil(pointer.getElementType().getIntOrFloatBitWidth(), 8);
}

} // namespace gnn::kernel
