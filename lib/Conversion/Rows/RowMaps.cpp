// Maps that need whole rows or that share a kernel, and the sums of their rows. A group of lanes
// holds each row.

#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Edges/Lanes.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace gnn {
namespace {

class RowMaps {
public:
  explicit RowMaps(Operation *leader) : graph(getOwnGraph(leader)) {
    FormulaShape formula(leader);
    for (Operation *op : getMembers(getKernelOp(leader))) {
      if (isa<SumRowsOp>(op)) {
        sums[op] = Array();
        continue;
      }
      maps.push_back(op);
      formula.joinsFeatures |= FormulaShape(op).joinsFeatures;
      for (RowInput input : getRowInputs(op))
        if (!llvm::is_contained(maps, input.first.getDefiningOp()))
          inputs.insert(input);
    }
    int vector = alignmentOf(formula.headWidth(), 8);
    for (auto [tensor, endpoint] : inputs)
      if (widthOf(tensor) > formula.heads)
        vector = std::min(vector, elementsPerAccess(tensor));
    int headLanes = powerOfTwoFor(formula.headWidth() / vector, 1, kWarpSize);
    int lanes = powerOfTwoFor(headLanes * formula.heads, 1, kWarpSize);
    place = {GroupShape::cover(formula, lanes, lanes * vector, vector)};
  }

  void build(ProgramBuilder &program) {
    // With sums, each group takes many rows and leaves a partial sum.
    constexpr int kLeastRows = 8, kMostGroups = 4096;
    Value first = maps.front()->getResult(0), rows = program.rowsOf(first);
    Value groups = sums.empty() ? rows : program.partsOf(first, kLeastRows, kMostGroups);
    destinations = graph ? listDestinations(program, graph, rows) : nullptr;
    int perBlock = kChunkThreads / place.lanes;
    KernelBuilder kernel(program, graph ? "map_edges" : "map_heads", kChunkThreads,
                         "Applies a formula to each row, with " + Twine(place.lanes) +
                             " lanes to a row.");
    overwriteInputs();
    Expr rowCount = graph ? countGoodEdges(graph) : parameter("row_count", rows);
    Expr thread = threadIndex();
    Expr group =
        let(sums.empty() ? "row" : "group", blockIndex() * perBlock + thread / place.lanes);
    place.locate();
    SmallVector<PartialSum> partials;
    if (sums.empty())
      mapRow(findRows(group, rowCount), let("is_active", group < rowCount));
    else
      partials = mapAndSum(program, group, groups, rowCount);
    kernel.launch(groups, perBlock, place.slabs());
    for (const PartialSum &sum : partials)
      addPartials(program, sum);
  }

private:
  /// For each endpoint, the row to read there.
  using Rows = llvm::SmallMapVector<Endpoint, Expr, 4>;

  /// A lane reads its part of every input before it stores anything.
  void overwriteInputs() const {
    for (Operation *map : maps)
      for (auto [tensor, endpoint] : inputs)
        if (isStored(map) && widthOf(map->getResult(0)) > place.heads &&
            !inputs.contains({tensor, Endpoint::Source}) &&
            !inputs.contains({tensor, Endpoint::Destination}))
          storeOver(tensor, map->getResult(0));
  }

  bool isStored(Operation *map) const {
    return maps.size() + sums.size() == 1 || llvm::any_of(map->getUsers(), llvm::IsaPred<OutputOp>);
  }

  SmallVector<PartialSum> mapAndSum(ProgramBuilder &program, Expr group, Value groups,
                                    Expr rowCount) {
    constexpr int kTurnsAhead = 2;
    Expr count = parameter("group_count", groups), exists = let("exists", group < count);
    for (Array &sum : llvm::make_second_range(sums))
      sum = zeros("sums", place.sumsPerLane());
    // The sums take so many registers that too few rows would be on their way. So rows are
    // prefetched, and an edge's ends are looked up a turn before that.
    std::array<Rows, kTurnsAhead + 1> coming;
    for (auto [ahead, rows] : llvm::enumerate(coming))
      for (auto [endpoint, row] : findRows(group + count * static_cast<int>(ahead), rowCount))
        rows[endpoint] = variable("coming", row);
    auto read = [](Rows rows) {
      for (Expr &row : llvm::make_second_range(rows))
        row = let("row", *row);
      return rows;
    };
    // Every group takes as many turns, since a warp's groups shuffle together.
    for (Expr turn : Loop("turn", 0, let("turns", (maximum(rowCount, 1) - 1) / count + 1))) {
      Expr first = let("first_row", turn * count), left = let("rows_left", rowCount - first);
      Rows own = read(coming.front());
      prefetch(read(coming.back()));
      for (int ahead = 0; ahead < kTurnsAhead; ++ahead)
        for (auto [endpoint, row] : coming[ahead])
          row.set(*coming[ahead + 1][endpoint]);
      Expr last = first + minimum(group + count * (kTurnsAhead + 1), left);
      for (auto [endpoint, row] : findRows(last, rowCount))
        coming.back()[endpoint].set(row);
      mapRow(own, let("is_active", exists && group < left));
    }
    SmallVector<PartialSum> partials;
    for (auto [op, sum] : sums) {
      Value result = op->getResult(0);
      Matrix out("partials",
                 partials.emplace_back(program.allocate(groups, widthOf(result)), groups, result)
                     .partials);
      when(exists, [&] {
        place.forEachOwned(out.width, [&](Expr feature, Expr first, int size) {
          out.write(group, feature, {sum + first, size});
        });
      });
    }
    return partials;
  }

  /// Edges are taken in the order of their destinations. Past the last row, it is the last again.
  Rows findRows(Expr position, Expr rowCount) const {
    Rows rows;
    Expr own = let("position", maximum(minimum(position, rowCount - 1), 0));
    rows[Endpoint::Edge] = graph ? edgeIdAt(csrArray(graph, "edge_ids"), own) : own;
    for (Endpoint end : llvm::make_second_range(inputs))
      if (end == Endpoint::Source && !rows.contains(end))
        rows[end] = csrArray(graph, "columns")[own];
      else if (end == Endpoint::Destination && !rows.contains(end))
        rows[end] = parameter("edge_destinations", destinations)[own];
    return rows;
  }

  void prefetch(const Rows &rows) const {
    for (auto [tensor, endpoint] : inputs)
      if (endpoint != Endpoint::Parameter)
        Matrix("in", tensor).prefetch(rows.lookup(endpoint), place.lane, place.lanes);
  }

  void mapRow(Rows rows, Expr isActive) {
    rows[Endpoint::Parameter] = graph ? 0 : rows.lookup(Endpoint::Edge);
    llvm::DenseMap<RowInput, HeldRows> held;
    for (RowInput input : inputs)
      (held[input] = HeldRows(place, {"in", input.first}))
          .fetch(0, rowIn(input.first, rows[input.second]), isActive);
    llvm::DenseMap<Value, Array> made;
    auto elementOf = [&](RowInput input, Expr i) {
      return made.contains(input.first) ? made.at(input.first)(i) : held.at(input).element(0, i);
    };
    auto addToSums = [&](Value tensor, Elements elements) {
      for (auto [op, sum] : sums)
        if (op->getOperand(0) == tensor)
          when(isActive, [&] { sum.addAll(elements); });
    };
    for (RowInput input : inputs)
      if (!graph)
        addToSums(input.first, [&](Expr i) { return elementOf(input, i); });
    for (Operation *map : maps) {
      FormulaShape own(map);
      SmallVector<RowInput> read = getRowInputs(map);
      LaneFormula evaluation{own, place,
                             [&](unsigned input, Expr i) { return elementOf(read[input], i); }};
      Value result = map->getResult(0), yielded = getYielded(result);
      evaluation.prepare(yielded);
      auto element = [&](Expr i) { return evaluation.at(yielded, i); };
      if (llvm::any_of(result.getUsers(), llvm::IsaPred<MapOp, EdgeMapOp>) && maps.size() > 1)
        made[result] =
            Array("made", getElementTypeOrSelf(result), place.sumsPerLane()).fill(element);
      if (isStored(map))
        when(isActive, [&] { evaluation.store(yielded, {"out", result}, rows[Endpoint::Edge]); });
      addToSums(result, element);
    }
  }

  /// Null unless the first map is an edge map.
  Value graph, destinations;
  SmallVector<Operation *> maps;
  llvm::SetVector<RowInput> inputs;
  llvm::MapVector<Operation *, Array> sums;
  LanePlace place{};
};

} // namespace

void lowerRowMaps(ProgramBuilder &program, Operation *leader) { RowMaps(leader).build(program); }

} // namespace gnn
