// gnn-run, with the emitted CUDA running on the CPU.
#include "lib/Driver/RunMain.h"
#include "runtime/Support/Error.h"
#include "test/Emulator/EmulatedBackend.h"

#include <chrono>
#include <cstdlib>

using gnn::emulator::orderFromEnvironment;

/// Pretends that 100 W are drawn, in steps of 50 ms.
static gnn::audit::EnergyCounter openFakeCounter() {
  if (!std::getenv("GNN_EMULATOR_ENERGY"))
    throw gnn::runtime::Error(gnn::runtime::ErrorKind::Unavailable,
                              "the emulator has no energy counter");
  return [] {
    auto steps =
        std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(50);
    return 5.0 * steps;
  };
}

int main(int argc, char **argv) {
  return gnn::runMain(argc, argv, [](const std::string &arch) {
    return gnn::audit::Accelerator{.name = "emulator",
                                   .arch = arch.empty() ? "sm_90a" : arch,
                                   .place = {},
                                   .createBackend =
                                       [order = orderFromEnvironment()](const auto &model) {
                                         return gnn::emulator::createEmulatedBackend(model, order);
                                       },
                                   .openEnergyCounter = openFakeCounter};
  });
}
