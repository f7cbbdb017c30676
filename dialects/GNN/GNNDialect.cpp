#include "dialects/GNN/GNNOps.h"

#include "dialects/GNN/GpuSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/GNN/GNNDialect.cpp.inc"
#include "dialects/GNN/GNNEnums.cpp.inc"
#include "dialects/GNN/GNNInterfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/GNN/GNNTypes.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/GNN/GNNAttrs.cpp.inc"

namespace gnn {

/// The generated ops read `operandSegmentSizes` with this. A stored model in generic form lists no
/// sizes for the optional operands that were appended to an op later, so those are absent.
template <size_t Count>
static LogicalResult convertFromAttribute(std::array<int32_t, Count> &sizes, Attribute attribute,
                                          function_ref<InFlightDiagnostic()> emitError) {
  auto given = dyn_cast<DenseI32ArrayAttr>(attribute);
  size_t count = given ? std::min<size_t>(given.size(), Count) : Count;
  sizes.fill(0);
  return mlir::convertFromAttribute(MutableArrayRef(sizes.data(), count), attribute, emitError);
}

} // namespace gnn

#define GET_OP_CLASSES
#include "dialects/GNN/GNNOps.cpp.inc"

namespace gnn {

void GNNDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/GNN/GNNTypes.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/GNN/GNNAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/GNN/GNNOps.cpp.inc"
      >();
}

static LogicalResult verifyName(Operation *op, NamedAttribute attribute) {
  if (attribute.getName() != GNNDialect::kNameAttr)
    return op->emitError("unknown attribute ") << attribute.getName();
  auto name = dyn_cast<StringAttr>(attribute.getValue());
  if (!name || name.empty())
    return op->emitError("gnn.name must be a string that isn't empty");
  return success();
}

LogicalResult GNNDialect::verifyRegionArgAttribute(Operation *op, unsigned /*region*/,
                                                   unsigned argument, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  auto function = dyn_cast<FunctionOpInterface>(op);
  bool isGraph = function && isa<GraphType>(function.getArgumentTypes()[argument]);
  if (name == kRowsAttr || name == kSourcesAttr || name == kDestinationsAttr) {
    if (!isa<StringAttr>(attribute.getValue()) || isGraph == (name == kRowsAttr))
      return op->emitError(name) << " must be a string on a "
                                 << (name == kRowsAttr ? "tensor" : "graph") << " argument";
    return success();
  }
  if (name != kProfileAttr)
    return verifyName(op, attribute);
  if (!isGraph || !isa<ProfileAttr>(attribute.getValue()))
    return op->emitError("gnn.profile must be a #gnn.profile on a graph argument");
  return success();
}

LogicalResult GNNDialect::verifyRegionResultAttribute(Operation *op, unsigned /*region*/,
                                                      unsigned /*result*/,
                                                      NamedAttribute attribute) {
  return verifyName(op, attribute);
}

static LogicalResult verifyTechniques(Operation *op, Attribute attribute) {
  auto techniques = dyn_cast<DictionaryAttr>(attribute);
  if (!techniques)
    return emitError(op->getLoc(), "gnn.techniques must be a dictionary");
  for (NamedAttribute technique : techniques) {
    if (!symbolizeTechnique(technique.getName()))
      return emitError(op->getLoc(), "unknown technique ")
             << technique.getName() << "; there are " << listTechniques();
    if (!isa<BoolAttr>(technique.getValue()))
      return emitError(op->getLoc(), "technique ")
             << technique.getName() << " must be true or false";
  }
  return success();
}

LogicalResult GNNDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  if (attribute.getName() == kTechniquesAttr)
    return verifyTechniques(op, attribute.getValue());
  if (attribute.getName() == GpuSizes::kAttr)
    return GpuSizes::verify(attribute.getValue(), op->getLoc());
  if (attribute.getName() != kArchAttr)
    return op->emitError("unknown attribute ") << attribute.getName();
  auto arch = dyn_cast<StringAttr>(attribute.getValue());
  if (!arch)
    return op->emitError("gnn.arch must be a string");
  return verifyArch(arch, op->getLoc());
}

LogicalResult verifyArch(StringRef arch, Location location) {
  StringRef digits = arch;
  unsigned capability = 0;
  if (arch == "sm_90a" || (digits.consume_front("sm_") && !digits.starts_with("0") &&
                           !digits.getAsInteger(10, capability) && capability >= 75))
    return success();
  return emitError(location, "unknown architecture '")
         << arch << "': use sm_90a, or a plain sm_NN from sm_75 on";
}

StringRef getArch(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto arch = op->getAttrOfType<StringAttr>(GNNDialect::kArchAttr))
      return arch.getValue();
  return "sm_80";
}

bool hasTensorCores(Operation *op) {
  unsigned capability = 0;
  StringRef digits = getArch(op).drop_front(StringRef("sm_").size());
  return digits.consumeInteger(10, capability) || capability >= 80;
}

std::optional<bool> getForced(Operation *op, Technique technique) {
  for (; op; op = op->getParentOp())
    if (auto techniques = op->getAttrOfType<DictionaryAttr>(GNNDialect::kTechniquesAttr))
      if (auto forced = techniques.getAs<BoolAttr>(stringifyTechnique(technique)))
        return forced.getValue();
  return std::nullopt;
}

std::string listTechniques() {
  SmallVector<StringRef> names;
  for (unsigned known : llvm::seq(getMaxEnumValForTechnique() + 1))
    names.push_back(stringifyTechnique(static_cast<Technique>(known)));
  return llvm::join(names, ", ");
}

bool hasDynamicRows(RankedTensorType type) {
  return type.getRank() > 0 && type.isDynamicDim(0) &&
         llvm::all_of(type.getShape().drop_front(), [](int64_t size) { return size > 0; });
}

bool hasRows(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && hasDynamicRows(type);
}

bool isParameter(RankedTensorType type) {
  return llvm::all_of(type.getShape(), [](int64_t size) { return size > 0; });
}

LogicalResult verifyNoZeroDimension(Type type, const Twine &name,
                                    function_ref<InFlightDiagnostic()> emitError) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !llvm::is_contained(tensor.getShape(), 0))
    return success();
  return emitError() << name << " is " << type
                     << ", which has no elements; every static dimension must be at least 1";
}

LogicalResult verifyNoZeroDimensions(Operation *op) {
  auto verifyEach = [&](StringRef kind, TypeRange types) {
    for (auto [index, type] : llvm::enumerate(types))
      if (failed(verifyNoZeroDimension(type, kind + " #" + Twine(index),
                                       [&] { return op->emitOpError(); })))
        return false;
    return true;
  };
  return success(verifyEach("operand", op->getOperandTypes()) &&
                 verifyEach("result", op->getResultTypes()));
}

int64_t widthOf(Value tensor) {
  int64_t last = cast<RankedTensorType>(tensor.getType()).getShape().back();
  return ShapedType::isDynamic(last) ? 1 : last;
}

} // namespace gnn
