#include "lib/Conversion/Host/ProgramBuilder.h"

#include "dialects/GNN/Formula.h"
#include "dialects/GNN/Fusion.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

static host::Extent toHost(const runtime::Extent &extent) {
  return *host::symbolizeExtent(runtime::nameOf(extent.count));
}

ProgramBuilder::ProgramBuilder(func::FuncOp model, const RowExtents &extents, StringRef fingerprint)
    : extents(extents), builder(model.getLoc(), model.getContext()) {
  builder.setInsertionPointToEnd(model->getBlock());
  program = host::ProgramOp::create(builder, model.getName(), fingerprint);
  for (Operation &op : *model->getBlock())
    if (auto name = op.getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName()))
      symbols.insert(name.getValue());
  Block *steps = builder.createBlock(&program.getSteps());
  auto addBuffer = [&](Value tensor) {
    return steps->addArgument(kernel::PointerType::get(getElementTypeOrSelf(tensor)),
                              tensor.getLoc());
  };
  for (Value argument : model.getArguments())
    if (isa<TensorType>(argument.getType()))
      buffers[argument] = addBuffer(argument);
  for (Value result : model.getBody().front().back().getOperands()) {
    results.push_back(addBuffer(result));
    buffers.try_emplace(lookThroughFusion(result), results.back());
  }
}

template <typename Op, typename... Arguments>
Value ProgramBuilder::createOnce(Arguments... arguments) {
  Op created = Op::create(builder, arguments...);
  for (Operation *earlier : distinctOps)
    if (OperationEquivalence::isEquivalentTo(earlier, created,
                                             OperationEquivalence::exactValueMatch, nullptr,
                                             OperationEquivalence::IgnoreLocations)) {
      created.erase();
      return earlier->getResult(0);
    }
  distinctOps.push_back(created);
  return created;
}

std::string ProgramBuilder::nameKernel(StringRef name) {
  int &copy = copies.try_emplace(name, 1).first->second;
  std::string unique = name.str();
  while (!symbols.insert(unique).second)
    unique = (name + "_" + Twine(++copy)).str();
  return unique;
}

bool ProgramBuilder::isKept(Value tensor) const {
  Value buffer = buffers.lookup(tensor);
  auto allocation = buffer ? buffer.getDefiningOp<host::AllocOp>() : nullptr;
  return allocation && allocation.getKept();
}

bool ProgramBuilder::dependsOnlyOnGraph(Value tensor) const {
  Operation *op = tensor.getDefiningOp();
  bool isEdgeWeight = isa_and_present<EdgeMapOp>(op) && widthOf(tensor) == 1;
  if (!isa_and_present<MapOp>(op) && !isEdgeWeight)
    return isa_and_present<DegreeOp>(op);
  // A kernel that several ops share may have other work.
  return getKernelOp(op) == op &&
         llvm::all_of(getFormulaInputs(op), [&](Value input) { return isKept(input); });
}

Value ProgramBuilder::bufferOf(Value tensor) {
  tensor = lookThroughFusion(tensor);
  if (Value buffer = buffers.lookup(tensor))
    return buffer;
  Value buffer = allocate(rowsOf(tensor), widthOf(tensor), getElementTypeOrSelf(tensor)).data;
  if (dependsOnlyOnGraph(tensor))
    buffer.getDefiningOp<host::AllocOp>().setKept(true);
  else
    owners.insert(tensor);
  return buffers[tensor] = buffer;
}

/// Whether a kernel after this one may read it. A chain may read a `gnn.concat`'s pieces in place.
static bool isReadAfter(Value tensor, Operation *kernel) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (Value output = findFusionResult(use))
      return isReadAfter(output, kernel);
    return isa<ConcatOp>(user) || kernel->isBeforeInBlock(getKernelOp(user));
  });
}

bool ProgramBuilder::handOverBuffer(Value input, Value result) {
  input = lookThroughFusion(input);
  if (!owners.contains(input) || buffers.contains(result) || input.getType() != result.getType() ||
      !hasRows(input) || rowsOf(input) != rowsOf(result) ||
      isReadAfter(input, getKernelOp(result.getDefiningOp())))
    return false;
  owners.erase(input);
  owners.insert(result);
  Value buffer = buffers.lookup(input);
  buffers[result] = buffer;
  return true;
}

Value ProgramBuilder::rowsOf(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (type.hasStaticShape())
    return constant(type.getRank() == 1 ? 1 : type.getDimSize(0));
  return sizeOf(extents.of(tensor));
}

Value ProgramBuilder::destinationsOf(Value graph) {
  return sizeOf(getExtent(graph, Endpoint::Destination));
}

StringAttr ProgramBuilder::nameOf(const runtime::GraphPath &graph) {
  return graph.isFirst() ? nullptr : builder.getStringAttr(graph.text());
}

Value ProgramBuilder::sizeOf(const runtime::Extent &extent) {
  return createOnce<host::ExtentOp>(toHost(extent), nameOf(extent.graph));
}

Value ProgramBuilder::partsOf(const runtime::Extent &extent, int rows, int most) {
  return createOnce<host::PartsOp>(toHost(extent), rows, most, nameOf(extent.graph));
}

Value ProgramBuilder::partsOfEdges(Value graph, int edges, int most) {
  return partsOf(getExtent(graph, Endpoint::Edge), edges, most);
}

Value ProgramBuilder::partsOf(Value tensor, int rows, int most) {
  return partsOf(extents.of(tensor), rows, most);
}

Value ProgramBuilder::constant(int64_t size) {
  return createOnce<host::ConstantOp>(static_cast<uint32_t>(size));
}

Buffer ProgramBuilder::allocate(Value rows, int64_t width, Type element) {
  auto type = kernel::PointerType::get(element ? element : builder.getF32Type());
  return {host::AllocOp::create(builder, type, rows, width), width};
}

Value ProgramBuilder::plan(Value graph, StringRef kind, PlanParameters parameters) {
  NamedAttrList entries;
  for (auto [name, value] : parameters)
    if (value != 0)
      entries.set(name, builder.getI64IntegerAttr(value));
  if (isReversed(graph))
    entries.set("reversed", builder.getI64IntegerAttr(1));
  if (getSelfLoops(graph))
    entries.set("self_loops", builder.getI64IntegerAttr(1));
  return createOnce<host::PlanOp>(kind, entries.getDictionary(builder.getContext()),
                                  nameOf(getPath(graph)));
}

Value ProgramBuilder::array(Value plan, StringRef name) {
  return createOnce<host::ArrayOp>(kernel::PointerType::get(builder.getI32Type()), plan, name);
}

Value ProgramBuilder::count(Value plan, StringRef name) {
  return createOnce<host::CountOp>(plan, name);
}

} // namespace gnn
