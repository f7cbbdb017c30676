#ifndef GNN_LIB_AUDIT_VERIFIER_H
#define GNN_LIB_AUDIT_VERIFIER_H

#include "lib/Audit/Json.h"

namespace gnn::audit {

/// Compares a run with a recorded one, a section of the report at a time.
class Verifier {
public:
  /// `recorded` was read from `path`, and must outlive the verifier.
  Verifier(std::string path, const Json &recorded) : path(std::move(path)), recorded(recorded) {}

  /// Prints any differences at once, since they may be why the run then fails.
  void compare(const std::string &section, const Json &now);
  void compareOutputFile(const std::string &file, const std::string &sha256);
  /// Says that the runs match, or rejects with what doesn't.
  void conclude() const;

private:
  void compareTensors(const std::string &kind, const Json &now, const Json &then);
  void compareHashed(const std::string &what, const Json &now, const Json &then);

  std::string path;
  const Json &recorded;
  std::vector<std::string> mismatches;
  bool outputsMatch = false;
};

} // namespace gnn::audit

#endif
