#include "lib/Audit/Meters/Nvml.h"
#include "lib/Driver/RunMain.h"
#include "runtime/Cuda/Gpu.h"

using namespace gnn::runtime;

int main(int argc, char **argv) {
  return gnn::runMain(argc, argv, [](const std::string & /*arch*/) {
    Place place;
    place.device = 0;
    GpuInfo gpu = describeGpu(place.device);
    return gnn::audit::Accelerator{
        gpu.name, gpu.arch, place,
        [place](const Executable &executable) { return createGpuBackend(executable, place); },
        [place] { return gnn::audit::openEnergyCounter(gnn::audit::uuidOf(place.device)); }};
  });
}
