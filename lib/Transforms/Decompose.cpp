#include "lib/Transforms/Decompose.h"

#include "gnn/Passes.h"
#include "lib/Transforms/Layers.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "gnn/Passes.h.inc"

namespace {

Term activate(ActivateOp op, Term x) {
  double alpha = op.getAlphaOrDefault();
  switch (op.getFunction()) {
  case Activation::Relu:
    return maximum(x, 0.0);
  case Activation::LeakyRelu:
    return leakyRelu(x, alpha);
  case Activation::Elu:
    return select(compare(x, Predicate::OGT, 0.0), x, apply<math::ExpM1Op>(x) * alpha);
  case Activation::Sigmoid:
    return apply<SigmoidOp>(x);
  case Activation::Tanh:
    return apply<math::TanhOp>(x);
  }
  llvm_unreachable("unknown activation");
}

Value decompose(ImplicitLocOpBuilder &builder, ActivateOp op) {
  FormulaBuilder formula(builder);
  return formula.map(op.getType(), activate(op, formula.read(op.getInput())));
}

Value decompose(ImplicitLocOpBuilder &builder, BiasOp op) {
  FormulaBuilder formula(builder);
  return formula.map(op.getType(), formula.read(op.getFeatures()) + formula.read(op.getBias()));
}

/// Reduces a message over each destination's edges, by any reducer but softmax.
Value reduce(Reducer reducer, Value graph, RankedTensorType type, Term message) {
  FormulaBuilder &formula = *message.owner;
  if (!isSpread(reducer))
    return formula.aggregate({reducer, graph}, type, message).getResult();
  auto mean = [&](Type meanType, Term term) {
    return formula.aggregate({Reducer::Mean, graph}, meanType, term).getResult();
  };
  Type wide = type.clone(Float32Type::get(type.getContext()));
  Term offset = message - formula.read(mean(wide, message));
  if (reducer == Reducer::Var)
    return mean(type, offset * offset);
  Term variance = formula.read(mean(wide, offset * offset));
  Term isFlat = compare(variance, Predicate::OLE, 1e-5);
  // The root of a flat row is never taken, as its derivative would be infinite.
  return formula.map(type, select(isFlat, 0.0, apply<math::SqrtOp>(select(isFlat, 1.0, variance))));
}

/// Null for an aggregation that is a primitive.
Value decompose(ImplicitLocOpBuilder &builder, AggregateOp op) {
  if (!isSpread(op.getReducer()))
    return nullptr;
  FormulaBuilder formula(builder);
  return reduce(op.getReducer(), op.getGraph(), op.getType(), formula.inlineOp(op).front());
}

/// A source's features, times the edge's weight if there are weights.
Term readWeighted(FormulaBuilder &formula, Value features, Value edgeWeight) {
  Term message = formula.read(features, Endpoint::Source);
  return edgeWeight ? message * formula.read(edgeWeight, Endpoint::Edge) : message;
}

Value decompose(ImplicitLocOpBuilder &builder, GinOp op) {
  FormulaBuilder formula(builder);
  Term message = readWeighted(formula, op.getFeatures(), op.getEdgeWeight());
  if (op.getEdgeFeatures())
    message = maximum(message + formula.read(op.getEdgeFeatures(), Endpoint::Edge), 0.0);
  Value sum = reduce(op.getReducer(), op.getGraph(), op.getType(), message);
  Term own = formula.read(getOwnFeatures(op));
  if (op.getEps())
    own = own * (formula.read(op.getEps()) + 1.0);
  return formula.map(op.getType(), formula.read(sum) + own);
}

Value decompose(ImplicitLocOpBuilder &builder, SageOp op) {
  FormulaBuilder formula(builder);
  Value reduced = reduce(op.getReducer(), op.getGraph(), op.getFeatures().getType(),
                         readWeighted(formula, op.getFeatures(), op.getEdgeWeight()));
  Value combined = CombineOp::create(builder, op.getType(), reduced, op.getWeight());
  Term result = formula.read(combined);
  if (op.getBias())
    result += formula.read(op.getBias());
  if (Value root = op.getRootWeight())
    result += formula.read(CombineOp::create(builder, op.getType(), getOwnFeatures(op), root));
  if (op.getNormalize())
    result = result * inverseLength(result);
  return result.op() ? formula.map(op.getType(), result) : combined;
}

Value makeGcnScale(ImplicitLocOpBuilder &builder, Value graph, Value edgeWeight, Type type) {
  FormulaBuilder formula(builder);
  Type scalars = getF32Rows(builder.getContext());
  Operation *degrees = edgeWeight ? formula.aggregate({Reducer::Sum, graph}, scalars,
                                                      formula.read(edgeWeight, Endpoint::Edge))
                                  : DegreeOp::create(builder, scalars, graph).getOperation();
  Term degree = formula.read(degrees->getResult(0));
  return formula.map(
      type, select(compare(degree, Predicate::OEQ, 0.0), 0.0, apply<math::RsqrtOp>(degree)));
}

Value decompose(ImplicitLocOpBuilder &builder, GcnScaleOp op) {
  return makeGcnScale(builder, op.getGraph(), op.getEdgeWeight(), op.getType());
}

/// GCN's sum, whose scales are the factor that it gives each node.
ReductionForm normalize(ImplicitLocOpBuilder &builder, Value graph, Value edgeWeight,
                        int loopFill) {
  if (loopFill != 0)
    graph = SelfLoopsOp::create(builder, graph, APFloat(static_cast<float>(loopFill)));
  Value scale = makeGcnScale(builder, graph, edgeWeight, getF32Rows(builder.getContext()));
  return {Reducer::Sum, graph, scale, scale};
}

class GcnDecomposer {
public:
  Value decompose(ImplicitLocOpBuilder &builder, GcnOp op) {
    ReductionForm sum{Reducer::Sum, op.getGraph()};
    if (op.getNormalize()) {
      // As in PyG, `improved` changes nothing without edge weights.
      int loopFill = op.addsSelfLoops() ? 1 + (op.getImproved() && op.getEdgeWeight()) : 0;
      ReductionForm &shared =
          earlier[{op->getBlock(), op.getGraph(), op.getEdgeWeight(), loopFill}];
      if (!shared.graph)
        shared = normalize(builder, op.getGraph(), op.getEdgeWeight(), loopFill);
      sum = shared;
    }
    sum.reducer = op.getReducer();
    Value rows = op.getFeatures();
    if (Value weight = op.getWeight())
      rows = CombineOp::create(builder, op.getType().clone(getElementTypeOrSelf(weight)), rows,
                               weight);
    FormulaBuilder formula(builder);
    Term message = readWeighted(formula, rows, op.getEdgeWeight());
    Value result = formula.aggregate(sum, op.getType(), message).getResult();
    if (op.getBias())
      return formula.map(op.getType(), formula.read(result) + formula.read(op.getBias()));
    return result;
  }

private:
  DenseMap<std::tuple<Block *, Value, Value, int>, ReductionForm> earlier;
};

struct Decompose : impl::DecomposePassBase<Decompose> {
  void runOnOperation() override { decomposeLayers(getOperation()); }
};

} // namespace

void decomposeLayers(Operation *root) {
  GcnDecomposer convolutions;
  root->walk([&](Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Value replacement = TypeSwitch<Operation *, Value>(op)
                            .Case([&](GcnOp gcn) { return convolutions.decompose(builder, gcn); })
                            .Case<GcnScaleOp, GinOp, SageOp, AggregateOp, BiasOp, ActivateOp>(
                                [&](auto layer) { return decompose(builder, layer); })
                            .Case<GatOp, Gatv2Op, TransformerOp, AgnnOp>(
                                [&](auto layer) { return decomposeAttention(builder, layer); })
                            .Default(Value());
    if (replacement) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

} // namespace gnn
