#ifndef GNN_LIB_COMMANDLINE_FILEFLAGS_H
#define GNN_LIB_COMMANDLINE_FILEFLAGS_H

#include "llvm/ADT/ArrayRef.h"

namespace gnn::cli {

/// LLVM takes whatever follows an option as its value. This rejects a flag in that place, after any
/// option whose value is described as FILE or MAP. Call it just before parsing.
void rejectFlagsAsFileNames(llvm::ArrayRef<const char *> arguments);

} // namespace gnn::cli

#endif
