#include "lib/Conversion/Edges/Gather.h"

#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Rows/Tables.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace gnn {

/// Fills `buffers`, and returns the shape with the widest vectors that they allow.
static GroupShape prepareInputs(ProgramBuilder &program, EdgeOp op, GatherAttr schedule,
                                const FormulaShape &formula, SmallVector<Buffer> &buffers) {
  bool hasHeads = formula.heads > 1 || formula.joinsFeatures;
  int vector = std::min(schedule.getFeatures() / schedule.getLanes(), 8);
  vector = hasHeads ? alignmentOf(formula.headWidth(), vector) : vector;
  for (auto [index, tensor] : llvm::enumerate(op.getInputs())) {
    bool pads = schedule.getPad() && !hasHeads && op.getEndpoint(index) == Endpoint::Source &&
                widthOf(tensor) > 1;
    buffers.push_back(pads ? prepareRows(program, tensor, kAccessBytes)
                           : Buffer{program.bufferOf(tensor), widthOf(tensor)});
    if (buffers.back().width > formula.heads)
      vector = alignmentOf(buffers.back().width, std::min(vector, elementsPerAccess(tensor)));
  }
  return GroupShape::cover(formula, schedule.getLanes(), schedule.getFeatures(), vector);
}

/// Copies tensors that have a value for each head into one, in which a head's are adjacent.
static Buffer packHeads(ProgramBuilder &program, llvm::ArrayRef<Value> tensors) {
  auto count = static_cast<int>(llvm::bit_ceil(tensors.size()));
  Value rows = program.rowsOf(tensors.front());
  Buffer packed = program.allocate(rows, widthOf(tensors.front()) * count);
  KernelBuilder kernel(program, "pack_heads", kChunkThreads, "Puts each head's values together.");
  forEachChunk(rows, packed.width, count, [&](Expr row, Expr feature) {
    Array values = zeros("values", count);
    for (auto [position, tensor] : llvm::enumerate(tensors))
      values.store(static_cast<int>(position),
                   toFloat(*Matrix("in", tensor).at(row, feature / count)));
    Matrix("out", packed).write(row, feature, values);
  });
  return packed;
}

Gather::Gather(ProgramBuilder &program, EdgeOp op, GatherAttr schedule)
    : op(op), schedule(schedule), formula(FormulaShape(op).withFeaturesApart()),
      place{prepareInputs(program, op, schedule, formula, buffers)},
      edges(place, schedule.getUnroll(), op.getGraph()),
      plan(program.plan(op.getGraph(), "gather",
                        {{"groups", groups()},
                         {"piece", schedule.getPiece()},
                         {"split", schedule.getSplit()},
                         {"sort_span", schedule.getSortSpan()},
                         {"order", static_cast<int64_t>(schedule.getOrder())}})) {
  edges.dealt = countDealt(op, formula, place, edges.unroll);
  edges.sources.wantsDealt = edges.sources.wantsAll = !op.getFormula().getOps<IsLoopOp>().empty();
  edges.ids.wantsDealt = edges.ids.wantsAll = !op.getFormula().getOps<RandomOp>().empty();
  if (SmallVector<unsigned> narrow = findPackable(op, formula);
      schedule.getPack() && narrow.size() > 1) {
    packedInputs = narrow;
    Buffer packed = packHeads(
        program, llvm::map_to_vector(narrow, [&](unsigned i) { return op.getInputs()[i]; }));
    for (unsigned index : narrow)
      buffers[index] = packed;
  }
  // A graph with no profile may be used only once. Values that change are worth copying if several
  // slabs read them, and if there are enough to repay a launch.
  constexpr int64_t kFewestOrdered = 1 << 20;
  ProfileAttr profile = getProfile(op.getGraph());
  for (auto [index, tensor] : llvm::enumerate(op.getInputs()))
    if (profile && op.getEndpoint(index) == Endpoint::Edge && widthOf(tensor) == 1 &&
        widthOf(op->getResult(0)) > 1 &&
        (program.isKept(tensor) || (place.slabs() > 1 && profile.getEdges() >= kFewestOrdered)))
      orderedInputs[index] = orderEdgeValues(program, tensor, op.getGraph(), plan);
}

/// Edges that are in the plan's order already have no ids, and no copy. Added loops never are.
static Matrix findOrdered(const EdgeLoop &edges, const Matrix &given, const Buffer &copy) {
  Matrix copied("copied_values", copy);
  if (edges.loops.exist())
    return copied;
  Expr isInOrder = emit<kernel::IsNullOp>(edges.ids.global);
  return {let("ordered_values", select(isInOrder, given.data, copied.data)), 1};
}

void Gather::addParameters() {
  planArray(plan, "items");
  edges.sources.global = planArray(plan, "columns");
  if (edges.ids.isWanted() || op.hasInput(Endpoint::Edge))
    edges.ids.global = planArray(plan, "edge_ids");
  for (auto [index, buffer] : llvm::enumerate(buffers)) {
    Matrix values((stringifyEndpoint(op.getEndpoint(index)) + "_values").str(), buffer);
    if (orderedInputs.contains(index))
      edges.addOrderedInput(findOrdered(edges, values, orderedInputs.at(index)));
    else if (const auto *packed = llvm::find(packedInputs, index); packed != packedInputs.end())
      edges.addPackedInput(values, static_cast<int>(packed - packedInputs.begin()),
                           static_cast<int>(buffer.width / formula.heads));
    else
      edges.addInput(op.getEndpoint(index), values, findLookupInPlace(op.getInputs()[index]));
  }
}

void Gather::takeItem() {
  Expr thread = threadIndex();
  Array item = words("item", 4).fetch(
      Matrix(planArray(plan, "items"), 4).at(blockIndex() * groups() + thread / place.lanes));
  target = let("target", item[0]);
  edges.begin = let("begin", item[1]);
  edges.count = let("count", item[2] - edges.begin);
  team = let("team", item[3]);
  edges.destination = maximum(target, 0);
  if (op.hasInput(Endpoint::Destination) || edges.sources.wantsAll ||
      (edges.ids.wantsAll && edges.loops.exist())) {
    Expr partialRows = planArray(plan, "partial_rows"), row = variable("own", target);
    when(target < 0, [&] { row.set(partialRows[~target]); });
    edges.destination = let("destination", *row);
  }
  place.locate();
}

void lowerGather(ProgramBuilder &program, EdgeMapOp op, GatherAttr schedule) {
  Gather gather(program, op, schedule);
  EdgeLoop &edges = gather.edges;
  if (edges.loops.exist())
    clearBuffer(program, op);
  KernelBuilder kernel(program, "edge_map", gather.threads(),
                       "Maps each edge's " + Twine(gather.formula.width) + " features, with " +
                           Twine(gather.place.lanes) + " lanes to an edge.");
  Matrix out("out", op);
  bool isWide = out.width > gather.formula.heads;
  (isWide ? edges.ids.wantsAll : out.width > 1 ? edges.ids.wantsDealt : edges.ids.wantsOwn) = true;
  gather.addParameters();
  gather.takeItem();
  Value yielded = getYielded(op.getResult());
  // Each lane keeps the single values of its own edges, so that a batch's are stored together.
  Array mine = floats("my_results", edges.slots);
  auto mapStep = [&] {
    for (Expr index : unrolled("round", edges.rounds())) {
      EdgeRound round(edges, gather.formula, index);
      if (isWide) {
        round.forEachEdge(yielded, [&](Expr, Expr isValid, LaneFormula &formula) {
          when(isValid && edges.loops.hasRow(formula.edge.id),
               [&] { formula.store(yielded, out, formula.edge.id); });
        });
        continue;
      }
      round.own.prepare(yielded);
      const LanePlace &place = gather.place;
      Expr value = round.own.at(yielded), id = round.own.edge.id;
      if (out.width == 1)
        when(edges.isMine(round.edge), [&] { mine.store(edges.slotOf(round.edge), value); });
      else
        when(edges.isValid(round.edge) && edges.loops.hasRow(id) && place.hasHead &&
                 place.lane % place.headLanes < edges.dealt,
             [&] { out.at(id, place.head).set(value); });
    }
  };
  auto storeBatch = [&] {
    for (Expr slot : unrolled("slot", edges.slots)) {
      Expr id = let("id", edges.ids.own[slot]);
      when(edges.isFilled(slot) && edges.loops.hasRow(id) && slabIndex(gather.place.slabs()) == 0,
           [&] { out.data.store(id, mine[slot]); });
    }
  };
  edges.build(mapStep, out.width == 1 ? storeBatch : Body());
  gather.launch(kernel);
}

} // namespace gnn
