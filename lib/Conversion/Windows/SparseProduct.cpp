// A sum over edges, as tiles of the adjacency matrix times the sources' rows.

#include "lib/Conversion/Edges/EdgeLoop.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Windows/WindowKernel.h"

namespace gnn {
namespace {

class ProductKernel : public WindowKernel {
public:
  /// Any `ordered` weights are in the order of the tiles' bits.
  ProductKernel(AggregateOp op, Value plan, const Buffer &ordered)
      : WindowKernel(TileShape(op), plan, widthOf(op.getResult())), op(op),
        weights("tile_weights", ordered) {}

private:
  RegisterTile sumsOf(Expr band) const { return sums.part(band, shape.warpFeatures()); }

  void consumeSegment() override {
    sums = RegisterTile("sums", shape.warpBands() * shape.warpFeatures());
    forEachStage([&](const Stage &filled) {
      stage = filled.index;
      SharedTile rows = rowsIn(operands.front(), stage);
      rows.data = let("stage_rows", rows.data);
      bits = readWords("bits", bitmaps, shape.bitmapWordsPerLane());
      patternWords = readWords("pattern_words", patterns, shape.patternWordsPerLane());
      firstEdges = readWords("first_edges", wordEdges, shape.bitmapWordsPerLane());
      if (shape.isWeighted)
        prefetchWeights();
      if (shape.instruction == Instruction::Wgmma)
        return multiplyAtOnce(rows);
      multiplyInSteps(rows);
    });
    comment("Fragments become whole rows in shared memory, for wide stores.");
    for (int band = 0; band < shape.warpBands(); ++band)
      if (shape.isHybrid)
        storeWithRest(band);
      else
        storeBand(epilogues.front(), band, sumsOf(band));
    if (FusedOps &fused = epilogues.front().fused; fused.hasProducts()) {
      fused.multiply();
      syncBlock();
    }
  }

  /// The lane's words for each of the warp's bands.
  Array readWords(StringRef name, const StagedArray &array, int perBand) const {
    auto wordAt = [&](Expr i) {
      return array.inStage(stage)[(firstBand * perBand + i) * kWarpSize + laneIndex()];
    };
    return array.isSet() ? words(name, shape.warpBands() * perBand).fill(wordAt) : Array();
  }

  /// Which of the lane's bitmap words has a step, and where in it.
  std::pair<Expr, Expr> findBits(Expr band, Expr step) const {
    bool hasOneWord = shape.bitmapWordsPerLane() == 1;
    return {band * shape.bitmapWordsPerLane() + (hasOneWord ? 0 : step / 4),
            (hasOneWord ? step : step % 4) * kFragment};
  }

  /// The step's four registers are bits 0 to 3 and 16 to 19 of this.
  Expr bitsOf(Expr band, Expr step) const {
    auto [word, first] = findBits(band, step);
    return bits[word] >> first;
  }

  /// Later tiles' weights come right after this one's.
  void prefetchWeights() const {
    constexpr int kAhead = 2048;
    Expr count =
        parameter("tile_edges", KernelBuilder::current().program.count(plan, "tile_edges"));
    for (Expr word : unrolled("word", firstEdges.size))
      when(firstEdges[word] < count - kAhead,
           [&] { emit<kernel::PrefetchOp>(weights.data + (firstEdges[word] + kAhead)); });
  }

  /// Starts to load the weights, if there are any, of the lane's 8 elements in each of some steps
  /// of every band.
  Array fetchWeights(Expr step, int steps) const {
    if (!shape.isWeighted)
      return {};
    Array values("values", weights.element(), shape.warpBands() * steps * 8, /*zeroed=*/true);
    for (Expr i : unrolled("i", shape.warpBands() * steps))
      for (Expr high : unrolled("high", 2)) {
        auto [word, low] = findBits(i / steps, step + i % steps);
        Expr first = let("first_bit", high * 16 + low);
        Expr place = variable("place", firstEdges[word] + bitsBelow(bits[word], first));
        for (Expr j : unrolled("j", kFragment)) {
          Expr isEdge = let("is_edge", hasBit(bits[word], first + j));
          values.part(i * 8 + j * 2 + high, 1).fetch(weights.gatherAt(*place, 0), isEdge);
          when(isEdge, [&] { place.add(0, 1); });
        }
      }
    return values;
  }

  /// Fills `a` with one step of one band of the tile. Any weights are number `index` in `fetched`.
  void readTile(const Fragments &a, Expr band, Expr step, Array fetched, Expr index) const {
    if (shape.isWeighted) {
      a.read(fetched.part(index, 8));
      return;
    }
    Expr word = let("word", bitsOf(band, step));
    // Bits j and 16 + j are the two halves of register j. The constants are shifted, not the word.
    a.fill(
        [&](Expr j) { return (word & Expr(0x80008) >> (3 - j)) * (Expr(oneOf(a.element)) >> j); });
  }

  /// A lane reads adjacent features, one for each block: block n holds every `blocks`th from n on.
  Fragments splitRows(const SharedTile &rows, Expr step, Expr span) const {
    int blocks = shape.spanBlocks(), perBlock = shape.depth() / 4;
    Array pairs = floats("pairs", blocks * perBlock);
    Expr feature = let("feature", warpFeature + span * (blocks * 8) + laneIndex() / 4 * blocks);
    for (Expr i : unrolled("i", perBlock)) {
      Expr row = let("row", step * shape.depth() + i / 2 * 8 + laneIndex() % 4 * 2 + i % 2);
      Array values = floats("values", blocks)
                         .load(rows.chunkAt(row, feature / 4) + (blocks == 4 ? 0 : feature % 4));
      for (Expr n : unrolled("n", blocks))
        pairs.store(n * perBlock + i, values[n]);
    }
    return Fragments(f32(), pairs.size / 2, shape.terms).split(pairs);
  }

  /// With `wgmma`, whose left operands must all be ready first.
  void multiplyAtOnce(const SharedTile &rows) const {
    int n = std::min(shape.warpFeatures(), 128);
    Fragments a(rows.data.elementType(), shape.warpBands() * shape.steps() * kFragment,
                shape.isWeighted ? shape.terms : 1);
    auto own = [&](Expr band, Expr step) { return a.part(band * shape.steps() + step, kFragment); };
    Array fetched = fetchWeights(0, shape.steps());
    for (Expr step : unrolled("k", shape.steps()))
      for (Expr band : unrolled("band", shape.warpBands()))
        readTile(own(band, step), band, step, fetched, band * shape.steps() + step);
    SharedOperand b(rows, SharedOperand::Use::AsGiven, shape.instruction, warpFeature, {},
                    /*isUniform=*/shape.isF32());
    if (shape.isF32()) {
      // Tensor Cores truncate as they add, so each tile starts from zero.
      finishOperand(shape.instruction, a);
      for (Expr band : unrolled("band", shape.warpBands()))
        sumsOf(band).addAll(multiply(a.part(band, shape.steps() * kFragment), b, n));
      return;
    }
    exposeToTensorCores(shape.instruction);
    startBatch(shape.instruction, sums, [&] {
      for (Expr step : unrolled("k", shape.steps()))
        for (Expr band : unrolled("band", shape.warpBands()))
          for (Expr part : unrolled("part", shape.warpFeatures() / n))
            mma(sumsOf(band).part(part, n), own(band, step), b, step * kBand, part * n);
    });
    awaitBatch(shape.instruction, sums);
  }

  /// With `mma.sync`, whose right operand is read once for all of the warp's bands.
  void multiplyInSteps(const SharedTile &rows) const {
    // mma.sp's selector must be a literal, so its steps go in pairs.
    int together = shape.isSparse ? std::min(shape.steps(), 2) : 1;
    int groups = shape.steps() / together;
    int blocks = shape.spanBlocks();
    SharedOperand halves(rows, SharedOperand::Use::AsGiven, shape.instruction, warpFeature);
    // Unrolled, a float32's many independent products are all started at once, and spill.
    for (Expr group : Loop("k", 0, groups, 1, /*unroll=*/shape.isF32() && groups > 1))
      for (int selector = 0; selector < together; ++selector) {
        Expr step = group * together + selector;
        Array fetched = fetchWeights(step, 1);
        for (Expr span : unrolled("span", shape.warpFeatures() / 8 / blocks)) {
          Fragments b = shape.isF32()
                            ? splitRows(rows, step, span)
                            : halves.read(step * shape.depth(), 0, span, blocks, shape.isSparse);
          for (Expr band : unrolled("band", shape.warpBands()))
            when(shape.skipsZeros ? anyLane((bitsOf(band, step) & 0xF000F) != 0) : 1,
                 [&] { multiplyBand(band, step, selector, span, b, fetched); });
        }
      }
  }

  void multiplyBand(Expr band, Expr step, int selector, Expr span, const Fragments &b,
                    Array fetched) const {
    Fragments a(b.element, kFragment, shape.isWeighted ? shape.terms : 1);
    readTile(a, band, step, fetched, band);
    Expr word = band * shape.patternWordsPerLane() + (shape.steps() > 2 ? step / 2 : 0);
    a.pattern = shape.isSparse ? let("pattern", patternWords[word]) : Expr();
    a.selector = selector;
    mma(sumsOf(band).part(span, shape.spanBlocks() * 8), a, b);
  }

  /// Gathers the edges that are in no tile. A window's segments each take an equal share of them.
  void storeWithRest(int band) {
    Expr position = let("position", positionIn(window, band));
    Expr offsets = planArray(plan, "rest_offsets");
    Expr share = let("share", Matrix(planArray(plan, "shares"), 2).at(segment));
    Expr first = let("first", offsets[position]);
    Expr count = let("count", offsets[position + 1] - first);
    Expr parts = let("parts", share[1]), each = let("each", (count + parts - 1) / parts);
    Expr before = let("before", minimum(each * share[0], count));
    Expr restBegin = let("rest_begin", first + before);
    Expr restCount = let("rest_count", minimum(each, count - before));
    storeBand(
        epilogues.front(), band, sumsOf(band),
        [&](Expr bandRow, Expr isActive, Expr feature, Array chunk) {
          comment("The edges that are in no tile.");
          int lanes = shape.warpFeatures() / chunk.size;
          LanePlace place{{lanes, 1, chunk.size, operands.front().global.width}};
          EdgeLoop edges(place, /*unroll=*/8, op.getGraph());
          edges.sources.global = planArray(plan, "rest_columns");
          edges.addInput(Endpoint::Source, operands.front().global);
          if (shape.isWeighted) {
            edges.ids.global = planArray(plan, "rest_edge_ids");
            edges.addInput(Endpoint::Edge, {"weights", op.matchProduct().weights});
          }
          edges.begin = let("row_begin", shuffle(restBegin, bandRow, kBand));
          edges.count =
              let("own_count",
                  select(isActive, let("row_count", shuffle(restCount, bandRow, kBand)), 0));
          edges.zeroesRegisters = true;
          place.lane = let("member", laneIndex() % lanes);
          place.feature = feature;
          RunningSums running{chunk, shape.isF32() ? Summation::StepSubtotals : Summation::Plain};
          auto addEdge = [&](Expr edge, Array total) {
            Expr weight = shape.isWeighted ? edges.elementOf(1, edge, {}) : Expr();
            when(edges.isValid(edge), [&] {
              total.addAll([&](Expr i) { return times(weight, edges.elementOf(0, edge, i)); });
            });
          };
          edges.build([&] { running.addStep(edges, addEdge); });
        });
  }

  AggregateOp op;
  RegisterTile sums;
  Expr stage;
  Matrix weights;
  Array bits, patternWords, firstEdges;
};

} // namespace

mlir::LogicalResult lowerSparseProduct(ProgramBuilder &program, AggregateOp op) {
  TileShape shape(op);
  if (shape.productBytes > 0 &&
      (shape.producerWarps > 0 || shape.features < widthOf(op.getResult())))
    return op.emitOpError("has a fused product, which needs tiles of whole rows and no producers");
  mlir::FailureOr<Value> plan = planTiles(program, op, shape);
  if (failed(plan))
    return plan;
  Value scale = op.getColumnScale();
  bool scalesInStages = shape.scalesInStages(scale);
  Buffer operand = prepareRows(program, op.matchProduct().features, kAccessBytes,
                               scalesInStages ? nullptr : scale);
  Buffer weights = shape.isWeighted
                       ? orderEdgeValues(program, op.matchProduct().weights, op.getGraph(), *plan)
                       : Buffer();
  Reduction reduction(program, op, *plan);

  KernelBuilder kernel(program, "tiles", shape.threads(),
                       "Aggregates " + Twine(widthOf(op.getResult())) +
                           " features on Tensor Cores, in " + Twine(shape.rows) + "x" +
                           Twine(shape.columns) + " tiles.");
  ProductKernel tiles(op, *plan, weights);
  tiles.epilogues.emplace_back(reduction);
  if (shape.productBytes > 0)
    tiles.epilogues.front().fused.declareSlots(shape.rows);
  tiles.operands.push_back({{"prepared", operand}});
  if (scalesInStages)
    tiles.sourceScales = pointerTo("column_scales", scale);
  tiles.build();
  joinPartials(program, reduction);
  return mlir::success();
}

} // namespace gnn
