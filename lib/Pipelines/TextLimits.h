#ifndef GNN_LIB_PIPELINES_TEXTLIMITS_H
#define GNN_LIB_PIPELINES_TEXTLIMITS_H

#include "llvm/ADT/StringRef.h"

namespace gnn {

/// Throws a runtime::Error, starting with `name`, if the MLIR is past docs/reference/limits.md.
/// Call it before parsing users' text: MLIR's parser and printer recurse without a bound.
void checkTextLimits(llvm::StringRef text, llvm::StringRef name);

} // namespace gnn

#endif
