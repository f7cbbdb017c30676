#include "lib/Conversion/Chains/Walk.h"

#include "lib/Conversion/Lowerings.h"

namespace gnn {

// Each range leaves partial results for an aggregation, so its ranges are long and few.
constexpr int kLeastTurnsInWave = 4, kMostWaves = 16;

Ranges::Ranges(ProgramBuilder &program, const ChainPlan &plan)
    : aggregates(plan.stagedParts() > 0) {
  Value tensor = getOwnRows(plan.sweeps.steps.front());
  int ownWarps = plan.schedule.getWarps(), sms = Target::of(plan.sweeps.steps.front()).gpu.sms;
  rows = program.rowsOf(tensor);
  warps = program.partsOf(tensor, kBand, ownWarps * sms);
  if (aggregates)
    most = program.partsOf(tensor, kBand,
                           plan.sweeps.isTyped ? INT32_MAX : ownWarps * sms * kMostWaves);
  // Each type takes a turn, however few edges it has.
  blocks = program.partsOf(tensor, plan.sweeps.isTyped ? kBand : kBand * ownWarps, sms);
  order = aggregates ? plan.sweeps.segmentGraph : plan.sweeps.graph;
  if (order && (aggregates || !plan.sweeps.isTyped))
    destinations = listDestinations(program, order, rows);
}

Waves::Waves(const Ranges &ranges)
    : warps(parameter("warp_count", ranges.warps)),
      turns(let("turns", (parameter("row_count", ranges.rows) - 1) / kBand / warps + 1)),
      length(ranges.aggregates
                 ? let("wave_turns", maximum((turns - 1) / kMostWaves + 1, kLeastTurnsInWave))
                 : 1) {}

Expr Waves::startOf(Expr wave, Expr warp) const {
  return (wave * length * warps + warp * turnsIn(wave)) * kBand;
}

Expr Waves::rangeOf(Expr row) const {
  Expr wave = let("wave", row / kBand / warps / length);
  return wave * warps + (row - startOf(wave, 0)) / kBand / turnsIn(wave);
}

Walk::Walk(const ChainPlan &plan, const Ranges &ranges) : plan(plan), ranges(ranges) {
  Value graph = plan.sweeps.graph;
  if (plan.sweeps.isTyped) {
    tiles.emplace(graph, plan.schedule.getWarps() * kBand, ranges.blocks);
    turns = let("turns", tiles->countOwn());
  } else {
    waves.emplace(ranges);
    ownWarp = let("own_warp", blockIndex() * plan.schedule.getWarps() + warp);
    leavesPartial = hasRows = ownWarp < waves->warps;
    turns = waves->turns;
    rowCount = parameter("row_count", ranges.rows);
  }
  SmallVector<Endpoint> endpoints{Endpoint::Edge};
  if (graph) {
    rowCount = countGoodEdges(graph);
    turns = let("taken_turns", select(rowCount > 0, turns, 0));
    endpoints.append({Endpoint::Source, Endpoint::Destination});
  }
  end = rowCount;
  if (tiles && ranges.aggregates)
    endpoints.push_back(kPair);
  for (Endpoint endpoint : endpoints) {
    StringRef name = endpoint == Endpoint::Edge ? "row"
                     : endpoint == kPair        ? "pair"
                                                : stringifyEndpoint(endpoint);
    current[endpoint] = words((name + "s").str(), 2);
    next[endpoint] = words(("next_" + name + "s").str(), 2);
  }
}

void Walk::lookUp(Expr first, Expr type) const {
  for (Expr half : unrolled("half", 2)) {
    Expr place = let("place", minimum(first + half * 8, rowCount - 1));
    auto rowOf = [&](Endpoint endpoint) { return next.lookup(endpoint).part(half, 1); };
    if (Value graph = ranges.order) {
      rowOf(Endpoint::Source).fetchAhead(csrArray(graph, "columns") + place);
      if (type.isSet())
        rowOf(Endpoint::Destination).set(type);
      if (ranges.destinations)
        rowOf(tiles ? kPair : Endpoint::Destination)
            .fetchAhead(parameter("edge_destinations", ranges.destinations) + place);
      fetchEdgeId(rowOf(Endpoint::Edge), csrArray(graph, "edge_ids"), place);
    } else {
      rowOf(Endpoint::Edge).set(place);
    }
  }
}

llvm::SmallDenseMap<Endpoint, Expr> Walk::findRows(Expr turn, Expr thread, Expr half) const {
  Expr start = waves->startOf(turn / waves->length,
                              blockIndex() * plan.schedule.getWarps() + thread / kWarpSize);
  Expr place =
      let("place", minimum(start + turn % waves->length * kBand + lane / kRowLanes + half * 8,
                           rowCount - 1));
  if (!ranges.order)
    return {{Endpoint::Edge, place}};
  return {{Endpoint::Edge, let("edge", edgeIdAt(csrArray(ranges.order, "edge_ids"), place))},
          {Endpoint::Source, let("source", csrArray(ranges.order, "columns")[place])},
          {Endpoint::Destination,
           let("destination", parameter("edge_destinations", ranges.destinations)[place])}};
}

void Walk::takeNextRows() const {
  for (const auto &[endpoint, rows] : current)
    rows.fill([&](Expr half) { return rowAt(endpoint, half, Turn::Next); });
}

void Walk::forEachTile(Body start, Body body) {
  TypeTiles::Cursor cursor(*tiles);
  auto positionIn = [&](Expr turn) {
    return let("position", cursor.begin(turn) + warp * kBand + lane / kRowLanes);
  };
  when(turns > 0, [&] {
    lookUp(positionIn(0), cursor.type());
    start();
  });
  for (Expr turn : Loop("turn", 0, turns)) {
    position = positionIn(turn);
    end = let("type_end", cursor.end());
    if (ranges.aggregates) {
      firstRow = let("first_row", cursor.begin(turn) + warp * kBand);
      range = let("range", firstRow / kBand);
      endsRange = 1;
      // Another type's first range may have the number of this type's last.
      leavesPartial = let("leaves_partial", firstRow + kBand < end);
    }
    takeNextRows();
    cursor.moveTo(turn + 1);
    lookUp(positionIn(turn + 1), cursor.type());
    body();
  }
}

void Walk::forEachTurn(Body start, Body body) {
  if (tiles)
    return forEachTile(start, body);
  Expr wave = variable("wave", integer(0)), rangeStart = variable("range_start", integer(0));
  Expr left = variable("turns_left", integer(0)), ownRow = variable("own_row", integer(0));
  auto startRange = [&] {
    rangeStart.set(waves->startOf(*wave, ownWarp));
    left.set(integer(waves->turnsIn(*wave)));
    ownRow.set(*rangeStart + lane / kRowLanes);
  };
  startRange();
  when(turns > 0, [&] {
    lookUp(*ownRow);
    start();
  });
  for (Expr turn : Loop("turn", 0, turns)) {
    position = let("position", *ownRow);
    endsRange = ranges.aggregates ? let("ends_range", *left == 1) : 1;
    if (ranges.aggregates) {
      range = let("range", *wave * waves->warps + ownWarp);
      firstRow = let("first_row", *rangeStart);
    }
    auto nextWave = [&] {
      wave.add(0, 1);
      when(turn + 1 < turns, startRange);
    };
    when(endsRange, nextWave, [&] {
      left.add(0, -1);
      ownRow.add(0, kBand);
    });
    takeNextRows();
    lookUp(*ownRow);
    body();
  }
}

void Walk::prefetch(const Piece &piece, Endpoint endpoint, Turn turn) const {
  Matrix matrix("in", piece.tensor);
  for (Expr half : unrolled("half", 2))
    matrix.prefetch(rowAt(endpoint, half, turn), laneInRow, kRowLanes, piece.start, piece.count);
}

std::pair<Expr, Expr> Walk::findRanges(Expr begin, Expr last) const {
  if (!plan.sweeps.isTyped) {
    Waves all(ranges);
    return {all.rangeOf(begin), all.rangeOf(last)};
  }
  Value graph = plan.sweeps.graph;
  Expr type = findDestination(graph, begin);
  Expr shift = let("shift", csrArray(graph, "offsets")[type] % kBand);
  return {(begin - shift) / kBand, (last - shift) / kBand};
}

Edge Walk::edgeAt(Expr half) const {
  if (!plan.sweeps.graph)
    return {};
  return {rowAt(Endpoint::Source, half), rowAt(Endpoint::Destination, half),
          rowAt(Endpoint::Edge, half), AddedLoops()};
}

OwnArrays::OwnArrays(StringRef name, Type element, int size, int count, Space space,
                     const Walk &walk)
    : size(size), count(count),
      stride(space == Space::Registers ? size : size * walk.plan.threads()) {
  if (space == Space::Registers) {
    first = Array(name, element, count * size);
    return;
  }
  if (space == Space::Shared) {
    first = sharedArray(name, element, count * stride);
  } else {
    ProgramBuilder &program = KernelBuilder::current().program;
    Buffer scratch = program.allocate(walk.ranges.blocks, int64_t{count} * stride, element);
    first = Matrix(name, scratch).at(blockIndex());
  }
  first = let(("own_" + name).str(), first + threadIndex() * size);
}

OwnArrays OwnArrays::forSums(StringRef name, int size, int count, const Sweep &sweep,
                             const Walk &walk, int &spareSharedBytes) {
  int bytes = 4 * size * count * walk.plan.threads();
  Space space = walk.plan.unrolls(sweep) && count * size <= 8 ? Space::Registers
                : bytes <= spareSharedBytes                   ? Space::Shared
                                                              : Space::Global;
  spareSharedBytes -= space == Space::Shared ? bytes : 0;
  return {name, f32(), size, count, space, walk};
}

Array OwnArrays::load(Expr index) const {
  Array stored(first + index * stride, size);
  return stride == size ? stored : Array("loaded", first.elementType(), size).load(stored);
}

void OwnArrays::store(Expr index, Array values) const {
  Array stored(first + index * stride, size);
  if (stride == size)
    stored.fill([&](Expr i) { return values[i]; });
  else
    values.storeTo(stored);
}

void OwnArrays::setAll(Expr value) const {
  for (Expr index : unrolled("index", count))
    store(index, floats("values", size).setAll(value));
}

} // namespace gnn
