#ifndef GNN_LIB_PIPELINES_TOOLFILES_H
#define GNN_LIB_PIPELINES_TOOLFILES_H

#include "mlir/Support/ToolUtilities.h"
#include "llvm/Support/MemoryBuffer.h"

namespace gnn {

using TextHandler = llvm::function_ref<mlir::LogicalResult(std::unique_ptr<llvm::MemoryBuffer>,
                                                           llvm::raw_ostream &)>;

/// Runs an MLIR tool from one file to another; "-" is a standard stream. Unlike MLIR's own drivers,
/// it checks the input's limits, never overwrites the input, and replaces the output only with a
/// whole result. On failure, the cause has been printed.
mlir::LogicalResult processFile(const std::string &inputPath, const std::string &outputPath,
                                TextHandler process);

/// For `process` to call with each other file that it reads. `role` is what the error calls it.
void rejectOverwriting(const std::string &outputPath, const std::string &path,
                       std::string_view role);

} // namespace gnn

#endif
