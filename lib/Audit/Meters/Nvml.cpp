#include "lib/Audit/Meters/Nvml.h"

#include "runtime/Cuda/SharedLibrary.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Memory.h"

#include <dlfcn.h>

#include <array>
#include <iomanip>

// nvml.h is a package of its own, which these few declarations make unnecessary. A status is 0 for
// success.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int nvmlInit_v2();
const char *nvmlErrorString(int status);
int nvmlSystemGetDriverVersion(char *version, unsigned length);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetTotalEnergyConsumption(void *device, unsigned long long *millijoules);
}
// NOLINTEND(readability-identifier-naming)

namespace gnn::audit {

using namespace runtime;

namespace {

/// Unlike a toolkit's SharedLibrary, the driver's is wherever the system looks.
struct DriverLibrary {
  DriverLibrary() {
    if (!handle)
      throw Error(ErrorKind::Unavailable, concat("NVML can't be opened: ", dlerror()));
  }

  void *symbol(const char *name) const {
    if (void *address = dlsym(handle, name))
      return address;
    throw Error(ErrorKind::Unavailable, concat("NVML has no function ", name));
  }

  void *handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
};

struct Nvml {
  static const Nvml &get() {
    static const Nvml nvml;
    return nvml;
  }

  Nvml() { check(nvmlInit_v2(), "start"); }

  void check(int status, std::string_view action) const {
    if (status != 0)
      throw Error(ErrorKind::Unavailable,
                  concat("NVML can't ", action, ": ", nvmlErrorString(status)));
  }

  DriverLibrary library;
  GNN_IMPORT(nvmlDeviceGetHandleByUUID);
  GNN_IMPORT(nvmlDeviceGetTotalEnergyConsumption);
  GNN_IMPORT(nvmlErrorString);
  GNN_IMPORT(nvmlInit_v2); // NOLINT(readability-identifier-naming)
  GNN_IMPORT(nvmlSystemGetDriverVersion);
};

} // namespace

cudaUUID_t uuidOf(int device) {
  cudaDeviceProp properties{};
  checkCuda(cudaGetDeviceProperties(&properties, device), "querying the GPU");
  return properties.uuid;
}

std::string nvmlNameOf(const cudaUUID_t &uuid) {
  std::string name = "GPU";
  for (int i = 0; i < std::ssize(uuid.bytes); ++i) {
    bool startsGroup = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    name += concat(startsGroup ? "-" : "", std::hex, std::setfill('0'), std::setw(2),
                   uuid.bytes[i] & 0xFF);
  }
  return name;
}

EnergyCounter openEnergyCounter(const cudaUUID_t &uuid) {
  const Nvml &nvml = Nvml::get();
  std::string name = nvmlNameOf(uuid);
  void *device = nullptr;
  nvml.check(nvml.nvmlDeviceGetHandleByUUID(name.c_str(), &device), "find " + name);
  return [&nvml, device] {
    unsigned long long millijoules = 0;
    nvml.check(nvml.nvmlDeviceGetTotalEnergyConsumption(device, &millijoules),
               "read the energy counter");
    return static_cast<double>(millijoules) / 1000;
  };
}

std::string driverRelease() {
  const Nvml &nvml = Nvml::get();
  std::array<char, 80> release{};
  nvml.check(nvml.nvmlSystemGetDriverVersion(release.data(), release.size()),
             "give the driver's version");
  return release.data();
}

} // namespace gnn::audit
