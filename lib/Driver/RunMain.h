#ifndef GNN_LIB_DRIVER_RUNMAIN_H
#define GNN_LIB_DRIVER_RUNMAIN_H

#include "lib/Audit/Accelerator.h"

namespace gnn {

/// Is given the value of --arch, which may be empty. Throws an `Unavailable` runtime::Error if
/// there is no accelerator.
using OpenAccelerator = std::function<audit::Accelerator(const std::string &arch)>;

/// The whole of gnn-run. Returns the exit status.
int runMain(int argc, char **argv, const OpenAccelerator &openAccelerator);

} // namespace gnn

#endif
