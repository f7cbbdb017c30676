// Runs the soak's cases in the emulator.
#include "test/Emulator/EmulatedBackend.h"
#include "test/Soak/RunCases.h"

int main(int argc, char **argv) {
  return gnn::soak::runCases(argc, argv, {}, [](const gnn::runtime::Executable &executable) {
    return gnn::emulator::createEmulatedBackend(executable, gnn::emulator::orderFromEnvironment());
  });
}
