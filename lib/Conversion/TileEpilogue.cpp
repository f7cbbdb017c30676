#include "lib/Conversion/Sums.h"
#include "lib/Conversion/TileKernel.h"

using namespace mlir;

namespace gnn {
namespace {

/// A band's two halves go through shared memory in turn. A group of lanes then holds each row, as
/// in the gather, whose loop can add the edges that are in no tile.
class BandWriter {
public:
  BandWriter(TileKernel &tiles, const Consumer &consumer, int band, const BandRow &laneRow,
             Expr firstPartial)
      : tiles(tiles), kernel(tiles.kernel), shape(tiles.shape), consumer(consumer), band(band),
        laneRow(laneRow), firstPartial(firstPartial), chunk(shape.chunkFeatures()),
        lanesPerRow(shape.warpFeatures() / chunk), rowsPerPass(kWarpSize / lanesPerRow),
        staged(kernel.let("staged", tiles.stagingOf(consumer))),
        laneFactors(tiles.epilogue->loadFactors(maximum(laneRow.destination, 0))) {}

  void write(Expr sums) {
    kernel.unrolled("half", 2, [&](Expr half) {
      Expr own = kernel.let("own", staged + consumer.lane / 4 * shape.stagingStride());
      if (shape.isF32())
        stageInterleaved(own, sums + half * 2);
      else
        stageBlocks(own, sums + half * 2);
      kernel.create<kernel::SyncWarpOp>();
      kernel.loop("pass", 0, kStagedRows, rowsPerPass, /*unroll=*/1,
                  [&](Expr pass) { writeRows(half, pass); });
      kernel.create<kernel::SyncWarpOp>();
    });
  }

private:
  void stageBlocks(Expr row, Expr sums) {
    kernel.unrolled("n", shape.warpFeatures() / 8, [&](Expr n) {
      Expr block = n * 8;
      Expr to = row + (block + consumer.lane % 4 * 2);
      kernel.copy(to, sums + n * 4, 2, 2);
    });
  }

  /// Undoes the order in which f32 features were dealt to a span's blocks.
  void stageInterleaved(Expr row, Expr sums) {
    int blocks = shape.spanBlocks();
    kernel.unrolled("span", shape.warpFeatures() / 8 / blocks, [&](Expr span) {
      Expr adjacent = kernel.array("adjacent", kernel.f32(), 2 * blocks);
      kernel.unrolled("i", 2 * blocks, [&](Expr i) {
        Expr first = span * blocks;
        Expr block = (first + i % blocks) * 4;
        adjacent.store(i, sums[block + i / blocks]);
      });
      Expr first = span * 4;
      kernel.copy(row + (first + consumer.lane % 4) * 2 * blocks, adjacent, 2 * blocks, 4);
    });
  }

  void writeRows(Expr half, Expr pass) {
    Expr stagedRow = kernel.let("staged_row", pass + consumer.lane / lanesPerRow);
    bandRow = kernel.let("band_row", half * kStagedRows + stagedRow);
    Expr row = share("row", laneRow.destination);
    RowFactors factors{share("divisor", laneFactors.divisor), share("scale", laneFactors.scale)};
    Expr offset = kernel.let("offset", consumer.lane % lanesPerRow * chunk);
    RowPart part = tiles.locate(tiles.firstFeature + consumer.firstFeature + offset, tiles.width);
    Expr isStaged = isWithin(stagedRow, kStagedRows, rowsPerPass);
    Expr values = kernel.array("values", kernel.f32(), chunk);
    kernel.when(isStaged, [&] {
      kernel.copy(values, staged + (stagedRow * shape.stagingStride() + offset), chunk, chunk);
    });
    if (shape.isHybrid)
      gatherRest(isStaged, part.feature, values);

    Expr isWanted = both(isStaged, row >= 0);
    kernel.when(both(isWanted, part.isInRow), [&] {
      Expr windowRow = (consumer.firstBand + band) * kBand + bandRow;
      Expr target = kernel.let("target", TileKernel::targetOf(row, firstPartial, windowRow));
      tiles.epilogue->finishOrDefer(target, factors, part.feature, values, chunk);
    });
  }

  void gatherRest(Expr isStaged, Expr feature, Expr values) {
    constexpr int kUnroll = 8;
    kernel.comment("The edges that are in no tile.");
    EdgeRun run;
    run.columns = kernel.planArray(tiles.plan, "rest_columns");
    if (shape.isWeighted)
      run.edgeIds = kernel.planArray(tiles.plan, "rest_edge_ids");
    run.begin = share("row_begin", laneRow.restBegin);
    Expr count = share("row_count", laneRow.restCount);
    Expr warpFeature = tiles.firstFeature + consumer.firstFeature;
    Expr isActive = both(isStaged, isWithin(warpFeature, tiles.width, shape.features));
    run.count = kernel.let("own_count", select(isActive, count, 0));
    run.lane = kernel.let("member", consumer.lane % lanesPerRow);
    run.feature = feature;
    run.zeroesRegisters = true;
    if (shape.isF32())
      run.summation = Summation::Subtotals;
    run.width = tiles.operands.front().global.width;
    Message message = describeProduct(
        tiles.operands.front().global,
        kernel.tensor("weights", tiles.pipeline.matchProduct().weights), tiles.pipeline.getGraph());
    sumEdges(kernel, message, {lanesPerRow, 1, chunk, kUnroll}, run, values);
  }

  /// From the lane that knows this thread's row.
  Expr share(StringRef name, Expr value) {
    return value.isSet() ? kernel.let(name, kernel.shuffle(value, bandRow, kBand)) : value;
  }

  TileKernel &tiles;
  KernelBuilder &kernel;
  const TileShape &shape;
  const Consumer &consumer;
  int band;
  const BandRow &laneRow;
  Expr firstPartial;
  int chunk;
  int lanesPerRow;
  int rowsPerPass;
  Expr staged;
  RowFactors laneFactors;
  Expr bandRow;
};

} // namespace

void storeBand(TileKernel &tiles, const Consumer &consumer, int band, const BandRow &row,
               Expr firstPartial, Expr sums) {
  BandWriter(tiles, consumer, band, row, firstPartial).write(sums);
}

} // namespace gnn
