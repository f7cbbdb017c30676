#include "runtime/Graph/Communities.h"

namespace gnn::runtime {
namespace {

/// A label and its gain, packed so that the largest bid names the best label.
using Bid = unsigned long long;

/// One round, in which half of the nodes each take the label that gains them most.
struct Round {
  /// Every node moves once in a pair of rounds. If all moved at once, neighbours would swap labels
  /// for ever.
  GNN_ANYWHERE bool moves(int32_t node) const { return (scramble(number / 2, node) ^ number) & 1; }

  /// The share of the node's weight that goes to the label, less the share expected by chance.
  GNN_ANYWHERE Bid bid(int32_t node, uint32_t label, int64_t weight) const {
    constexpr int64_t kOne = 1 << 26;
    bool stays = label == static_cast<uint32_t>(labels[node]);
    int64_t others = labelVolumes[label] - (stays ? volumes[node] : 0);
    int64_t expected = std::min(others * resolution, 16 * totalVolume) * kOne / totalVolume;
    int64_t gain = weight * kOne / volumes[node] - expected + 16 * kOne;
    return static_cast<Bid>(gain * 2 + stays) << 32 | (label ^ tieBreaker(node));
  }

  GNN_ANYWHERE int32_t labelOf(int32_t node, Bid bid) const {
    return static_cast<int32_t>(static_cast<uint32_t>(bid) ^ tieBreaker(node));
  }

  GNN_ANYWHERE uint32_t tieBreaker(int32_t node) const {
    return static_cast<uint32_t>(scramble(number, node) >> 32);
  }

  int32_t number;
  int64_t resolution;
  int64_t totalVolume;
  const int32_t *volumes;
  int32_t *labels;
  int32_t *labelVolumes;
};

/// Leaves the tally empty and the bids zero, as it must find them.
void play(const Place &place, const Links &links, Round round, Tally tally, Bid *bids) {
  const int32_t *nodes = links.nodes.data();
  const int32_t *neighbours = links.neighbours.data();
  const int32_t *weights = links.weights.data();
  forEach(place, links.linkCount(), [=] GNN_ANYWHERE(int64_t link) {
    if (round.moves(nodes[link]))
      tally.add(nodes[link], round.labels[neighbours[link]], weights[link]);
  });
  forEach(place, links.linkCount(), [=] GNN_ANYWHERE(int64_t link) {
    int32_t node = nodes[link];
    if (!round.moves(node))
      return;
    for (int64_t i = 0; i < Tally::kSlotsPerLink; ++i) {
      Tally::Slot &slot = tally.slots[link * Tally::kSlotsPerLink + i];
      if (slot.weight == 0)
        continue;
      raiseTo(&bids[node], round.bid(node, slot.label, slot.weight));
      slot = {};
    }
    // A node may also keep a label that no neighbour has.
    if (link == tally.starts[node])
      raiseTo(&bids[node], round.bid(node, round.labels[node], 0));
  });
  forEach(place, links.nodeCount(), [=] GNN_ANYWHERE(int64_t index) {
    auto node = static_cast<int32_t>(index);
    if (bids[node] == 0)
      return;
    int32_t label = round.labelOf(node, bids[node]);
    bids[node] = 0;
    if (label == round.labels[node])
      return;
    addTo(&round.labelVolumes[round.labels[node]], -round.volumes[node]);
    addTo(&round.labelVolumes[label], round.volumes[node]);
    round.labels[node] = label;
  });
}

/// Renumbers the labels that are in use, keeping their order.
Communities closeGaps(const Place &place, const Array<int32_t> &labelArray) {
  int64_t nodeCount = labelArray.size();
  Array<int32_t> usedArray = filled(place, nodeCount + 1, 0);
  int32_t *labels = labelArray.data();
  int32_t *used = usedArray.data();
  forEach(place, nodeCount, [=] GNN_ANYWHERE(int64_t node) { raiseTo(&used[labels[node]], 1); });
  exclusiveSum(place, usedArray);
  forEach(place, nodeCount, [=] GNN_ANYWHERE(int64_t node) { labels[node] = used[labels[node]]; });
  return {labelArray, read(place, used + nodeCount)};
}

} // namespace

Communities propagateLabels(const Place &place, const Links &links,
                            const Array<int32_t> &labelArray, int resolution, int rounds) {
  Array<int32_t> labelVolumeArray = filled(place, links.nodeCount(), 0);
  const int32_t *volumes = links.volumes.data();
  int32_t *labels = labelArray.data();
  int32_t *labelVolumes = labelVolumeArray.data();
  forEach(place, links.nodeCount(),
          [=] GNN_ANYWHERE(int64_t node) { addTo(&labelVolumes[labels[node]], volumes[node]); });

  // The rounds neither allocate nor wait.
  Array<Tally::Slot> slots = filled(place, links.linkCount() * Tally::kSlotsPerLink, Tally::Slot{});
  Array<Bid> bids = filled(place, links.nodeCount(), Bid{0});
  Round round{0, resolution, links.totalVolume, volumes, labels, labelVolumes};
  for (; round.number < rounds; ++round.number)
    play(place, links, round, {links.starts.data(), slots.data()}, bids.data());
  return closeGaps(place, labelArray);
}

} // namespace gnn::runtime
