#include "dialects/Host/HostOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/Host/HostDialect.cpp.inc"
#include "dialects/Host/HostEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/Host/HostTypes.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/Host/HostAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/Host/HostOps.cpp.inc"

namespace gnn::host {

void HostDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/Host/HostTypes.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/Host/HostAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/Host/HostOps.cpp.inc"
      >();
}

LogicalResult PlanOp::verify() {
  for (NamedAttribute parameter : getParameters()) {
    auto value = dyn_cast<IntegerAttr>(parameter.getValue());
    if (!value || !value.getType().isSignlessInteger(64))
      return emitOpError("parameter ") << parameter.getName() << " must be an i64";
  }
  return success();
}

/// A kernel that reads a plan in another layout than its own would stray out of bounds.
static LogicalResult verifyPlans(LaunchOp launch, kernel::FuncOp kernel) {
  auto expected = kernel->getAttrOfType<DictionaryAttr>(HostDialect::PlansAttrHelper::getNameStr());
  if (!expected)
    return success();
  for (Value argument : launch.getArguments()) {
    auto array = argument.getDefiningOp<ArrayOp>();
    auto plan = array ? array.getPlan().getDefiningOp<PlanOp>() : nullptr;
    Attribute parameters = plan ? expected.get(plan.getKind()) : nullptr;
    if (!parameters || parameters == plan.getParameters())
      continue;
    InFlightDiagnostic error = plan.emitOpError("has parameters ")
                               << plan.getParameters() << ", but " << launch.getKernelAttr()
                               << " was built for " << parameters;
    error.attachNote(launch.getLoc()) << "to change a schedule, edit it in the model";
    return error;
  }
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<kernel::FuncOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError() << getKernelAttr() << " is not a kernel";
  auto parameters = kernel.getBody()->getArgumentTypes();
  if (!llvm::equal(getArguments().getTypes(), parameters))
    return emitOpError("passes (") << getArguments().getTypes() << "), but " << getKernelAttr()
                                   << " takes (" << parameters << ")";
  return verifyPlans(*this, kernel);
}

} // namespace gnn::host
