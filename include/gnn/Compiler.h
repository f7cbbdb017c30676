#ifndef GNN_COMPILER_H
#define GNN_COMPILER_H

#include "runtime/Execution/Executable.h"
#include "runtime/Graph/Profile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace gnn {

/// Adds gnnc's dialects, and the upstream ones that its IR uses.
void registerDialects(mlir::DialectRegistry &registry);
/// Registers every pass and pipeline for use by name.
void registerPasses();

// On failure, the functions below have emitted a diagnostic.

/// The module's one model, at whatever stage of compilation it is. Any old syntax in it is
/// first replaced, as by `--gnn-upgrade`.
mlir::FailureOr<mlir::func::FuncOp> findModel(mlir::ModuleOp module);

/// The model's tensor arguments and results, with what each dynamic dimension counts.
mlir::FailureOr<runtime::Signature> getSignature(mlir::func::FuncOp model);

/// Forces techniques on or off, from a list such as "tiles,no-reorder".
mlir::LogicalResult setTechniques(mlir::ModuleOp module, llvm::StringRef list);

enum class GradientStage { Both, Forward, Backward, Gradients };

/// Makes the model compute gradients, as `--gnn-differentiate` does. The indices count tensor
/// arguments only, and the gradients come in the order of the arguments.
mlir::LogicalResult differentiate(mlir::ModuleOp module, GradientStage stage,
                                  llvm::ArrayRef<unsigned> wrtTensorIndices);

/// Takes the module in place through whatever is left of the pipeline, and serializes the result.
/// A profile, schedule or target that the module already has is kept.
mlir::FailureOr<runtime::Executable> compile(mlir::ModuleOp module, const runtime::Profile &profile,
                                             llvm::StringRef arch);

} // namespace gnn

#endif
