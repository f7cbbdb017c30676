#include "lib/Interpreter/Interpreter.h"

#include "dialects/GNN/GNNOps.h"
#include "lib/Interpreter/Arithmetic.h"
#include "runtime/Support/Error.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/ScopedPrinter.h"

#include <deque>

using namespace mlir;

namespace gnn::reference {
namespace {

using runtime::reject;

std::optional<ElementType> findElementType(Type type) {
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  if (type.isF32())
    return ElementType::F32;
  return std::nullopt;
}

RankedTensorType tensorType(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

ElementType elementType(Value tensor) {
  if (std::optional<ElementType> type = findElementType(tensorType(tensor).getElementType()))
    return *type;
  reject("a model's tensors are f16, bf16 or f32");
}

bool hasType(const TensorView &tensor, Type type) {
  auto expected = dyn_cast<RankedTensorType>(type);
  return expected && findElementType(expected.getElementType()) == tensor.type &&
         llvm::equal(expected.getShape(), tensor.shape, [](int64_t wanted, int64_t size) {
           return ShapedType::isDynamic(wanted) || wanted == size;
         });
}

Formula::Predicate toPredicate(arith::CmpFPredicate predicate) {
  auto holdsAgainstZero = [&](const APFloat &value) {
    return arith::applyCmpPredicate(predicate, value, APFloat(0.0));
  };
  return {.less = holdsAgainstZero(APFloat(-1.0)),
          .equal = holdsAgainstZero(APFloat(0.0)),
          .greater = holdsAgainstZero(APFloat(1.0)),
          .unordered = holdsAgainstZero(APFloat::getNaN(APFloat::IEEEdouble()))};
}

double valueOf(arith::ConstantOp constant) {
  if (auto number = dyn_cast<FloatAttr>(constant.getValue()))
    return number.getValueAsDouble();
  return cast<BoolAttr>(constant.getValue()).getValue() ? 1 : 0;
}

Formula compileRegion(Block &block, ValueRange inputs, Value result) {
  Formula formula(widthOf(result));
  DenseMap<Value, Formula::Register> registers;
  for (auto [argument, input] : llvm::zip_equal(block.getArguments(), inputs))
    registers[argument] = formula.addInput(widthOf(input));
  for (Operation &op : block.without_terminator()) {
    auto operands =
        llvm::map_to_vector(op.getOperands(), [&](Value operand) { return registers.at(operand); });
    Formula::Register &value = registers[op.getResult(0)];
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      value = formula.addConstant(valueOf(constant));
    else if (auto comparison = dyn_cast<arith::CmpFOp>(op))
      value = formula.addComparison(toPredicate(comparison.getPredicate()), operands);
    else
      value = formula.addCall(op.getName().getStringRef(), operands);
  }
  formula.setResult(registers.at(block.getTerminator()->getOperand(0)));
  return formula;
}

Axis toAxis(Endpoint endpoint) {
  if (endpoint == Endpoint::Edge)
    return Axis::Edge;
  return endpoint == Endpoint::Source ? Axis::Source : Axis::Destination;
}

class Interpreter {
public:
  void bindArguments(Block &body, const runtime::EdgeList &graph,
                     std::span<const TensorView> inputs) {
    auto isGraph = [](Value argument) { return isa<GraphType>(argument.getType()); };
    size_t wanted = body.getNumArguments() - llvm::count_if(body.getArguments(), isGraph);
    if (wanted != inputs.size())
      reject("the model takes ", wanted, " tensors, but was given ", inputs.size());
    size_t next = 0;
    for (Value argument : body.getArguments()) {
      if (isGraph(argument)) {
        graphs[argument] = &ownedGraphs.emplace_back(graph);
        continue;
      }
      const TensorView &input = inputs[next];
      if (!hasType(input, argument.getType()))
        reject("input ", next, " is ", nameOf(input.type), " ", runtime::describe(input.shape),
               ", but the model takes ", llvm::to_string(argument.getType()));
      tensors[argument] = input;
      ++next;
    }
  }

  void execute(Operation &op) {
    llvm::TypeSwitch<Operation *>(&op)
        .Case([&](SelfLoopsOp loops) {
          graphs[loops] = &ownedGraphs.emplace_back(
              graphOf(loops.getGraph()).withSelfLoops(loops.getFill().convertToDouble()));
        })
        .Case([&](CondenseOp condense) {
          const Adjacency *graph = &graphOf(condense.getGraph());
          graphs[condense] = graph;
        })
        .Case<GcnOp, BiasOp, ActivateOp, DegreeOp, AggregateOp, MapOp, CombineOp, PipelineOp>(
            [&](auto typed) {
              HostTensor &result = ownedTensors.emplace_back(compute(typed, elementType(typed)));
              result.shape.resize(tensorType(typed).getRank());
              tensors[typed] = result.view();
            })
        .Default([](Operation *other) {
          reject("the interpreter can't run ", other->getName().getStringRef().str());
        });
  }

  HostTensor copyOut(Value value) const {
    if (!tensors.contains(value))
      reject("a model returns tensors only");
    const TensorView &tensor = tensors.at(value);
    HostTensor copy(tensor.type, tensor.shape);
    std::copy_n(static_cast<const std::byte *>(tensor.data), copy.bytes.size(), copy.bytes.begin());
    return copy;
  }

private:
  const Adjacency &graphOf(Value graph) const { return *graphs.at(graph); }

  std::optional<TensorView> ifPresent(Value tensor) const {
    return tensor ? std::optional(tensors.at(tensor)) : std::nullopt;
  }

  std::vector<Input> mapInputs(ValueRange values) const {
    std::vector<Input> inputs;
    for (Value value : values)
      inputs.push_back(
          {tensors.at(value), hasDynamicRows(tensorType(value)) ? Axis::Row : Axis::Feature});
    return inputs;
  }

  /// Applies a function of two numbers to the elements of two tensors.
  HostTensor zip(std::string_view function, Value rows, Value other, ElementType type) const {
    Formula formula(widthOf(rows));
    std::array operands = {formula.addInput(widthOf(rows)), formula.addInput(widthOf(other))};
    formula.setResult(formula.addCall(function, operands));
    return map(mapInputs({rows, other}), std::move(formula), type);
  }

  HostTensor compute(GcnOp op, ElementType type) const {
    Convolution layer{tensors.at(op.getFeatures()), tensors.at(op.getWeight()),
                      ifPresent(op.getBias()), ifPresent(op.getEdgeWeight()), op.getNormalize()};
    const Adjacency &graph = graphOf(op.getGraph());
    if (op.addsSelfLoops())
      return convolve(graph.withSelfLoops(op.getImproved() ? 2 : 1), layer, type);
    return convolve(graph, layer, type);
  }

  HostTensor compute(BiasOp op, ElementType type) const {
    return zip("arith.addf", op.getFeatures(), op.getBias(), type);
  }

  HostTensor compute(ActivateOp op, ElementType type) const {
    Formula formula(widthOf(op));
    std::array operands = {formula.addInput(widthOf(op)),
                           formula.addConstant(op.getAlphaOrDefault())};
    formula.setResult(formula.addCall(stringifyActivation(op.getFunction()), operands));
    return map(mapInputs(op->getOperands()), std::move(formula), type);
  }

  HostTensor compute(DegreeOp op, ElementType type) const {
    return degree(graphOf(op.getGraph()), type);
  }

  HostTensor compute(AggregateOp op, ElementType type) const {
    Aggregation aggregation{{},
                            op.getReducer() == Reducer::Mean,
                            ifPresent(op.getRowScale()),
                            ifPresent(op.getColumnScale())};
    for (auto [index, input] : llvm::enumerate(op.getInputs()))
      aggregation.inputs.push_back({tensors.at(input), toAxis(op.getEndpoint(index))});
    return aggregate(graphOf(op.getGraph()), aggregation,
                     compileRegion(*op.getBody(), op.getInputs(), op), type);
  }

  HostTensor compute(MapOp op, ElementType type) const {
    return map(mapInputs(op.getInputs()), compileRegion(*op.getBody(), op.getInputs(), op), type);
  }

  HostTensor compute(CombineOp op, ElementType type) const {
    return combine(tensors.at(op.getFeatures()), tensors.at(op.getWeight()), type);
  }

  HostTensor compute(PipelineOp op, ElementType type) const {
    LoadRowsOp load = op.getLoadRows();
    TensorView rows = tensors.at(load.getFeatures());
    HostTensor scaled;
    if (Value scale = load.getColumnScale()) {
      scaled = zip("arith.mulf", load.getFeatures(), scale, rows.type);
      rows = scaled.view();
    }
    Aggregation aggregation{{{rows, Axis::Source}},
                            op.getReducer() == Reducer::Mean,
                            ifPresent(op.getRowScale()),
                            std::nullopt};
    Formula message(widthOf(op));
    auto value = message.addInput(widthOf(load.getFeatures()));
    if (Value weights = op.getProduct().weights) {
      aggregation.inputs.push_back({tensors.at(weights), Axis::Edge});
      value = message.addCall("arith.mulf", std::array{value, message.addInput(1)});
    }
    message.setResult(value);
    return aggregate(graphOf(op.getTiles()), aggregation, std::move(message), type);
  }

  DenseMap<Value, const Adjacency *> graphs;
  DenseMap<Value, TensorView> tensors;
  std::deque<Adjacency> ownedGraphs;
  std::deque<HostTensor> ownedTensors;
};

} // namespace
} // namespace gnn::reference

FailureOr<std::vector<gnn::runtime::HostTensor>>
gnn::interpret(func::FuncOp model, const runtime::EdgeList &graph,
               std::span<const runtime::TensorView> inputs) {
  Location location = model.getLoc();
  try {
    if (!model.getBody().hasOneBlock())
      runtime::reject("a model's body is one block");
    Block &body = model.getBody().front();
    reference::Interpreter interpreter;
    interpreter.bindArguments(body, graph, inputs);
    for (Operation &op : body.without_terminator()) {
      location = op.getLoc();
      interpreter.execute(op);
    }
    location = body.getTerminator()->getLoc();
    std::vector<runtime::HostTensor> results;
    for (Value result : body.getTerminator()->getOperands())
      results.push_back(interpreter.copyOut(result));
    return results;
  } catch (const runtime::Error &error) {
    return emitError(location, error.what());
  } catch (const std::bad_alloc &) {
    return emitError(location, "the interpreter ran out of memory");
  }
}
