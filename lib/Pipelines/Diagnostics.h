#ifndef GNN_LIB_PIPELINES_DIAGNOSTICS_H
#define GNN_LIB_PIPELINES_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"

namespace gnn {

/// A handler for diagnostics with no place in the source, such as those about an option or a graph
/// file, which MLIR would print after `<unknown>:0:`. Register it after the handler for the rest.
mlir::DiagnosticEngine::HandlerTy unlocatedPrinter(llvm::raw_ostream &out);

} // namespace gnn

#endif
