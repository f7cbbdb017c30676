// What hash tables filled by parallel steps need. Which slot a key takes depends on timing, so only
// sums, counts and maxima over the slots may reach a result.
#ifndef GNN_RUNTIME_GRAPH_HASHING_H
#define GNN_RUNTIME_GRAPH_HASHING_H

#include "runtime/Graph/Parallel.h"

namespace gnn::runtime {

/// SplitMix64's output function: one to one, and every bit depends on all of the value's.
GNN_ANYWHERE inline uint64_t scramble(uint64_t value) {
  value += 0x9E3779B97F4A7C15;
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
  value = (value ^ value >> 27) * 0x94D049BB133111EB;
  return value ^ value >> 31;
}

GNN_ANYWHERE inline uint64_t scramble(uint32_t high, uint32_t low) {
  return scramble(uint64_t{high} << 32 | low);
}

/// The key of a free slot.
template <typename Key>
inline constexpr Key kVacant = ~Key{0};

/// Stores `key` if the slot is free, and says whether the slot now holds it. Reading first spares
/// a popular key's slot a queue of atomics.
template <typename Key>
GNN_ANYWHERE bool claim(Key *slot, Key key) {
#ifdef __CUDA_ARCH__
  Key held = *slot;
  if (held != kVacant<Key>)
    return held == key;
  held = atomicCAS(slot, kVacant<Key>, key);
  return held == kVacant<Key> || held == key;
#else
  std::atomic_ref shared(*slot);
  Key held = shared;
  return (held == kVacant<Key> && shared.compare_exchange_strong(held, key)) || held == key;
#endif
}

} // namespace gnn::runtime

#endif
