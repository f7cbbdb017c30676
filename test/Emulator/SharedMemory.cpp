#include "test/Emulator/SharedMemory.h"

#include "test/Emulator/Report.h"
#include "test/Emulator/Unwritten.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>

namespace gnn::emulator {
namespace {

// As on a GPU, where the system keeps the first kilobyte.
constexpr int kFirstAddress = 1024;
constexpr int kGuardBytes = 512 << 10;
constexpr int kArenaBytes = 2 * kGuardBytes + SharedMemory::kMaxBytes;

/// The block's first byte, in an arena that is poisoned whenever no block uses it.
std::byte *base() {
  static std::byte *const first = [] {
    alignas(1024) static std::byte arena[kArenaBytes];
    __asan_poison_memory_region(arena, kArenaBytes);
    return arena + kGuardBytes;
  }();
  return first;
}

intptr_t offsetOf(const void *pointer) {
  return reinterpret_cast<intptr_t>(pointer) - reinterpret_cast<intptr_t>(base());
}

void markUnwritten(void *pointer, int bytes) {
  std::fill_n(static_cast<uint16_t *>(pointer), bytes / 2, kUnwrittenBits);
}

} // namespace

SharedMemory::SharedMemory(int bytes, int threads)
    : bytes(bytes), queues(threads), fencesNeeded(bytes / kPieceBytes) {
  __asan_unpoison_memory_region(base(), bytes);
  markUnwritten(base(), bytes);
}

SharedMemory::~SharedMemory() { __asan_poison_memory_region(base(), bytes + kPieceBytes); }

void *SharedMemory::atOffset(int offset) { return base() + offset; }

void *SharedMemory::atAddress(int address) { return atOffset(address - kFirstAddress); }

int SharedMemory::addressOf(const void *pointer) {
  return static_cast<int>(offsetOf(pointer)) + kFirstAddress;
}

bool SharedMemory::isNear(const void *pointer) {
  return offsetOf(pointer) >= -kGuardBytes && offsetOf(pointer) < kArenaBytes - kGuardBytes;
}

std::string SharedMemory::describeBadAddress(const void *pointer) const {
  int offset = static_cast<int>(offsetOf(pointer));
  if (offset < 0 || offset >= bytes)
    return runtime::concat("shared-memory overrun: byte ", offset, ", but the block has ", bytes);
  if (barriers.contains(offset & ~7))
    return runtime::concat("shared byte ", offset, " is used as data, but holds a barrier");
  return runtime::concat("shared byte ", offset, " is used while a copy to it is in flight");
}

void SharedMemory::check(const void *pointer, size_t bytes) {
  if (!isNear(pointer))
    fail("shared-memory overrun: the pointer is nowhere near shared memory");
  checkAccess(pointer, bytes, bytes);
}

// ASan can't poison less than 8 bytes, so a shorter copy's destination is only marked.
void SharedMemory::startCopy(int thread, void *to, const Piece &data, int size, bool needsFence) {
  check(to, size);
  markUnwritten(to, size);
  if (size >= 8)
    __asan_poison_memory_region(to, size);
  queues[thread].copies.emplace_back(to, data, size, needsFence);
}

void SharedMemory::land(CopiesSoFar copies) {
  for (CopyQueue &queue = queues[copies.thread]; queue.landed < copies.count; ++queue.landed) {
    const auto &[to, data, size, needsFence] = queue.copies[queue.landed];
    __asan_unpoison_memory_region(to, size);
    std::memcpy(to, &data, size);
    fencesNeeded[offsetOf(to) / kPieceBytes] = fences + needsFence;
  }
}

void SharedMemory::initBarrier(long long *pointer, int arrivals) {
  int offset = static_cast<int>(offsetOf(pointer));
  if (!barriers.contains(offset))
    check(pointer, sizeof *pointer);
  if (arrivals < 1 || arrivals >= 1 << 20)
    fail("a barrier needs 1 to 1048575 arrivals, not ", arrivals);
  __asan_poison_memory_region(pointer, sizeof *pointer);
  barriers[offset] = Barrier();
  barriers[offset].arrivals = arrivals;
}

Barrier &SharedMemory::barrier(long long *pointer) {
  auto found = barriers.find(static_cast<int>(offsetOf(pointer)));
  if (found == barriers.end())
    fail("the barrier at shared byte ", offsetOf(pointer), " is used before barrier_init");
  return found->second;
}

Piece SharedMemory::readThroughAsyncProxy(int address) const {
  const void *pointer = atAddress(address);
  check(pointer, kPieceBytes);
  if (fences < fencesNeeded[offsetOf(pointer) / kPieceBytes])
    fail("shared byte ", offsetOf(pointer), " was copied, but no fence_async_proxy has followed");
  Piece piece;
  std::memcpy(&piece, pointer, kPieceBytes);
  return piece;
}

} // namespace gnn::emulator
