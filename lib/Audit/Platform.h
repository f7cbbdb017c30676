#ifndef GNN_LIB_AUDIT_PLATFORM_H
#define GNN_LIB_AUDIT_PLATFORM_H

#include "lib/Audit/Accelerator.h"
#include "lib/Audit/Json.h"

namespace gnn::audit {

/// A report's `device`. With no accelerator, it is the interpreter.
Json describeDevice(const std::optional<Accelerator> &accelerator);

/// A report's `versions`: those of the libraries that ran the executable at the place.
Json describeVersions(const runtime::Place &place, const runtime::Executable &executable);

} // namespace gnn::audit

#endif
