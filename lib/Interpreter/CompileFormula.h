#ifndef GNN_LIB_INTERPRETER_COMPILEFORMULA_H
#define GNN_LIB_INTERPRETER_COMPILEFORMULA_H

#include "lib/Interpreter/Formula.h"

#include "mlir/IR/Operation.h"

namespace gnn::reference {

/// The op's formula on these tensors, with a result as wide as each of the op's.
Formula compileFormula(mlir::Operation *op, mlir::ValueRange inputs, bool roundsSteps);

} // namespace gnn::reference

#endif
