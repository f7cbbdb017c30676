// As much of a libcuda.so.1 for CUDA 11.8 as the CUDA runtime uses before it gives up.

#include <map>
#include <string>

extern "C" int cuDriverGetVersion(int *version) {
  *version = 11080;
  return 0;
}

extern "C" int cuInit(unsigned /*flags*/) { return 0; }

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cuGetProcAddress_v2(const char *name, void **function, int /*version*/,
                                   unsigned long long /*flags*/, int * /*status*/) {
  std::map<std::string, void *> known = {
      {"cuDriverGetVersion", reinterpret_cast<void *>(&cuDriverGetVersion)},
      {"cuGetProcAddress", reinterpret_cast<void *>(&cuGetProcAddress_v2)},
      {"cuInit", reinterpret_cast<void *>(&cuInit)}};
  *function = known[name];
  return 0;
}
