#include "lib/IO/Graphs/Relabeller.h"

#include "lib/IO/Graphs/GraphFormats.h"

#include <array>

namespace gnn::io {

using namespace runtime;

int32_t Relabeller::numberLater(std::string_view label, EdgeList &edges) {
  if (batch.size() == kBatchSize)
    numberBatch(edges);
  auto hash = static_cast<uint32_t>(std::hash<std::string_view>()(label));
  __builtin_prefetch(&slots[hash & (slots.size() - 1)]);
  batch.push_back({batchText.size(), label.size(), hash});
  batchText += label;
  return -1;
}

std::vector<std::string> Relabeller::finish(EdgeList &edges) {
  numberBatch(edges);
  return std::move(labels);
}

void Relabeller::numberBatch(EdgeList &edges) {
  // A label's string, and then its characters, which are elsewhere if there are many.
  std::array<const std::string *, kBatchSize> likely;
  size_t likelyCount = 0;
  size_t mask = slots.size() - 1;
  for (const Waiting &waiting : batch) {
    size_t at = waiting.hash & mask;
    while (slots[at].number >= 0 && slots[at].hash != waiting.hash)
      at = (at + 1) & mask;
    if (slots[at].number >= 0)
      __builtin_prefetch(likely[likelyCount++] = &labels[slots[at].number]);
  }
  for (size_t i = 0; i < likelyCount; ++i)
    __builtin_prefetch(likely[i]->data());

  size_t first = edges.sources.size() - batch.size() / 2;
  for (size_t i = 0; i < batch.size(); ++i)
    (i % 2 == 0 ? edges.sources : edges.destinations)[first + i / 2] =
        numberOf(batch[i].labelIn(batchText), batch[i].hash);
  batch.clear();
  batchText.clear();
}

int32_t Relabeller::numberOf(std::string_view label, uint32_t hash) {
  if (2 * labels.size() >= slots.size())
    growSlots();
  size_t mask = slots.size() - 1;
  size_t at = hash & mask;
  for (; slots[at].number >= 0; at = (at + 1) & mask)
    if (slots[at].hash == hash && labels[slots[at].number] == label)
      return slots[at].number;
  if (std::ssize(labels) == kMaxGraphSize)
    reject("a graph has at most ", kMaxGraphSize, " nodes");
  slots[at] = {hash, static_cast<int32_t>(labels.size())};
  labels.emplace_back(label);
  return slots[at].number;
}

void Relabeller::growSlots() {
  std::vector<Slot> grown(2 * slots.size());
  size_t mask = grown.size() - 1;
  for (Slot slot : slots) {
    if (slot.number < 0)
      continue;
    size_t at = slot.hash & mask;
    while (grown[at].number >= 0)
      at = (at + 1) & mask;
    grown[at] = slot;
  }
  slots = std::move(grown);
}

} // namespace gnn::io
