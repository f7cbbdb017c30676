#ifndef GNN_RUNTIME_GRAPH_PLAN_H
#define GNN_RUNTIME_GRAPH_PLAN_H

#include "runtime/Graph/GraphPath.h"
#include "runtime/Support/Memory.h"

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace gnn::runtime {

class Completion;

/// Names a layout of a graph's arrays. docs/internals/plans.md lists the kinds and parameters.
struct PlanFormat {
  std::string kind;
  std::map<std::string, int64_t> parameters;
  GraphPath graph = {};

  // Not defaulted here, which CUDA 12's compiler rejects for a map.
  bool operator==(const PlanFormat &) const;
  std::strong_ordering operator<=>(const PlanFormat &) const;
};

/// A graph's arrays in one format, and the counts that size launches and scratch buffers.
struct Plan {
  /// Both reject a name that the format doesn't have. An empty array is a null pointer.
  void *array(const std::string &name) const;
  int64_t count(const std::string &name) const;

  std::map<std::string, Buffer> arrays;
  std::map<std::string, int64_t> counts;
  /// Set if the arrays may still be being written. A stream must wait for it before it reads them.
  std::shared_ptr<const Completion> completion = nullptr;
  /// What that work reads.
  std::vector<Buffer> inputs = {};
};

} // namespace gnn::runtime

#endif
