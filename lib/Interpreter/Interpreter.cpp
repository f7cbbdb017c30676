#include "lib/Interpreter/Interpreter.h"

#include "dialects/GNN/GNNOps.h"
#include "lib/Interpreter/Execute.h"
#include "lib/Transforms/Decompose.h"
#include "runtime/Support/Error.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;

namespace gnn::reference {
namespace {

using runtime::reject;

/// A layer is defined by what it decomposes to. Only a plain GCN is also computed directly, as a
/// check on the decomposition.
bool needsDecomposing(Operation &op) {
  if (auto gcn = dyn_cast<GcnOp>(op))
    return !gcn.getWeight() || gcn.getReducer() != Reducer::Sum;
  if (auto aggregate = dyn_cast<AggregateOp>(op))
    return isSpread(aggregate.getReducer());
  return isa<GcnScaleOp, GinOp, SageOp, GatOp, Gatv2Op, TransformerOp, AgnnOp>(op);
}

/// A gradient compares such a result with its operands, so its last bit matters.
bool takesExtreme(Operation &op) {
  if (auto aggregate = dyn_cast<AggregateOp>(op))
    return isExtreme(aggregate.getReducer()) || (aggregate.isMerged() && !isSoftmax(&op));
  auto check = [](Operation *part) {
    bool isExact = isa<arith::MaximumFOp, arith::MinimumFOp>(part) &&
                   llvm::any_of(part->getUsers(), llvm::IsaPred<YieldOp>);
    return isExact ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op.walk(check).wasInterrupted();
}

bool hasType(const TensorView &tensor, Type type) {
  auto expected = dyn_cast<RankedTensorType>(type);
  return expected && findElementType(expected.getElementType()) == tensor.type &&
         llvm::equal(expected.getShape(), tensor.shape, [](int64_t wanted, int64_t size) {
           return ShapedType::isDynamic(wanted) || wanted == size;
         });
}

void bindArguments(Values &values, Block &body, std::span<const runtime::EdgeList> graphs,
                   std::span<const TensorView> inputs) {
  auto isGraph = [](Value argument) { return isa<GraphType>(argument.getType()); };
  size_t graphCount = llvm::count_if(body.getArguments(), isGraph);
  if (graphCount != graphs.size())
    reject("the model takes ", graphCount, " graphs, but was given ", graphs.size());
  size_t wanted = body.getNumArguments() - graphCount;
  if (wanted != inputs.size())
    reject("the model takes ", wanted, " tensors, but was given ", inputs.size());
  size_t next = 0;
  for (Value argument : body.getArguments()) {
    if (isGraph(argument)) {
      values.graphs[argument] = &values.ownedGraphs.emplace_back(graphs[values.ownedGraphs.size()]);
      continue;
    }
    const TensorView &input = inputs[next];
    if (!hasType(input, argument.getType()))
      reject("input ", next, " is ", nameOf(input.type), " ", runtime::describe(input.shape),
             ", but the model takes ", llvm::to_string(argument.getType()));
    values.tensors[argument] = {
        input.data, input.type, {rowsOf(argument, input.shape), widthOf(argument)}};
    ++next;
  }
}

HostTensor copyOut(const Values &values, Value value) {
  if (!values.tensors.contains(value))
    reject("a model returns tensors only");
  const TensorView &tensor = values.tensors.at(value);
  HostTensor copy(tensor.type, tensor.shape);
  if (cast<RankedTensorType>(value.getType()).getRank() == 1)
    copy.shape = {runtime::elementCount(tensor.shape)};
  std::copy_n(static_cast<const std::byte *>(tensor.data), copy.bytes.size(), copy.bytes.begin());
  return copy;
}

} // namespace
} // namespace gnn::reference

FailureOr<std::vector<gnn::runtime::HostTensor>>
gnn::interpret(func::FuncOp model, std::span<const runtime::EdgeList> graphs,
               std::span<const runtime::TensorView> inputs, Disturbance disturb) {
  Location location = model.getLoc();
  try {
    if (!model.getBody().hasOneBlock())
      runtime::reject("a model's body is one block");
    OwningOpRef<func::FuncOp> decomposed;
    if (llvm::any_of(model.getOps(), reference::needsDecomposing)) {
      decomposed = model = model.clone();
      decomposeLayers(model);
    }
    Block &body = model.getBody().front();
    reference::Values values;
    values.roundsSteps = static_cast<bool>(disturb);
    reference::bindArguments(values, body, graphs, inputs);
    for (Operation &op : body.without_terminator()) {
      location = op.getLoc();
      size_t known = values.ownedTensors.size();
      execute(op, values);
      if (disturb && !reference::takesExtreme(op))
        llvm::for_each(llvm::drop_begin(values.ownedTensors, known), disturb);
    }
    location = body.getTerminator()->getLoc();
    std::vector<runtime::HostTensor> results;
    for (Value result : body.getTerminator()->getOperands())
      results.push_back(reference::copyOut(values, result));
    return results;
  } catch (const runtime::Error &error) {
    return emitError(location, error.what());
  } catch (const std::bad_alloc &) {
    return emitError(location, "the interpreter ran out of memory");
  }
}
