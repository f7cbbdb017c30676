#ifndef GNN_LIB_INTERPRETER_EXECUTE_H
#define GNN_LIB_INTERPRETER_EXECUTE_H

#include "lib/Interpreter/Arithmetic.h"

#include "mlir/IR/Operation.h"

#include <deque>

namespace gnn::reference {

/// What a model's values are so far. Its tensors have two dimensions, as Arithmetic.h's do.
struct Values {
  llvm::DenseMap<mlir::Value, const Adjacency *> graphs;
  llvm::DenseMap<mlir::Value, TensorView> tensors;
  std::deque<Adjacency> ownedGraphs;
  std::deque<HostTensor> ownedTensors;
  /// Whether each step of a formula is rounded to float32.
  bool roundsSteps = false;
};

std::optional<ElementType> findElementType(mlir::Type type);
/// The rows that a tensor of this shape has in `Values`.
int64_t rowsOf(mlir::Value tensor, const runtime::Shape &shape);

/// Adds the op's results to `values`.
void execute(mlir::Operation &op, Values &values);

} // namespace gnn::reference

#endif
