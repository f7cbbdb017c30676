// Runs the soak's cases on the GPU.
#include "runtime/Cuda/Gpu.h"
#include "test/Soak/RunCases.h"

int main(int argc, char **argv) {
  gnn::runtime::Place place;
  place.device = 0;
  return gnn::soak::runCases(argc, argv, place, [&](const gnn::runtime::Executable &executable) {
    return createGpuBackend(executable, place);
  });
}
