#include "test/Emulator/Block.h"
#include "test/Emulator/Device.h"
#include "test/Emulator/Report.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace gnn {
inline namespace device {

using namespace emulator;

void *untyped::sharedArray(int offset, int line) {
  int bytes = at("shared_array", line).grid.sharedBytes;
  if (offset < 0 || offset >= bytes)
    fail("shared-memory overrun: an array starts at byte ", offset, ", but the block has ", bytes);
  return SharedMemory::atOffset(offset);
}

int shared_address(const void *pointer) { return SharedMemory::addressOf(pointer); }

void untyped::copy(void *to, const void *from, int bytes, int line) {
  at("copy", line);
  checkAccess(from, bytes, bytes);
  checkAccess(to, bytes, bytes);
  std::memmove(to, from, bytes);
}

void untyped::fetch(void *to, const void *from, bool valid, int bytes, int line) {
  at("fetch", line);
  checkAccess(to, bytes, 1);
  if (!valid) {
    std::span held(static_cast<uint8_t *>(to), bytes);
    if (std::ranges::any_of(held, std::identity()))
      std::ranges::fill(held, 0xFF);
    return;
  }
  checkAccess(from, bytes, bytes);
  std::memcpy(to, from, bytes);
}

void untyped::copyAsync(void *to, const void *from, bool valid, int bytes, int line) {
  Block &block = at("copy_async", line);
  Piece data{};
  if (valid) {
    checkAccess(from, bytes, bytes);
    std::memcpy(&data, from, bytes);
  }
  block.shared.startCopy(thread_index(), to, data, bytes);
}

void wait_for_copies() {
  SharedMemory &shared = Block::current->shared;
  shared.land(shared.copiesOf(thread_index()));
}

void fence_async_proxy() { Block::current->shared.fenceAsyncProxy(); }

void barrier_init(long long *barrier, int arrivals, int line) {
  at("barrier_init", line).shared.initBarrier(barrier, arrivals);
}

static void arrive(Block &block, Barrier &barrier) {
  if (++barrier.arrived == barrier.arrivals) {
    barrier.arrived = 0;
    barrier.parity ^= 1;
    barrier.finished.insert(barrier.finished.end(), barrier.covered.begin(), barrier.covered.end());
    barrier.covered.clear();
  }
  // Those whom this releases may overtake, which shows an arrival that comes too early.
  block.yield();
}

void barrier_arrive(long long *barrier, int line) {
  Block &block = at("barrier_arrive", line);
  arrive(block, block.shared.barrier(barrier));
}

void barrier_arrive_after_copies(long long *barrier, int line) {
  Block &block = at("barrier_arrive_after_copies", line);
  Barrier &state = block.shared.barrier(barrier);
  state.covered.push_back(block.shared.copiesOf(thread_index()));
  arrive(block, state);
}

void untyped::copyBulk(void *to, const void *from, long long *barrier, int bytes, int line) {
  Block &block = at("copy_bulk", line);
  if (bytes % kPieceBytes != 0 || bytes >= 1 << 20)
    fail("a bulk copy moves a multiple of 16 bytes, below 1 MiB, but not ", bytes);
  checkAccess(from, bytes, kPieceBytes);
  for (int offset = 0; offset < bytes; offset += kPieceBytes) {
    Piece data;
    std::memcpy(&data, static_cast<const char *>(from) + offset, kPieceBytes);
    block.shared.startCopy(thread_index(), static_cast<char *>(to) + offset, data, kPieceBytes,
                           /*needsFence=*/false);
  }
  barrier_arrive_after_copies(barrier, line);
}

// Copies land as late as they may: when the first thread sees that their phase has finished.
void barrier_wait(long long *barrier, int parity, int line) {
  Block &block = at("barrier_wait", line);
  if (parity != 0 && parity != 1)
    fail("a barrier's parity is 0 or 1, not ", parity);
  Barrier &state = block.shared.barrier(barrier);
  block.waitWhile(state.parity, parity);
  for (CopiesSoFar copies : state.finished)
    block.shared.land(copies);
  state.finished.clear();
}

} // namespace device
} // namespace gnn
