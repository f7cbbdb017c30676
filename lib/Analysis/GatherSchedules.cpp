#include "lib/Analysis/Schedules.h"

using namespace mlir;

namespace gnn {
namespace {

/// A row length at which rows are, in practice, never split.
constexpr int kNever = 1 << 24;

struct Group {
  int lanes;
  int features;
  int unroll;
  bool pad = false;
};

/// Reads one cache line of each source row, with many edges in flight. This suits nodes with many
/// edges, and keeps more rows in the caches.
Group narrowGroup(const Workload &work) {
  int vector = kAccessBytes / work.elementBytes;
  bool pads = work.alignment() < kAccessBytes;
  // Padded rows cross cache lines, so a short second slab would fetch many lines again. Allow two
  // lines in a slab instead.
  int features = powerOfTwoFor(work.width, 1, (pads ? 2 : 1) * kLineBytes / work.elementBytes);
  return {std::max(features / vector, 1), features, 8, pads};
}

/// Gives each lane several vectors. A row then needs fewer lanes, so more rows are in flight, which
/// suits nodes with few edges.
Group wideGroup(const Workload &work, int vectors, int unroll, int linesPerLoad = 1) {
  int vector = kAccessBytes / work.elementBytes;
  int features =
      powerOfTwoFor(work.width, 1, vectors * linesPerLoad * kLineBytes / work.elementBytes);
  // A group narrower than a sector wastes most of each load.
  int lanes = std::min(std::max(features / vector / vectors, 4), features / vector);
  return {lanes, features, unroll};
}

/// For rows whose size isn't a multiple of 16 bytes. Reads them with narrower loads, and makes no
/// padded copy.
Group unalignedGroup(const Workload &work, int mostLanes, int unroll) {
  int vector = work.alignment() / work.elementBytes;
  int features = powerOfTwoFor(work.width, 1, 64 * vector);
  return {std::min(features / vector, mostLanes), features, unroll};
}

/// A group that covers up to `mostHeads` whole heads. Each lane loads `vectors` vectors, or more if
/// the group would otherwise be wider than a warp.
Group headGroup(const Workload &work, int vectors, int loadsInFlight, int mostHeads = kWarpSize) {
  constexpr int kMostPerLane = 32;
  int heads = powerOfTwoFor(work.formula.heads, 1, mostHeads);
  int head = powerOfTwoFor(work.formula.headWidth(), 1, kWarpSize * kMostPerLane);
  int vector = std::min(kAccessBytes / work.elementBytes, head);
  int headLanes = std::clamp(head / vector / vectors, 1, kWarpSize);
  if (work.needsWholeRows)
    headLanes = std::min(headLanes, kWarpSize / heads);
  int lanes = std::min(headLanes * heads, kWarpSize);
  int perLane = head / headLanes;
  return {lanes, lanes * perLane, std::max(loadsInFlight * vector / perLane, 1)};
}

/// Whether narrower slabs save more L2 misses than it costs to read the plan and start every row
/// once more for each slab.
bool slabsSaveMisses(const Workload &work, const Group &narrow, const Group &wide) {
  double cached = work.target.gpu.l2SureBytes;
  return work.misses(cached, wide.features) - work.misses(cached, narrow.features) >
         0.03 * work.edges + work.rows;
}

/// Whether a few rows share most of their neighbours, so that even a small block finds them in L1.
bool hasCloseReuse(const Workload &work) { return work.edges > 2.2 * work.columns(kBand); }

/// Whether only many rows together share enough of them.
bool hasWideReuse(const Workload &work) {
  return !hasCloseReuse(work) && work.edges > 1.4 * work.columns(128);
}

/// Whether most rows of floats have too few edges to keep several loads in flight, even if a few
/// rows are long. More rows in flight serve better then.
bool hasTinyRows(const Workload &work) {
  return work.isMeasured && work.elementBytes == 4 && work.meanDegree() < 4 && !work.fitsL2();
}

/// The best guess first.
SmallVector<Group> listHeadGroups(const Workload &work) {
  // The backward pass of a maximum computes each message again, and compares it with the result.
  // Both passes must add a head's features in the same order, so there is only one choice.
  if (rounds(work.op) && work.formula.joinsFeatures)
    return {headGroup(work, 1, 8)};
  // With few lanes for each row, even a small block has enough rows to be worth loading a fused
  // product's weight.
  if (work.needsWholeRows)
    return {headGroup(work, work.meanDegree() < 6 ? 4 : work.elementBytes, 8),
            headGroup(work, 2, 8), headGroup(work, 4, 8)};
  // Scores and destination rows need registers. Fewer loads in flight then leave room for more
  // warps, which is faster.
  bool isCrowded =
      (isSoftmax(work.op) || EdgeOp(work.op)->getNumResults() > 1) && work.gatheredRows == 1;
  bool scoresHalves = isa<EdgeMapOp>(work.op) && work.hasDot() && work.elementBytes == 2;
  int loads =
      isCrowded || hasTinyRows(work) || (scoresHalves && !work.fitsL2() && work.meanDegree() < 32)
          ? 4
          : 8;
  SmallVector<Group> groups{headGroup(work, 2, loads), headGroup(work, 1, loads),
                            headGroup(work, 2, 12 - loads)};
  // A small graph has too few rows to fill the GPU, so each needs more edges in flight.
  if (isCrowded && work.meanDegree() > 14 && work.fitsL2())
    std::swap(groups[0], groups[work.elementBytes == 2 ? 1 : 2]);
  bool isAttention = isCrowded && isSoftmax(work.op);
  if (work.formula.heads == 1)
    return groups;
  auto inLines = [&](int lines, int inFlight) {
    int64_t headBytes = work.formula.headWidth() * work.elementBytes;
    return headGroup(work, lines, inFlight,
                     powerOfTwoFor(lines * kLineBytes / headBytes, 1, kWarpSize));
  };
  auto add = [&](const Group &group, bool isBest) {
    groups.insert(work.isMeasured && isBest ? groups.begin() : groups.end(), group);
  };
  add(inLines(2, loads),
      work.hasNoReuse() && slabsSaveMisses(work, inLines(2, loads), groups.front()));
  // Long rows repay the fixed cost of more slabs, which keep more sources in L1.
  add(inLines(2, 8),
      isCrowded && !isAttention && work.meanDegree() > 100 && work.meanDegree() < 400);
  bool isCached = work.fitsL2() || (hasCloseReuse(work) && !work.hasDot());
  bool hasLongRows = work.meanDegree() > (isCached && work.elementBytes == 4 ? 50 : 100);
  add(inLines(1, 8), isAttention && hasLongRows && (work.elementBytes == 4 || !work.hasDot()));
  return groups;
}

/// Whether narrower slabs keep more of the features in a cache.
bool slabsHelp(const Workload &work, const Group &narrow, const Group &wide) {
  // Each slab reads the edges' values again, which weighs most beside 16-bit features.
  if (work.isMeasured && work.readsEdges && work.elementBytes == 2)
    return work.meanDegree() > (work.fitsL2() ? 50 : 100);
  // With many edges in a row, the fixed cost of another slab is small, so any saving in L1 pays.
  int manyEdges =
      work.elementBytes == 2 && hasWideReuse(work) && work.slabs(narrow.features) <= 2 ? 28 : 100;
  const GpuModel &gpu = work.target.gpu;
  return work.sources * work.rowBytes() < (hasCloseReuse(work) ? gpu.l2SureBytes : gpu.l2Bytes) ||
         work.meanDegree() > manyEdges || slabsSaveMisses(work, narrow, wide);
}

/// The best guess first.
SmallVector<Group> listGroups(const Workload &work) {
  if (work.formula.heads > 1 || work.formula.joinsFeatures || work.needsWholeRows)
    return listHeadGroups(work);
  bool hasShortRows = work.meanDegree() < 6;
  Group narrow = narrowGroup(work);
  if (work.alignment() < kAccessBytes) {
    int unroll = work.elementBytes == 4 && !hasShortRows ? 8 : 4;
    SmallVector<Group> groups{unalignedGroup(work, 16, unroll), unalignedGroup(work, 8, 2)};
    if (hasShortRows && work.maxDegree < 32)
      std::swap(groups[0], groups[1]);
    // Padding pays once each copied row is read often enough.
    if (work.width > 4)
      groups.insert(work.edges / work.sources > 48 ? groups.begin() : groups.end(), narrow);
    return groups;
  }
  // Each feature's scores, peak and total take registers too.
  if (isSoftmax(work.op))
    return {wideGroup(work, 1, 4), narrow, wideGroup(work, 2, 2)};
  SmallVector<Group> groups{wideGroup(work, 2, 4), wideGroup(work, work.elementBytes, 2)};
  if ((hasShortRows && work.maxDegree < 32) || hasTinyRows(work))
    std::swap(groups[0], groups[1]);
  Group longer = wideGroup(work, 2, 4, 2);
  bool needsNarrowerSlabs =
      work.width > longer.features &&
      work.sources * work.slabBytes(groups[0].features) < work.target.gpu.l2SureBytes;
  bool takesMoreLines = work.isMeasured && work.elementBytes == 4 && !hasShortRows &&
                        !needsNarrowerSlabs && (work.meanDegree() < 24 || hasCloseReuse(work));
  groups.insert(takesMoreLines ? groups.begin() : groups.end(), longer);
  bool isOneLine = work.rowBytes() <= kLineBytes;
  bool prefersNarrow =
      !hasShortRows && (isOneLine || slabsHelp(work, narrow, wideGroup(work, 2, 4)));
  groups.insert(prefersNarrow ? groups.begin() : groups.end(), narrow);
  return groups;
}

Group obeySlabs(const Workload &work, Group group) {
  std::optional<bool> slabs = work.forced(Technique::Slabs);
  int whole = powerOfTwoFor(work.width, 1, 8 * kWarpSize);
  if (!slabs || work.needsWholeRows || work.formula.joinsFeatures)
    return group;
  int features = *slabs ? std::clamp(whole / 2, 1, kLineBytes / work.elementBytes) : whole;
  group.lanes = std::clamp(group.lanes * features / group.features, 1, kWarpSize);
  group.features = features;
  return group;
}

/// The shared memory in which a warp posts its sums, when groups share a row. An upper bound.
int64_t postedBytesPerWarp(const Workload &work, const Group &group) {
  if (!isa<AggregateOp>(work.op))
    return 0;
  int64_t perLane = group.features / group.lanes;
  if (work.formula.heads > 1 || work.formula.joinsFeatures)
    perLane = std::max(perLane, llvm::divideCeilSigned(work.formula.headWidth(), group.lanes));
  int64_t rounded = perLane + kAccessBytes / work.elementBytes;
  // A softmax has sums, totals and peaks.
  return rounded * std::max(isSoftmax(work.op) ? 3U : 1U, EdgeOp(work.op)->getNumResults()) *
         kWarpSize * int64_t{sizeof(float)};
}

/// About how many registers a thread needs.
int countRegisters(const Workload &work, const Group &group) {
  constexpr int kForIndices = 24;
  EdgeOp op = work.op;
  int perLane = group.features / group.lanes;
  auto isOwnRow = [&](auto input) {
    return op.getEndpoint(input.index()) == Endpoint::Destination &&
           widthOf(input.value()) == work.width;
  };
  int held = llvm::count_if(llvm::enumerate(op.getInputs()), isOwnRow) +
             llvm::count_if(op->getResults(), [&](Value v) { return widthOf(v) == work.width; });
  return kForIndices + held * perLane +
         std::max(group.unroll, work.gatheredRows) * perLane * work.elementBytes / 4;
}

/// The rows of one block are near each other and run at the same time, so they share neighbours in
/// L1. That outweighs a large block's wait for its slowest warp only if the rows are long.
int warpsToShareL1(const Workload &work, const Group &group) {
  // A large block leaves each thread few registers, or an SM few warps.
  int registers = countRegisters(work, group);
  bool isBoundByScores = work.hasDot() && isSoftmax(work.op) && work.elementBytes == 2;
  if (!hasWideReuse(work) || registers > 96 || isBoundByScores)
    return 4;
  if (work.hasDot() && work.meanDegree() < 400)
    return work.meanDegree() > 100 && group.features < work.width ? 8 : 4;
  if (work.meanDegree() < 100)
    return work.meanDegree() < 24 || work.elementBytes < 4 || work.readsEdges ? 4
           : isSoftmax(work.op)                                               ? 8
                                                                              : 16;
  bool wantsMost = group.lanes > 8 || (work.meanDegree() > 400 && !work.readsEdges);
  return wantsMost && registers <= 64 && EdgeOp(work.op)->getNumResults() <= 2 ? 32 : 16;
}

/// Each of a source's narrow values costs every edge a load, and a sector of its own.
bool paysToPack(const Workload &work) {
  return work.isMeasured && work.edges > std::max(8 * work.sources, 5e5) &&
         findPackable(work.op, work.formula).size() > 1;
}

/// Cuts long rows into pieces that are short enough to keep every SM busy. `coarseness` scales the
/// pieces' length.
GatherAttr balance(const Workload &work, const Group &group, double coarseness) {
  constexpr int kSmallestSplit = 1024;
  constexpr int kLargestHub = 4096;
  int residentThreads = work.target.gpu.sms * work.target.gpu.gatherThreadsPerSm;
  double edgesPerGroup = work.edges * work.slabs(group.features) * group.lanes / residentThreads;
  bool hasManyWaves = work.isMeasured && edgesPerGroup > 3 * work.meanDegree() && !work.fitsL2();
  // Pieces much longer than most rows would leave a few groups running after the rest.
  double longest = std::clamp(work.meanDegree(), 64.0, 256.0);
  // An edge map has no partial sums to add, so it gains little from keeping short rows whole.
  double meanRows = isa<EdgeMapOp>(work.op) && work.meanDegree() < 64 ? 1 : 2.2;
  if (hasManyWaves)
    longest = std::max(meanRows * work.meanDegree(), work.meanDegree() < 10 ? 0.0 : 64.0);
  double shortest = std::min(work.meanDegree() / 2, 64.0);
  int piece = powerOfTwoNear(std::clamp(edgesPerGroup, shortest, longest) * coarseness, 16, 512);
  bool isSmall = work.fitsL2() && work.slabs(group.features) <= 2;
  // On a small graph, launching a second kernel to add partial sums is a large share of the time.
  // So use a larger block, if that lets one block sum a whole hub.
  bool takesHubs = isSmall && (group.lanes <= 4 || !work.hasDot()) &&
                   work.maxDegree > kSmallestSplit && work.maxDegree <= kLargestHub;
  // With too few groups in a block, a hub's long pieces are the last to finish. But few large
  // blocks fit an SM if a score, such as GATv2's, takes many registers.
  bool waitsForHubs = group.lanes > 8 && work.maxDegree > kSmallestSplit &&
                      (edgesPerGroup < 100 || isSmall) &&
                      !(isSoftmax(work.op) && work.hasDot() && work.gatheredRows == 1 &&
                        countRegisters(work, group) > 64);
  int warps = takesHubs || waitsForHubs || group.lanes < 4 ? 8 : 4;
  if (hasManyWaves)
    warps = std::max(warps, warpsToShareL1(work, group));
  while (warps > 1 && warps * postedBytesPerWarp(work, group) > work.target.sharedBytes)
    warps /= 2;
  // Small blocks fit several to an SM, so one block can gather while another multiplies.
  if (work.needsWholeRows)
    warps = std::max(group.lanes * kBand / kWarpSize, 4);
  int groups = warps * kWarpSize / group.lanes;
  int unroll = std::max(group.unroll / powerOfTwoFor(work.gatheredRows, 1, 8), 1);
  int split = takesHubs ? kLargestHub : std::max(piece * groups, kSmallestSplit);
  // Sorting all rows by length lets the longest start first, but separates rows that share
  // neighbours. So it is done only if the graph fits in L2.
  int sortSpan = isSmall && work.maxDegree > 4 * piece ? 1 << 20 : 16 * std::max(groups, 16);
  // A large block's rows should be of one length, and short rows' spans should stay near.
  if (hasManyWaves && warps > 4 && group.lanes >= 8)
    sortSpan = warps > 8 ? 4096 : 256;
  if (work.forced(Technique::Balance) == false) {
    piece = split = kNever;
    sortSpan = groups;
  }
  EdgeOp op = work.op;
  return GatherAttr::get(op.getContext(), group.lanes, group.features, unroll, warps, piece, split,
                         sortSpan, group.pad, paysToPack(work), work.order);
}

} // namespace

SmallVector<unsigned> findPackable(EdgeOp op, const FormulaShape &formula) {
  constexpr size_t kMostInLoad = kAccessBytes / sizeof(float);
  SmallVector<unsigned> inputs;
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    if (op.getEndpoint(index) == Endpoint::Source && widthOf(input) == formula.heads &&
        formula.width > formula.heads && inputs.size() < kMostInLoad)
      inputs.push_back(index);
  return inputs;
}

SmallVector<GatherAttr> listGathers(const Workload &given) {
  Workload work = given;
  work.formula = given.formula.withFeaturesApart();
  SmallVector<GatherAttr> gathers;
  for (double coarseness : {1.0, 0.5, 2.0})
    for (const Group &group : listGroups(work))
      gathers.push_back(balance(work, obeySlabs(work, group), coarseness));
  return gathers;
}

} // namespace gnn
