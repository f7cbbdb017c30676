#include "lib/Interpreter/Execute.h"

#include "dialects/GNN/Fusion.h"
#include "lib/Analysis/Model.h"
#include "lib/Interpreter/CompileFormula.h"
#include "runtime/Support/Error.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn::reference {
namespace {

using runtime::reject;

RankedTensorType tensorType(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

ElementType elementType(Value tensor) {
  if (std::optional<ElementType> type = findElementType(tensorType(tensor).getElementType()))
    return *type;
  reject("a model's tensors are f16, bf16 or f32");
}

Axis toAxis(Endpoint endpoint) {
  switch (endpoint) {
  case Endpoint::Source:
    return Axis::Source;
  case Endpoint::Destination:
    return Axis::Destination;
  case Endpoint::Edge:
    return Axis::Edge;
  case Endpoint::Parameter:
    return Axis::Parameter;
  }
  llvm_unreachable("unknown endpoint");
}

Reduction toReduction(Reducer reducer) {
  switch (reducer) {
  case Reducer::Sum:
    return Reduction::Sum;
  case Reducer::Mean:
    return Reduction::Mean;
  case Reducer::Max:
    return Reduction::Max;
  case Reducer::Min:
    return Reduction::Min;
  case Reducer::Softmax:
    return Reduction::Softmax;
  case Reducer::Var:
  case Reducer::Std:
    break;
  }
  llvm_unreachable("the reducer is no primitive");
}

bool isVector(Value tensor) {
  return tensorType(tensor).getRank() == 1 && tensorType(tensor).hasStaticShape();
}

class Executor {
public:
  explicit Executor(Values &values) : values(values) {}

  void execute(Operation &op) {
    llvm::TypeSwitch<Operation *>(&op)
        .Case([&](SelfLoopsOp loops) {
          values.graphs[loops] = &values.ownedGraphs.emplace_back(
              graphOf(loops.getGraph()).withSelfLoops(loops.getFill().convertToDouble()));
        })
        .Case([&](ReverseOp reverse) {
          values.graphs[reverse] =
              &values.ownedGraphs.emplace_back(graphOf(reverse.getGraph()).reversed());
        })
        .Case<ByTypeOp, IntoPairsOp, FromPairsOp>([&](auto derivation) {
          values.graphs[derivation] = &values.ownedGraphs.emplace_back(
              graphOf(derivation.getGraph()).derived(getPath(derivation).steps.back().kind));
        })
        .Case([&](CondenseOp condense) {
          const Adjacency *graph = &graphOf(condense.getGraph());
          values.graphs[condense] = graph;
        })
        .Case([&](AggregateOp aggregate) {
          std::vector<HostTensor> results = compute(aggregate);
          for (auto [value, result] : llvm::zip_equal(aggregate->getResults(), results))
            define(value, std::move(result));
        })
        .Case([&](FusionOp fusion) {
          for (Operation *member : getMembers(fusion))
            execute(*member);
          for (Value output : fusion.getOutputs()) {
            TensorView tensor = values.tensors.at(lookThroughFusion(output));
            values.tensors[output] = tensor;
          }
        })
        .Case<GcnOp, BiasOp, ActivateOp, DegreeOp, EdgeMapOp, EdgeSoftmaxOp, MapOp, CombineOp,
              OuterOp, LookupOp, SumByOp, SumRowsOp, MergeHeadsOp, RepeatHeadsOp, ConcatOp,
              TypedCombineOp, TypedOuterOp>(
            [&](auto typed) { define(typed, compute(typed, elementType(typed))); })
        .Default([](Operation *other) {
          reject("the interpreter can't run ", other->getName().getStringRef().str());
        });
  }

private:
  void define(Value value, HostTensor result) {
    values.tensors[value] = values.ownedTensors.emplace_back(std::move(result)).view();
  }

  const Adjacency &graphOf(Value graph) const { return *values.graphs.at(graph); }

  std::optional<TensorView> ifPresent(Value tensor) const {
    return tensor ? std::optional(values.tensors.at(tensor)) : std::nullopt;
  }

  std::vector<Input> mapInputs(ValueRange operands) const {
    std::vector<Input> inputs;
    for (Value value : operands)
      inputs.push_back({values.tensors.at(value), isVector(value) ? Axis::Parameter : Axis::Row});
    return inputs;
  }

  std::vector<Input> edgeInputs(EdgeOp op) const {
    std::vector<Input> inputs;
    for (auto [index, input] : llvm::enumerate(op.getInputs()))
      inputs.push_back({values.tensors.at(input), toAxis(op.getEndpoint(index))});
    return inputs;
  }

  /// Applies a function of two numbers to the elements of two tensors.
  HostTensor zip(std::string_view function, Value rows, Value other, ElementType type) const {
    Formula formula;
    std::array operands = {formula.addInput(widthOf(rows)), formula.addInput(widthOf(other))};
    formula.addResult(formula.addCall(function, operands), widthOf(rows));
    return map(mapInputs({rows, other}), std::move(formula), 1, type);
  }

  HostTensor compute(GcnOp op, ElementType type) const {
    Convolution layer{values.tensors.at(op.getFeatures()), values.tensors.at(op.getWeight()),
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
    Formula formula;
    std::array operands = {formula.addInput(widthOf(op)),
                           formula.addConstant(op.getAlphaOrDefault())};
    formula.addResult(formula.addCall(stringifyActivation(op.getFunction()), operands),
                      widthOf(op));
    return map(mapInputs(op->getOperands()), std::move(formula), 1, type);
  }

  HostTensor compute(DegreeOp op, ElementType type) const {
    return degree(graphOf(op.getGraph()), type);
  }

  std::vector<HostTensor> compute(AggregateOp op) const {
    std::vector<HostTensor> results = compute(op, op.getReducer());
    for (unsigned result : llvm::seq(op.getNumResults()))
      if (op.getReducerOf(result) != op.getReducer())
        results[result] = std::move(compute(op, op.getReducerOf(result))[result]);
    return results;
  }

  std::vector<HostTensor> compute(AggregateOp op, Reducer reducer) const {
    Aggregation aggregation{edgeInputs(op), toReduction(reducer), ifPresent(op.getRowScale()),
                            ifPresent(op.getColumnScale())};
    // Tensor Cores multiply a copy of the features that is scaled, and rounded to their type.
    HostTensor scaled;
    if (op.getColumnScale() && isa_and_present<RolesAttr>(op.getScheduleAttr())) {
      Value features = op.matchProduct().features;
      scaled = zip("arith.mulf", features, op.getColumnScale(), elementType(features));
      llvm::find_if(aggregation.inputs, [](const Input &input) {
        return input.axis == Axis::Source;
      })->tensor = scaled.view();
      aggregation.columnScale.reset();
    }
    return aggregate(graphOf(op.getGraph()), aggregation,
                     compileFormula(op, op.getInputs(), values.roundsSteps),
                     llvm::map_to_vector(op->getResults(), elementType));
  }

  HostTensor compute(EdgeMapOp op, ElementType type) const {
    return edgeMap(graphOf(op.getGraph()), edgeInputs(op),
                   compileFormula(op, op.getInputs(), values.roundsSteps), type);
  }

  HostTensor compute(EdgeSoftmaxOp op, ElementType /*type*/) const {
    return edgeSoftmax(graphOf(op.getGraph()), values.tensors.at(op.getScores()));
  }

  HostTensor compute(MapOp op, ElementType type) const {
    return map(mapInputs(op.getInputs()), compileFormula(op, op.getInputs(), values.roundsSteps),
               rowsOf(op, tensorType(op).getShape().vec()), type);
  }

  HostTensor compute(CombineOp op, ElementType type) const {
    return combine(values.tensors.at(op.getFeatures()), values.tensors.at(op.getWeight()),
                   op.getTransposed(), type);
  }

  HostTensor compute(OuterOp op, ElementType type) const {
    return outer(values.tensors.at(op.getLeft()), values.tensors.at(op.getRight()), type);
  }

  HostTensor compute(LookupOp op, ElementType /*type*/) const {
    return lookUp(values.tensors.at(op.getTable()), values.tensors.at(op.getIndices()));
  }

  HostTensor compute(SumByOp op, ElementType /*type*/) const {
    return sumBy(values.tensors.at(op.getInput()), values.tensors.at(op.getIndices()),
                 op.getType().getDimSize(0));
  }

  HostTensor compute(TypedCombineOp op, ElementType type) const {
    return typedCombine(
        graphOf(op.getGraph()), {values.tensors.at(op.getFeatures()), toAxis(op.getRows())},
        values.tensors.at(op.getWeight()), op.getTransposed(), op.getBlocks(), type);
  }

  HostTensor compute(TypedOuterOp op, ElementType type) const {
    return typedOuter(
        graphOf(op.getGraph()), {values.tensors.at(op.getLeft()), toAxis(op.getLeftRows())},
        {values.tensors.at(op.getRight()), toAxis(op.getRightRows())}, op.getBlocks(), type);
  }

  HostTensor compute(SumRowsOp op, ElementType type) const {
    return sumRows(values.tensors.at(op.getInput()), type);
  }

  HostTensor compute(ConcatOp op, ElementType type) const {
    std::vector<Columns> pieces;
    for (const Piece &piece : op.getPieces())
      pieces.push_back({ifPresent(piece.tensor), piece.start, piece.count});
    return joinColumns(pieces, widthOf(op), type);
  }

  HostTensor compute(MergeHeadsOp op, ElementType type) const {
    return mergeHeads(values.tensors.at(op.getInput()), widthOf(op), type);
  }

  HostTensor compute(RepeatHeadsOp op, ElementType type) const {
    return repeatHeads(values.tensors.at(op.getInput()), widthOf(op), type);
  }

  Values &values;
};

} // namespace

std::optional<ElementType> findElementType(Type type) {
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  if (type.isF32())
    return ElementType::F32;
  return std::nullopt;
}

int64_t rowsOf(Value tensor, const runtime::Shape &shape) {
  return isVector(tensor) ? 1 : shape.front();
}

void execute(Operation &op, Values &values) { Executor(values).execute(op); }

} // namespace gnn::reference
