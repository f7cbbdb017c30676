#ifndef GNN_TEST_EMULATOR_SHAREDMEMORY_H
#define GNN_TEST_EMULATOR_SHAREDMEMORY_H

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace gnn::emulator {

/// The unit of `cp.async`, of an `ldmatrix` row and of a swizzle.
constexpr int kPieceBytes = 16;
using Piece = std::array<unsigned short, kPieceBytes / 2>;

/// A thread's first `count` asynchronous copies.
struct CopiesSoFar {
  int thread = 0;
  size_t count = 0;
};

/// An `mbarrier`.
struct Barrier {
  int arrivals = 0;
  int arrived = 0;
  unsigned parity = 0;
  /// What the current phase covers, and what finished phases have left for a waiter to land.
  std::vector<CopiesSoFar> covered, finished;
};

/// A block's shared memory, which starts marked as unwritten, and the copies on their way to it.
/// AddressSanitizer guards the bytes around it, its barriers, and the copies' destinations.
/// Only one may exist at a time.
class SharedMemory {
public:
  /// The most that a block can have, on sm_90.
  static constexpr int kMaxBytes = 227 << 10;

  SharedMemory(int bytes, int threads);
  ~SharedMemory();
  SharedMemory(const SharedMemory &) = delete;
  SharedMemory &operator=(const SharedMemory &) = delete;

  static void *atOffset(int offset);
  /// Converts to and from the addresses that descriptors hold.
  static void *atAddress(int address);
  static int addressOf(const void *pointer);

  /// Whether the pointer is in shared memory, or in the guards around it.
  static bool isNear(const void *pointer);
  /// Why the pointer, which is near, can't be used.
  std::string describeBadAddress(const void *pointer) const;
  /// As checkAccess, for a pointer that must be into shared memory.
  static void check(const void *pointer, size_t bytes);

  void startCopy(int thread, void *to, const Piece &data, int size, bool needsFence = true);
  CopiesSoFar copiesOf(int thread) const { return {thread, queues[thread].copies.size()}; }
  void land(CopiesSoFar copies);

  void initBarrier(long long *pointer, int arrivals);
  Barrier &barrier(long long *pointer);

  void fenceAsyncProxy() { ++fences; }
  /// Reads as `wgmma` does: it sees a copy only after a fence that follows the copy's landing.
  Piece readThroughAsyncProxy(int address) const;

private:
  struct CopyQueue {
    std::vector<std::tuple<void *, Piece, int, bool>> copies;
    size_t landed = 0;
  };

  int bytes;
  std::vector<CopyQueue> queues;
  std::map<int, Barrier> barriers;
  unsigned fences = 0;
  /// For each piece, how many fences there must have been before `wgmma` reads it.
  std::vector<unsigned> fencesNeeded;
};

} // namespace gnn::emulator

#endif
