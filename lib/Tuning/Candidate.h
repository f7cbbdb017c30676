#ifndef GNN_LIB_TUNING_CANDIDATE_H
#define GNN_LIB_TUNING_CANDIDATE_H

#include "lib/Tuning/Timer.h"
#include "runtime/Support/Error.h"

#include <cmath>
#include <optional>
#include <span>

namespace gnn::tuning {

/// A scheduled model that is to be timed. Its methods keep a failure that is its own, such as a
/// schedule that doesn't fit the GPU, and throw any other.
struct Candidate {
  void compile();
  /// Keeps the shortest time so far.
  void measure(Timer &timer);

  std::string text;
  runtime::Executable executable = {};
  std::optional<runtime::Error> failure = {};
  double ms = INFINITY;
};

/// Compiles them on all cores, down to the GPU's code.
void compileAll(std::span<Candidate> candidates, const Timer &timer);

} // namespace gnn::tuning

#endif
