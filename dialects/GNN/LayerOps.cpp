#include "dialects/GNN/Verifiers.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

static LogicalResult verifyBias(Operation *op, Value bias, Value result) {
  if (widthOf(bias) == widthOf(result))
    return success();
  return op->emitOpError("bias has ")
         << widthOf(bias) << " elements, but the result has " << widthOf(result) << " columns";
}

/// Nothing if `aggr` is not the name of a reducer.
static std::optional<Reducer> findAggr(Operation *op) {
  Attribute aggr = op->getDiscardableAttr("aggr");
  if (!aggr)
    return Reducer::Sum;
  auto name = dyn_cast<StringAttr>(aggr);
  return name ? symbolizeReducer(name) : std::nullopt;
}

Reducer GcnOp::getReducer() { return findAggr(*this).value_or(Reducer::Sum); }

Reducer GinOp::getReducer() { return findAggr(*this).value_or(Reducer::Sum); }

static LogicalResult verifyWidth(Operation *op, StringRef name, Value tensor, int64_t wanted) {
  if (!tensor || widthOf(tensor) == wanted)
    return success();
  return op->emitOpError() << name << " has width " << widthOf(tensor) << ", but " << wanted
                           << " is needed";
}

/// Checks tensors, each of which may be absent, that must be as wide as `like`.
static LogicalResult verifyWidths(Operation *op, Value like,
                                  ArrayRef<std::pair<StringRef, Value>> tensors) {
  return success(llvm::all_of(tensors, [&](const auto &named) {
    return succeeded(verifyWidth(op, named.first, named.second, widthOf(like)));
  }));
}

template <typename Layer>
static LogicalResult verifyLoops(Layer op) {
  if (op.getSelfLoops() && getSelfLoops(op.getGraph()))
    return op.emitOpError(
        "is given a graph that has its self loops already; set self_loops = false");
  return success();
}

static LogicalResult verifyGivenOnce(Operation *op, StringRef name, Attribute attribute,
                                     Value operand) {
  if (attribute && operand)
    return op->emitOpError("has ") << name << " both as an attribute and as an operand";
  return success();
}

template <typename Layer>
static LogicalResult verifyAttention(Layer op) {
  int64_t width = widthOf(op.getFeatures());
  int64_t heads = op.getHeads();
  if (width % heads != 0)
    return op.emitOpError("can't divide ") << width << " features among " << heads << " heads";
  if (failed(verifyGivenOnce(op, "dropout", op.getDropoutAttr(), op.getDropoutValue())))
    return failure();
  float dropout = op.getDropout().convertToFloat();
  if (!(dropout >= 0 && dropout <= 1))
    return op.emitOpError("dropout must be from 0 to 1, but is ") << dropout;
  Value seed = op.getSeed();
  bool drops = dropout > 0 || op.getDropoutValue();
  if (seed ? widthOf(seed) != 1 || !getElementTypeOrSelf(seed).isF32() : drops)
    return op.emitOpError("dropout needs a seed, of type tensor<1xf32>");
  if (failed(verifyWidth(op, "the second result", op.getWeights(), heads)))
    return failure();
  return verifyWidth(op, "the result", op.getResult(), op.getConcat() ? width : width / heads);
}

/// What `gnn.gat` and `gnn.gatv2` share. `edges` is their edge tensor, or null.
template <typename Layer>
static LogicalResult verifyGat(Layer op, Value edges) {
  Value loops = op.getLoopValues();
  if (failed(verifyAttention(op)) || failed(verifyLoops(op)) ||
      failed(verifyGivenOnce(op, "negative_slope", op.getNegativeSlopeAttr(),
                             op.getNegativeSlopeValue())) ||
      failed(verifyGivenOnce(op, "its loops' values", op.getFillAttr(), loops)))
    return failure();
  if (op.getWeights() && op.getSelfLoops())
    return op.emitOpError("returns weights only with self_loops = false");
  if (loops && !(edges && op.getSelfLoops()))
    return op.emitOpError("has loop_values, which need self loops and values on the edges");
  return loops ? verifyWidth(op, "loop_values", loops, widthOf(edges)) : success();
}

LogicalResult GcnOp::verify() {
  if (!findAggr(*this) || getReducer() == Reducer::Softmax || isSpread(getReducer()))
    return emitOpError(R"(aggr must be "sum", "mean", "max" or "min")");
  if (addsSelfLoops() && !getNormalize())
    return emitOpError("adds self loops only when it normalizes");
  if (addsSelfLoops() && gnn::getSelfLoops(getGraph()))
    return emitOpError("is given a graph that has its self loops already; set self_loops = false");
  if (failed(getWeight() ? verifyWeight(*this, getFeatures(), getWeight(), getResult())
                         : verifyWidths(*this, getFeatures(), {{"the result", getResult()}})))
    return failure();
  return getBias() ? verifyBias(*this, getBias(), getResult()) : success();
}

LogicalResult GinOp::verify() {
  if (!findAggr(*this) || getReducer() == Reducer::Softmax)
    return emitOpError(R"(aggr must be "sum", "mean", "max", "min", "var" or "std")");
  if (failed(verifyWidth(*this, "eps", getEps(), 1)))
    return failure();
  return verifyWidths(*this, getFeatures(),
                      {{"destinations", getDestinations()},
                       {"edge_features", getEdgeFeatures()},
                       {"the result", getResult()}});
}

LogicalResult SageOp::verify() {
  if (getReducer() == Reducer::Softmax)
    return emitOpError("reduces by sum, mean, max, min, var or std");
  if (failed(verifyProduct(*this, getFeatures(), getWeight(), getResult())))
    return failure();
  if (getDestinations() && !getRootWeight())
    return emitOpError("has destinations, but no root_weight to multiply them by");
  Value roots = getDestinations() ? getDestinations() : getFeatures();
  if (getRootWeight() && failed(verifyProduct(*this, roots, getRootWeight(), getResult())))
    return failure();
  return getBias() ? verifyBias(*this, getBias(), getResult()) : success();
}

LogicalResult GatOp::verify() {
  if (failed(verifyGat(*this, getEdgeScores())) ||
      failed(verifyWidth(*this, "edge_scores", getEdgeScores(), getHeads())))
    return failure();
  if (getDestinations() && !getAttDst())
    return emitOpError("has destinations, but no att_dst to score them with");
  return verifyWidths(
      *this, getFeatures(),
      {{"destinations", getDestinations()}, {"att_src", getAttSrc()}, {"att_dst", getAttDst()}});
}

LogicalResult Gatv2Op::verify() {
  if (failed(verifyGat(*this, getEdgeFeatures())))
    return failure();
  return verifyWidths(*this, getFeatures(),
                      {{"destinations", getDestinations()},
                       {"att", getAtt()},
                       {"edge_features", getEdgeFeatures()}});
}

LogicalResult TransformerOp::verify() {
  if (failed(verifyAttention(*this)) || failed(verifyWidths(*this, getFeatures(),
                                                            {{"query", getQuery()},
                                                             {"key", getKey()},
                                                             {"edge_features", getEdgeFeatures()},
                                                             {"edge_values", getEdgeValues()}})))
    return failure();
  if (!getBeta().empty() && (getBeta().size() != 3 || !getRoot()))
    return emitOpError("beta is three vectors, and needs a root");
  SmallVector<std::pair<StringRef, Value>> likeResult{{"root", getRoot()}};
  for (Value third : getBeta())
    likeResult.emplace_back("beta", third);
  return verifyWidths(*this, getResult(), likeResult);
}

LogicalResult AgnnOp::verify() {
  if (failed(verifyLoops(*this)) || failed(verifyWidth(*this, "beta", getBeta(), 1)))
    return failure();
  return verifyWidths(*this, getFeatures(), {{"the result", getResult()}});
}

LogicalResult BiasOp::verify() { return verifyBias(*this, getBias(), getResult()); }

LogicalResult ActivateOp::verify() {
  if (getAlpha() && getFunction() != Activation::LeakyRelu && getFunction() != Activation::Elu)
    return emitOpError() << stringifyActivation(getFunction()) << " takes no alpha";
  return success();
}

float ActivateOp::getAlphaOrDefault() {
  if (std::optional<APFloat> alpha = getAlpha())
    return alpha->convertToFloat();
  return getFunction() == Activation::LeakyRelu ? 0.01F : 1.0F;
}

} // namespace gnn
