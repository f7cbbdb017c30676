#include "lib/Conversion/Chains/Walk.h"

#include "lib/Conversion/Rows/Chunks.h"

namespace gnn {

/// It depends only on the graph, so it is listed once, when that is bound.
static Value listDestinations(ProgramBuilder &program, Value graph, Value edges) {
  Value &list = program.edgeDestinations[program.plan(graph, "csr")];
  if (list)
    return list;
  list = program.allocate(edges, 1, program.getBuilder().getI32Type()).data;
  list.getDefiningOp<host::AllocOp>().setKept(true);
  KernelBuilder kernel(program, "destinations", kChunkThreads, "Finds each edge's destination.");
  Expr offsets = csrArray(graph, "offsets"), out = parameter("out", list);
  Expr nodes = parameter("node_count", program.destinationsOf(graph));
  forEachChunk(edges, 1, 1, [&](Expr edge, Expr) {
    out.store(edge, *findLast(nodes, [&](Expr node) { return edge >= offsets[node]; }));
  });
  return list;
}

Ranges::Ranges(ProgramBuilder &program, const ChainPlan &plan) {
  Value tensor = getOwnRows(plan.sweeps.steps.front());
  int warps = plan.schedule.getWarps(), sms = Target::of(plan.sweeps.steps.front()).gpu.sms;
  rows = program.rowsOf(tensor);
  count = program.partsOf(tensor, kBand, warps * sms);
  // Each type takes a turn, however few edges it has.
  blocks = program.partsOf(tensor, plan.sweeps.isTyped ? kBand : kBand * warps, sms);
  if (plan.sweeps.graph && !plan.sweeps.isTyped)
    destinations = listDestinations(program, plan.sweeps.graph, rows);
}

Expr Ranges::countTurns() const {
  return (parameter("row_count", rows) - 1) / kBand / parameter("range_count", count) + 1;
}

Walk::Walk(const ChainPlan &plan, const Ranges &ranges) : plan(plan), ranges(ranges) {
  Value graph = plan.sweeps.graph;
  if (plan.sweeps.isTyped) {
    tiles.emplace(graph, plan.schedule.getWarps() * kBand, ranges.blocks);
    turns = let("turns", tiles->countOwn());
  } else {
    range = let("range", blockIndex() * plan.schedule.getWarps() + warp);
    hasRange = range < parameter("range_count", ranges.count);
    turns = let("turns", ranges.countTurns());
    rowCount = parameter("row_count", ranges.rows);
    firstRow = let("first_row", range * turns * kBand);
  }
  SmallVector<Endpoint> endpoints{Endpoint::Edge};
  if (graph) {
    comment("Edges with a bad index come last, and are left out.");
    Expr nodes = parameter("node_count", KernelBuilder::current().program.destinationsOf(graph));
    rowCount = let("edge_count", csrArray(graph, "offsets")[nodes]);
    turns = let("taken_turns", select(rowCount > 0, turns, 0));
    endpoints.append({Endpoint::Source, Endpoint::Destination});
  }
  end = rowCount;
  for (Endpoint endpoint : endpoints) {
    StringRef name = endpoint == Endpoint::Edge ? "row" : stringifyEndpoint(endpoint);
    current[endpoint] = words((name + "s").str(), 2);
    next[endpoint] = words(("next_" + name + "s").str(), 2);
  }
}

void Walk::lookUp(Expr first, Expr type) const {
  for (Expr half : unrolled("half", 2)) {
    Expr row = let("place", minimum(first + half * 8, rowCount - 1));
    if (Value graph = plan.sweeps.graph) {
      next.lookup(Endpoint::Source).store(half, csrArray(graph, "columns")[row]);
      next.lookup(Endpoint::Destination)
          .store(half,
                 type.isSet() ? type : parameter("edge_destinations", ranges.destinations)[row]);
      row = edgeIdAt(csrArray(graph, "edge_ids"), row);
    }
    next.lookup(Endpoint::Edge).store(half, row);
  }
}

void Walk::takeNextRows() const {
  for (const auto &[endpoint, rows] : current)
    rows.fill([&](Expr half) { return next.lookup(endpoint)[half]; });
}

void Walk::forEachTile(Body body) {
  TypeTiles::Cursor cursor(*tiles);
  auto positionIn = [&](Expr turn) {
    return let("position", cursor.begin(turn) + warp * kBand + lane / kRowLanes);
  };
  when(turns > 0, [&] { lookUp(positionIn(0), cursor.type()); });
  for (Expr turn : Loop("turn", 0, turns)) {
    position = positionIn(turn);
    end = let("type_end", cursor.end());
    takeNextRows();
    cursor.moveTo(turn + 1);
    lookUp(positionIn(turn + 1), cursor.type());
    body();
  }
}

void Walk::forEachTurn(Body body) {
  if (tiles)
    return forEachTile(body);
  when(turns > 0, [&] { lookUp(firstRow + lane / kRowLanes); });
  for (Expr turn : Loop("turn", 0, turns)) {
    position = let("position", firstRow + turn * kBand + lane / kRowLanes);
    takeNextRows();
    lookUp(position + kBand);
    body();
  }
}

void Walk::prefetch(const Piece &piece, Endpoint endpoint) const {
  Matrix matrix("in", piece.tensor);
  for (Expr half : unrolled("half", 2))
    matrix.prefetch(next.lookup(endpoint)[half], laneInRow, kRowLanes, piece.start, piece.count);
}

Edge Walk::edgeAt(Expr half) const {
  if (!plan.sweeps.graph)
    return {};
  return {rowAt(Endpoint::Source, half), rowAt(Endpoint::Destination, half),
          rowAt(Endpoint::Edge, half), AddedLoops()};
}

OwnArrays::OwnArrays(StringRef name, Type element, int size, int count, Space space,
                     const Walk &walk)
    : size(size), count(count), stride(space == Space::Registers ? size : size * blockThreads()) {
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
  int bytes = 4 * size * count * blockThreads();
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
