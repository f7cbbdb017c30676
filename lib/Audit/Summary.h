#ifndef GNN_LIB_AUDIT_SUMMARY_H
#define GNN_LIB_AUDIT_SUMMARY_H

#include "lib/Audit/Json.h"

namespace gnn::audit {

/// Prints a report that this process has made, for a person to read.
void printSummary(const Json &run);

} // namespace gnn::audit

#endif
