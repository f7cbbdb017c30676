#include "lib/Driver/RunMain.h"
#include "runtime/Cuda/Gpu.h"

int main(int argc, char **argv) {
  return gnn::runMain(argc, argv, [](const std::string & /*arch*/) {
    gnn::runtime::Place place;
    place.device = 0;
    gnn::runtime::GpuInfo gpu = gnn::runtime::describeGpu(place.device);
    return gnn::Accelerator{gpu.name, gpu.arch, place, [place](const auto &executable) {
                              return gnn::runtime::createGpuBackend(executable, place);
                            }};
  });
}
