#include "runtime/CAPI/Handles.h"

namespace gnn::runtime::capi {

HostRun bindOnHost(const Executable & /*executable*/, const Graphs & /*graphs*/) {
  throw Error(ErrorKind::Unavailable, "libgnnc-runtime runs models on a GPU only; for a graph on "
                                      "the CPU, link libgnnc, which has the interpreter");
}

} // namespace gnn::runtime::capi
