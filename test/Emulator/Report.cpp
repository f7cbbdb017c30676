#include "test/Emulator/Report.h"

#include "test/Emulator/Block.h"

#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <iostream>

// New memory is all ones: NaN in every float type, and -1 as an index. The wide red zones catch
// an access that strays by a row. Checking returned frames would give each fiber a second stack.
// A short quarantine lets memory be used again while the CPU's cache still holds it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) const char *__asan_default_options() {
  return "malloc_fill_byte=255:max_malloc_fill_size=2147483647:redzone=256:malloc_context_size=8:"
         "quarantine_size_mb=16:detect_stack_use_after_return=0:detect_leaks=0:print_legend=0";
}

namespace gnn::emulator {
namespace {

std::string describePosition(const Block &block) {
  std::string text =
      runtime::concat("  in ", block.grid.kernel, ", block ", block.index, " of slab ", block.slab);
  return block.running ? runtime::concat(text, ", thread ", block.running->index) : text;
}

std::string describeBadAddress(const void *address) {
  const SharedMemory &shared = Block::current->shared;
  return shared.isNear(address) ? shared.describeBadAddress(address) : "out-of-bounds access";
}

std::string describeState(const Thread &thread) {
  return thread.fiber.hasEnded() ? "ended" : runtime::concat("waiting in ", thread.site);
}

/// Whether some lanes wait for their warp, and another has gone where it can't come back from.
bool hasDivergentWarp(const Block &block) {
  for (size_t i = 0; i < block.warps.size() * kLanes; ++i) {
    bool isGone = i >= block.threads.size() || block.threads[i].fiber.hasEnded() ||
                  block.threads[i].site.primitive == "sync_block";
    if (isGone && block.warps[i / kLanes].meeting.arrived > 0)
      return true;
  }
  return false;
}

/// Answers most of `checkAccess`'s questions several times faster than the sanitizer's own call.
bool hasClearShadow(const void *pointer, size_t bytes) {
  static const auto mapping = [] {
    std::pair<size_t, size_t> scaleAndOffset;
    __asan_get_shadow_mapping(&scaleAndOffset.first, &scaleAndOffset.second);
    return scaleAndOffset;
  }();
  auto [scale, offset] = mapping;
  auto first = reinterpret_cast<uintptr_t>(pointer);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the sanitizer gives the shadow's place as a number.
  const auto *shadow = reinterpret_cast<const char *>(offset);
  for (uintptr_t granule = first >> scale; granule <= (first + bytes - 1) >> scale; ++granule)
    if (shadow[granule] != 0)
      return false;
  return true;
}

} // namespace

std::ostream &operator<<(std::ostream &out, const Site &site) {
  return out << site.primitive << " at line " << site.line;
}

void report(const std::string &fault) {
  const Block &block = *Block::current;
  std::cerr << "emulator: " << fault << "\n" << describePosition(block);
  if (block.running)
    std::cerr << ", " << block.running->site;
  std::cerr << "\n";
  std::_Exit(1);
}

void reportStall() {
  const Block &block = *Block::current;
  std::string text = hasDivergentWarp(block) ? "divergent warp operation: not all 32 lanes arrive"
                                             : "deadlock: no thread can run";
  const std::vector<Thread> &threads = block.threads;
  for (size_t first = 0, end = 0; first < threads.size(); first = end) {
    std::string state = describeState(threads[first]);
    while (end < threads.size() && describeState(threads[end]) == state)
      ++end;
    text += runtime::concat("\n  threads ", first, " to ", end - 1, ": ", state);
  }
  report(text);
}

void checkAccess(const void *pointer, size_t bytes, size_t alignment) {
  if (!pointer)
    fail("out-of-bounds access: a null pointer");
  if (size_t excess = reinterpret_cast<uintptr_t>(pointer) & (alignment - 1))
    fail("misaligned access: the address is ", excess, " bytes past a multiple of ", alignment);
  if (hasClearShadow(pointer, bytes))
    return;
  if (void *bad = __asan_region_is_poisoned(const_cast<void *>(pointer), bytes)) {
    if (!Block::current->shared.isNear(bad))
      __asan_describe_address(bad);
    fail(describeBadAddress(bad));
  }
}

void explainSanitizerReports() {
  __asan_set_error_report_callback([](const char *) {
    if (Block::current)
      std::cerr << "emulator: " << describeBadAddress(__asan_get_report_address()) << "\n"
                << describePosition(*Block::current) << "\n";
  });
}

} // namespace gnn::emulator
