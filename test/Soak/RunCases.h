#ifndef GNN_TEST_SOAK_RUNCASES_H
#define GNN_TEST_SOAK_RUNCASES_H

#include "runtime/Execution/Backend.h"
#include "runtime/Support/Memory.h"

#include <functional>
#include <memory>

namespace gnn::soak {

using CreateBackend = std::function<std::unique_ptr<runtime::Backend>(const runtime::Executable &)>;

/// Takes gnn-run's command line, but each --graph is a case of a model with one graph. The model is
/// compiled once, for the first. Each case's inputs come from the seed after the last one's.
///
/// Prints a verdict for each, and stops at the first that fails. Returns the exit status.
int runCases(int argc, char **argv, const runtime::Place &place,
             const CreateBackend &createBackend);

} // namespace gnn::soak

#endif
