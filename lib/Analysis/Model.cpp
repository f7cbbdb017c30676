#include "lib/Analysis/Model.h"

#include "gnn/Compiler.h"
#include "lib/Analysis/Upgrade.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace gnn {

static bool isModelTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && (tensor.getRank() == 1 || tensor.getRank() == 2) &&
         isa<Float16Type, BFloat16Type, Float32Type>(tensor.getElementType()) &&
         (hasDynamicRows(tensor) || isParameter(tensor));
}

static LogicalResult verifyModel(func::FuncOp model) {
  if (!model.getBody().hasOneBlock())
    return model.emitError("a model needs a body of one block");
  if (getGraphArguments(model).empty())
    return model.emitError("a model takes at least one !gnn.graph");
  for (BlockArgument argument : model.getArguments()) {
    auto report = [&] { return emitError(argument.getLoc()); };
    if (failed(verifyNoZeroDimension(argument.getType(), "this argument", report)))
      return failure();
    if (!isa<GraphType>(argument.getType()) && !isModelTensor(argument.getType()))
      return report() << "a model's argument must be a vector or matrix of f16, bf16 or f32, "
                         "static except for its rows, but this is "
                      << argument.getType();
  }
  if (model.getNumResults() == 0)
    return model.emitError("a model needs a result");
  for (Type type : model.getResultTypes())
    if (!isModelTensor(type))
      return model.emitError("a model's result must be a tensor, but one is ") << type;
  for (Operation &op : model.getBody().front().without_terminator())
    if (!isa_and_present<GNNDialect>(op.getDialect()))
      return op.emitOpError("can't be in a model; elementwise arithmetic belongs in a gnn.map");
  return success();
}

FailureOr<func::FuncOp> findModel(ModuleOp module) {
  auto models = llvm::to_vector(module.getOps<func::FuncOp>());
  if (models.size() != 1)
    return emitError(module.getLoc(), "expected one model (a func.func), but found ")
           << models.size();
  if (failed(upgradeSyntax(module)) || failed(verifyModel(models.front())))
    return failure();
  return models.front();
}

SmallVector<BlockArgument> getGraphArguments(func::FuncOp model) {
  return llvm::filter_to_vector(model.getArguments(),
                                [](Value argument) { return isa<GraphType>(argument.getType()); });
}

runtime::GraphPath getPath(Value graph) {
  using enum runtime::Derivation::Kind;
  Value base = getBaseGraph(graph);
  if (auto argument = dyn_cast<BlockArgument>(base)) {
    auto earlier = argument.getOwner()->getArguments().take_front(argument.getArgNumber());
    return {static_cast<int>(
        llvm::count_if(earlier, [](Value other) { return isa<GraphType>(other.getType()); }))};
  }
  Operation *op = base.getDefiningOp();
  // Such as a call's result. Passes take it for the first graph, and the lowering refuses it.
  if (!isa<ByTypeOp, IntoPairsOp, FromPairsOp>(op))
    return {};
  runtime::GraphPath path = getPath(op->getOperand(0));
  path.steps.push_back({isa<ByTypeOp>(op)      ? ByType
                        : isa<IntoPairsOp>(op) ? IntoPairs
                                               : FromPairs,
                        isReversed(op->getOperand(0))});
  return path;
}

runtime::Extent getExtent(Value graph, Endpoint endpoint) {
  using enum runtime::Count;
  bool isSource = (endpoint == Endpoint::Source) != isReversed(graph);
  return runtime::Extent(endpoint == Endpoint::Edge ? Edges
                         : isSource                 ? Sources
                                                    : Destinations,
                         getPath(graph))
      .simplified();
}

runtime::ElementType toElementType(Type type) {
  using runtime::ElementType;
  if (type.isInteger())
    return type.isInteger(64) ? ElementType::I64 : ElementType::I32;
  if (type.isF32())
    return ElementType::F32;
  return type.isF16() ? ElementType::F16 : ElementType::BF16;
}

static runtime::Port makePort(Value tensor, StringAttr name, const Twine &fallbackName,
                              const RowExtents &extents) {
  auto type = cast<RankedTensorType>(tensor.getType());
  runtime::Port port{
      name ? name.str() : fallbackName.str(), toElementType(type.getElementType()), {}};
  for (int64_t size : type.getShape())
    port.shape.push_back(ShapedType::isDynamic(size) ? runtime::Port::Dimension(extents.of(tensor))
                                                     : size);
  return port;
}

static LogicalResult verifyDistinctNames(func::FuncOp model, ArrayRef<runtime::Port> ports) {
  llvm::StringSet<> names;
  for (const runtime::Port &port : ports)
    if (!names.insert(port.name).second)
      return emitError(model.getLoc(), "two tensors are named '") << port.name << "'";
  return success();
}

FailureOr<runtime::Signature> getSignature(func::FuncOp model) {
  FailureOr<RowExtents> extents = RowExtents::infer(model);
  if (failed(extents))
    return failure();
  runtime::Signature signature;
  signature.needsSquareGraph = extents->needsSquareGraph;
  signature.equalCounts = extents->equalCounts;
  if (SmallVector<BlockArgument> graphs = getGraphArguments(model); graphs.size() > 1) {
    signature.graphs.clear();
    for (BlockArgument graph : graphs) {
      auto name = model.getArgAttrOfType<StringAttr>(graph.getArgNumber(), GNNDialect::kNameAttr);
      signature.graphs.push_back(name ? name.str() : "arg" + std::to_string(graph.getArgNumber()));
    }
  }
  for (auto [index, argument] : llvm::enumerate(model.getArguments()))
    if (!isa<GraphType>(argument.getType()))
      signature.inputs.push_back(
          makePort(argument, model.getArgAttrOfType<StringAttr>(index, GNNDialect::kNameAttr),
                   "arg" + Twine(index), *extents));
  for (auto [index, result] : llvm::enumerate(model.getBody().front().back().getOperands()))
    signature.outputs.push_back(
        makePort(result, model.getResultAttrOfType<StringAttr>(index, GNNDialect::kNameAttr),
                 model.getNumResults() == 1 ? "out" : "out" + std::to_string(index), *extents));
  if (failed(verifyDistinctNames(model, signature.inputs)) ||
      failed(verifyDistinctNames(model, signature.outputs)))
    return failure();
  return signature;
}

} // namespace gnn
