#ifndef GNN_LIB_AUDIT_REPORTFILE_H
#define GNN_LIB_AUDIT_REPORTFILE_H

#include "lib/Audit/Json.h"

namespace gnn::audit {

/// The `name` of the device in a report of a run with no accelerator.
inline constexpr const char *kInterpreter = "interpreter";

/// The format's name and version, and the time.
Json startReport();
void writeReport(const std::string &path, const Json &report);
/// Rejects a report of a later version, and one that lacks anything that --verify reads.
Json readReport(const std::string &path);

/// A name or a path. JSON's strings hold only UTF-8, so any other becomes {"hex": its bytes}.
Json encodeText(const std::string &bytes);
std::string decodeText(const Json &text);

/// A value on one line, with any control characters escaped.
std::string shown(const Json &value);

} // namespace gnn::audit

#endif
