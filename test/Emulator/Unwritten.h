// The NaN that marks shared memory that nothing has written. Arithmetic keeps a NaN's payload, so
// the mark reaches whatever is computed from such memory, and it is lost where a kernel masks that.
#ifndef GNN_TEST_EMULATOR_UNWRITTEN_H
#define GNN_TEST_EMULATOR_UNWRITTEN_H

#include <bit>
#include <cstdint>

namespace gnn::emulator {

/// A NaN in f16 and in bf16, and the upper half of a quiet one in f32.
constexpr uint16_t kUnwrittenBits = 0xFFD5;
constexpr float kUnwritten = std::bit_cast<float>(uint32_t{kUnwrittenBits} << 16);

/// The sign doesn't count, since a negation changes it.
inline bool isUnwritten(float value) {
  return (std::bit_cast<uint32_t>(value) >> 16 | 0x8000) == kUnwrittenBits;
}

} // namespace gnn::emulator

#endif
