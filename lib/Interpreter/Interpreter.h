#ifndef GNN_LIB_INTERPRETER_INTERPRETER_H
#define GNN_LIB_INTERPRETER_INTERPRETER_H

#include "runtime/Graph/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <span>
#include <vector>

namespace gnn {

using Disturbance = llvm::function_ref<void(runtime::HostTensor &)>;

/// Runs a verified model, at any stage of compilation, on the CPU. Each op is computed in float64,
/// and its result is rounded to its tensor type. `inputs` are the model's tensor arguments, in
/// order, on the host. On failure a diagnostic has been emitted; nothing is thrown.
///
/// `disturb` may change each op's results before they are read. It gets no maximum or minimum,
/// which its gradient compares with the candidates. With it, formulas compute in float32.
mlir::FailureOr<std::vector<runtime::HostTensor>>
interpret(mlir::func::FuncOp model, std::span<const runtime::EdgeList> graphs,
          std::span<const runtime::TensorView> inputs, Disturbance disturb = nullptr);

} // namespace gnn

#endif
