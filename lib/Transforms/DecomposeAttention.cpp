#include "lib/Transforms/Layers.h"

using namespace mlir;

namespace gnn {
namespace {

template <typename Layer>
Value addLoops(ImplicitLocOpBuilder &builder, Layer op) {
  if (op.getSelfLoops())
    return SelfLoopsOp::create(builder, op.getGraph(), APFloat(1.0F));
  return op.getGraph();
}

/// An element of a GAT's edge tensor. PyG replaces even a loop that was there, and its values.
template <typename Layer>
Term readEdges(FormulaBuilder &formula, Layer op, Value tensor) {
  Term element = formula.read(tensor, Endpoint::Edge);
  if (!op.getSelfLoops())
    return element;
  Term isLoop = formula.create<IsLoopOp>();
  if (Value loops = op.getLoopValues())
    return select(isLoop, formula.read(loops), element);
  if (std::optional<APFloat> fill = op.getFill())
    return select(isLoop, formula.number(fill->convertToFloat()), element);
  auto sum = [&](Type type, Term message) {
    return formula.read(
        formula.aggregate({Reducer::Sum, op.getGraph()}, type, message).getResult());
  };
  Term total = sum(getF32Type(tensor), select(isLoop, 0.0, element));
  Term count = sum(getF32Rows(op.getContext()), select(isLoop, 0.0, 1.0));
  return select(isLoop, formula.read(formula.map(tensor.getType(), total / maximum(count, 1.0))),
                element);
}

Value weighBySoftmax(Value graph, Type type, int64_t heads, Term message, Term score) {
  return message.owner
      ->aggregate({Reducer::Softmax, graph}, {type, getF32Rows(type.getContext(), heads)},
                  {message, score})
      .getResult();
}

template <typename Layer>
Term applyLeakyRelu(Layer op, Term x) {
  if (Value slope = op.getNegativeSlopeValue())
    return leakyRelu(x, x.owner->read(slope));
  return leakyRelu(x, double{op.getNegativeSlope().convertToFloat()});
}

template <typename Layer>
Term applyDropout(Layer op, Term message) {
  FormulaBuilder &formula = *message.owner;
  auto drop = [&](auto rate, auto factor) {
    Term draw = formula.create<RandomOp>(formula.read(op.getSeed()), op.getStream(), op.getHeads());
    return message * select(compare(draw, Predicate::OLT, rate), 0.0, factor);
  };
  if (Value tensor = op.getDropoutValue()) {
    // Every draw is below a rate of 1, so its infinite factor is never chosen.
    Term rate = formula.read(tensor);
    return drop(rate, 1.0 / (1.0 - rate));
  }
  double rate = op.getDropout().convertToFloat();
  return rate > 0 ? drop(rate, rate < 1 ? 1 / (1 - rate) : 0.0) : message;
}

/// Makes the second result of a layer that has one: each edge's weights.
template <typename Layer>
void replaceWeights(ImplicitLocOpBuilder &builder, Layer op, Term score) {
  Value weights = op.getWeights();
  if (!weights)
    return;
  FormulaBuilder &formula = *score.owner;
  Value scores = formula.edgeMap(op.getGraph(), getF32Type(weights), score);
  Term weight = formula.read(EdgeSoftmaxOp::create(builder, op.getGraph(), scores), Endpoint::Edge);
  // PyG's GAT returns its weights after dropout, and its transformer before.
  if (!isa<TransformerOp>(*op))
    weight = applyDropout(op, weight);
  weights.replaceAllUsesWith(formula.edgeMap(op.getGraph(), weights.getType(), weight));
}

/// Drops weights, attends and merges heads. Returns an element of the result.
template <typename Layer>
Term attend(ImplicitLocOpBuilder &builder, Layer op, Value graph, Term message, Term score) {
  FormulaBuilder &formula = *message.owner;
  message = applyDropout(op, message);
  Type joined = op.getFeatures().getType().clone(op.getType().getElementType());
  Value heads = weighBySoftmax(graph, joined, op.getHeads(), message, score);
  replaceWeights(builder, op, score);
  if (op.getConcat() || op.getHeads() == 1)
    return formula.read(heads);
  return formula.read(MergeHeadsOp::create(builder, getF32Type(op.getResult()), heads)) /
         static_cast<double>(op.getHeads());
}

Value store(Type type, Term element) {
  return element.op() ? element.owner->map(type, element) : element.input()->tensor;
}

} // namespace

Value decomposeAttention(ImplicitLocOpBuilder &builder, GatOp op) {
  FormulaBuilder formula(builder);
  Value graph = addLoops(builder, op);
  auto scoreNodes = [&](Value features, Value attention, Endpoint endpoint) {
    Term product = formula.read(features) * formula.read(attention);
    return formula.read(formula.map(getF32Rows(op.getContext(), op.getHeads()),
                                    headSum(product, op.getHeads(), widthOf(features))),
                        endpoint);
  };
  Term score = scoreNodes(op.getFeatures(), op.getAttSrc(), Endpoint::Source);
  if (op.getAttDst())
    score += scoreNodes(getOwnFeatures(op), op.getAttDst(), Endpoint::Destination);
  if (op.getEdgeScores())
    score += readEdges(formula, op, op.getEdgeScores());
  score = applyLeakyRelu(op, score);
  Term message = formula.read(op.getFeatures(), Endpoint::Source);
  return store(op.getType(), attend(builder, op, graph, message, score));
}

Value decomposeAttention(ImplicitLocOpBuilder &builder, Gatv2Op op) {
  FormulaBuilder formula(builder);
  Value graph = addLoops(builder, op);
  Term message = formula.read(op.getFeatures(), Endpoint::Source);
  Term pair = message + formula.read(getOwnFeatures(op));
  if (op.getEdgeFeatures())
    pair += readEdges(formula, op, op.getEdgeFeatures());
  Term product = applyLeakyRelu(op, pair) * formula.read(op.getAtt());
  Term score = headSum(product, op.getHeads(), message.width());
  return store(op.getType(), attend(builder, op, graph, message, score));
}

Value decomposeAttention(ImplicitLocOpBuilder &builder, TransformerOp op) {
  FormulaBuilder formula(builder);
  Term message = formula.read(op.getFeatures(), Endpoint::Source);
  Term key = formula.read(op.getKey(), Endpoint::Source);
  if (op.getEdgeFeatures()) {
    Term edge = formula.read(op.getEdgeFeatures(), Endpoint::Edge);
    message += edge;
    key += edge;
  }
  if (op.getEdgeValues())
    message += formula.read(op.getEdgeValues(), Endpoint::Edge);
  int64_t headWidth = message.width() / op.getHeads();
  Term score = headSum(formula.read(op.getQuery()) * key, op.getHeads(), message.width()) *
               (1 / std::sqrt(headWidth));
  Term result = attend(builder, op, op.getGraph(), message, score);
  if (!op.getRoot())
    return store(op.getType(), result);
  Term root = formula.read(op.getRoot());
  if (op.getBeta().empty())
    return store(op.getType(), result + root);
  Term gate;
  for (auto [weight, element] : llvm::zip(op.getBeta(), std::array{result, root, result - root}))
    gate += formula.read(weight) * element;
  gate = apply<SigmoidOp>(headSum(gate, 1, root.width()));
  return store(op.getType(), gate * root + (1.0 - gate) * result);
}

Value decomposeAttention(ImplicitLocOpBuilder &builder, AgnnOp op) {
  FormulaBuilder formula(builder);
  Value graph = addLoops(builder, op);
  Term own = formula.read(op.getFeatures());
  Term message = formula.read(op.getFeatures(), Endpoint::Source);
  Value scale = formula.map(getF32Rows(op.getContext()), inverseLength(own));
  Term score = headSum(own * message, 1, own.width()) * formula.read(scale, Endpoint::Source) *
               (formula.read(scale) * formula.read(op.getBeta()));
  return weighBySoftmax(graph, op.getType(), 1, message, score);
}

} // namespace gnn
