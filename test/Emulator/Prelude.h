// What nvcc gives every file, so that emitted CUDA compiles as host C++ with `-include Prelude.h`.
// It includes no system header, because it is compiled again for every test case.
#ifndef GNN_TEST_EMULATOR_PRELUDE_H
#define GNN_TEST_EMULATOR_PRELUDE_H

#include "Device.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.

#define __global__
#define __launch_bounds__(...)

extern "C" {
float ceilf(float), cosf(float), erff(float), exp2f(float), expf(float), expm1f(float);
float fabsf(float), floorf(float), log1pf(float), log2f(float), logf(float), sinf(float);
float sqrtf(float), tanf(float), tanhf(float), sinhf(float), coshf(float), atan2f(float, float);
float asinf(float), acosf(float), atanf(float), asinhf(float), acoshf(float), atanhf(float);
float copysignf(float, float), fmaxf(float, float), fminf(float, float), powf(float, float);
float fmaf(float, float, float);
}

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline bool isfinite(float x, int line = __builtin_LINE()) {
  return gnn::untyped::isFinite(x, line);
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

#define GNN_MIN_AND_MAX(Type)                                                                      \
  inline Type min(Type a, Type b) { return a < b ? a : b; }                                        \
  inline Type max(Type a, Type b) { return a < b ? b : a; }
GNN_MIN_AND_MAX(int)
GNN_MIN_AND_MAX(unsigned)
GNN_MIN_AND_MAX(long long)
GNN_MIN_AND_MAX(unsigned long long)

// NOLINTEND(readability-identifier-naming)

namespace gnn::emulator {

template <typename T>
constexpr char kParameterKind = '?';
template <>
constexpr char kParameterKind<int> = 'i';
template <typename T>
constexpr char kParameterKind<T *> = 'p';

/// Calls `kernel` with arguments as cudaLaunchKernel takes them, unless they are null.
/// Returns a letter for each of its parameters: `p` for a pointer and `i` for an int.
template <typename... Parameters>
const char *enter(void (*kernel)(Parameters...), void **arguments) {
  static constexpr char kinds[] = {kParameterKind<Parameters>..., 0};
  // Braces evaluate in order, where a function call's parentheses need not.
  struct Call {
    Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  if (arguments)
    Call{kernel, *static_cast<Parameters *>(*arguments++)...};
  return kinds;
}

} // namespace gnn::emulator

#define GNN_EMULATOR_ENTRY(kernel)                                                                 \
  extern "C" const char *gnn_enter_##kernel(void **gnn_arguments) {                                \
    return gnn::emulator::enter(kernel, gnn_arguments);                                            \
  }

#endif
