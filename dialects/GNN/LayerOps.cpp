#include "dialects/GNN/Verifiers.h"

using namespace mlir;

namespace gnn {

static LogicalResult verifyBias(Operation *op, Value bias, Value result) {
  if (widthOf(bias) == widthOf(result))
    return success();
  return op->emitOpError("bias has ")
         << widthOf(bias) << " elements, but the result has " << widthOf(result) << " columns";
}

LogicalResult GcnOp::verify() {
  if (addsSelfLoops() && !getNormalize())
    return emitOpError("adds self loops only when it normalizes");
  if (addsSelfLoops() && getGraph().getDefiningOp<SelfLoopsOp>())
    return emitOpError("is given a graph that has its self loops already; set self_loops = false");
  if (failed(verifyProduct(*this, getFeatures(), getWeight(), getResult())))
    return failure();
  return getBias() ? verifyBias(*this, getBias(), getResult()) : success();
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
