#include "runtime/Cuda/Cubin.h"

#include <elf.h>

#include <cstdint>

namespace gnn::runtime {
namespace {

template <typename T>
T readAt(std::string_view bytes, size_t offset) {
  T value{};
  bytes.copy(reinterpret_cast<char *>(&value), sizeof(T), offset);
  return value;
}

/// From an instruction's first word. The code that sets up a stack has other opcodes, as it takes
/// constants.
bool writesR1FromRegisters(uint32_t word) {
  constexpr uint32_t kOpcodeGroup = 0xF80, kOfRegisters = 0x200;
  return (word & kOpcodeGroup) == kOfRegisters && (word >> 16 & 0xFF) == 1;
}

} // namespace

bool overwritesStackPointer(std::string_view cubin) {
  constexpr size_t kInstructionBytes = 16;
  auto file = readAt<Elf64_Ehdr>(cubin, 0);
  for (size_t index = 0; index < file.e_shnum; ++index) {
    auto section = readAt<Elf64_Shdr>(cubin, file.e_shoff + index * file.e_shentsize);
    if (!(section.sh_flags & SHF_EXECINSTR))
      continue;
    for (size_t offset = 0; offset < section.sh_size; offset += kInstructionBytes)
      if (writesR1FromRegisters(readAt<uint32_t>(cubin, section.sh_offset + offset)))
        return true;
  }
  return false;
}

} // namespace gnn::runtime
