#ifndef GNN_LIB_TARGET_CUDA_SPELLING_H
#define GNN_LIB_TARGET_CUDA_SPELLING_H

#include "lib/Target/CUDA/Expression.h"
#include "mlir/IR/Operation.h"

namespace gnn::cuda {

// These take values of a prepared kernel.

/// The value's name if it has one, and otherwise the expression that computes it.
Expression spell(mlir::Value value);

/// The opposite of an `i1`.
Expression spellNegation(mlir::Value condition);

/// `pointer[index]`, or a variable's bare name.
Expression spellElement(mlir::Value pointer, mlir::Value index);

/// A primitive's call into the device header.
Expression spellCall(mlir::Operation *primitive);

/// The binary operator that computes the op from its operands as they are, or "" if there is none.
llvm::StringRef plainOperator(mlir::Operation *op);

} // namespace gnn::cuda

#endif
