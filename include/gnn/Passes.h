#ifndef GNN_PASSES_H
#define GNN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace gnn {

#define GEN_PASS_DECL
#include "gnn/Passes.h.inc"

} // namespace gnn

#endif
