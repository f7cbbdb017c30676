#ifndef GNN_LIB_AUDIT_JSON_H
#define GNN_LIB_AUDIT_JSON_H

#include <nlohmann/json_fwd.hpp>

namespace gnn::audit {

/// A report, or a part of one. docs/reference/reports.md describes the format.
using Json = nlohmann::ordered_json;

} // namespace gnn::audit

#endif
