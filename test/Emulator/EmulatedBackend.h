#ifndef GNN_TEST_EMULATOR_EMULATEDBACKEND_H
#define GNN_TEST_EMULATOR_EMULATEDBACKEND_H

#include "runtime/Execution/Backend.h"
#include "test/Emulator/Launch.h"

namespace gnn::emulator {

/// What GNN_EMULATOR_ORDER says.
Order orderFromEnvironment();

/// Runs an executable's steps on host memory, each at the moment it is enqueued.
std::unique_ptr<runtime::Backend> createEmulatedBackend(const runtime::Executable &executable,
                                                        Order order = Order::Mixed);

} // namespace gnn::emulator

#endif
