#include "test/Emulator/Block.h"
#include "test/Emulator/Device.h"
#include "test/Emulator/Report.h"
#include "test/Emulator/Unwritten.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

namespace gnn {
inline namespace device {

using namespace emulator;

float widen(f16 value) {
  return value.bits == kUnwrittenBits ? kUnwritten : __half2float(__half_raw{value.bits});
}

float widen(bf16 value) { return __bfloat162float(__nv_bfloat16_raw{value.bits}); }

unsigned short untyped::narrow(Half type, float value) {
  if (isUnwritten(value))
    return kUnwrittenBits;
  return type == Half::F16 ? __half_raw(__float2half_rn(value)).x
                           : __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
}

// Kernels compute a sum again if it isn't finite, which would hide the read that spoiled it.
bool untyped::isFinite(float value, int line) {
  if (isUnwritten(value)) {
    at("isfinite", line);
    fail("a value is computed from shared memory that nothing has written");
  }
  return std::isfinite(value);
}

// PTX orders -0 below +0.
float maximum(float a, float b) {
  if (std::isunordered(a, b))
    return NAN;
  return a > b || (a == b && !std::signbit(a)) ? a : b;
}

float minimum(float a, float b) { return std::isunordered(a, b) ? NAN : -maximum(-a, -b); }

float exp2_fast(float value) { return value < -126 ? 0 : std::exp2(value); }

float log2_fast(float value) { return std::log2(value); }

float divide_fast(float dividend, float divisor) { return dividend / divisor; }

// Kernels can't inline it, so nothing is contracted across it.
float settle(float value) { return value; }

int half_masks(int word, int bit) {
  return static_cast<int>((static_cast<unsigned>(word) >> bit & 0x10001) * 0xFFFF);
}

} // namespace device
} // namespace gnn
