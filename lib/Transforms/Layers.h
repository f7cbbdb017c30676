// Each layer in terms of primitives, made at the builder's insertion point.
#ifndef GNN_LIB_TRANSFORMS_LAYERS_H
#define GNN_LIB_TRANSFORMS_LAYERS_H

#include "lib/Transforms/FormulaBuilder.h"

namespace gnn {

// Each returns the layer's first result. If it has a second, they replace its uses themselves.
mlir::Value decomposeAttention(mlir::ImplicitLocOpBuilder &builder, GatOp op);
mlir::Value decomposeAttention(mlir::ImplicitLocOpBuilder &builder, Gatv2Op op);
mlir::Value decomposeAttention(mlir::ImplicitLocOpBuilder &builder, TransformerOp op);
mlir::Value decomposeAttention(mlir::ImplicitLocOpBuilder &builder, AgnnOp op);

Term leakyRelu(Term x, Operand auto slope) {
  return select(compare(x, Predicate::OGT, 0.0), x, x * slope);
}

/// 1 over a row's length, or over 1e-12 if that is more, as in torch's `normalize`.
inline Term inverseLength(Term x) {
  return apply<mlir::math::RsqrtOp>(maximum(headSum(x * x, 1, x.width()), 1e-24));
}

/// The features of a layer's destinations, which are its sources' unless it is given others.
template <typename Layer>
mlir::Value getOwnFeatures(Layer op) {
  return op.getDestinations() ? op.getDestinations() : op.getFeatures();
}

} // namespace gnn

#endif
