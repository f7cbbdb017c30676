#include "lib/Conversion/TileKernel.h"

using namespace mlir;

namespace gnn {
namespace {

Consumer locateConsumer(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  Consumer consumer;
  consumer.warp = kernel.let("warp", tiles.thread / kWarpSize);
  consumer.lane = kernel.let("lane", tiles.thread % kWarpSize);
  consumer.firstBand = kernel.let("first_band", consumer.warp % shape.rowWarps * shape.warpBands());
  consumer.firstFeature = kernel.let(
      "warp_feature",
      shape.featureWarps == 1 ? 0 : consumer.warp / shape.rowWarps * shape.warpFeatures());
  return consumer;
}

/// A window's segments each gather an equal share of every row's edges that are in no tile.
void findRest(TileKernel &tiles, Expr segment, Expr position, BandRow &row) {
  KernelBuilder &kernel = tiles.kernel;
  Expr offsets = kernel.planArray(tiles.plan, "rest_offsets");
  Expr share =
      kernel.let("share", Matrix{kernel.planArray(tiles.plan, "shares"), 2}.at(segment, 0));
  Expr first = kernel.let("first", offsets[position]);
  Expr count = kernel.let("count", offsets[position + 1] - first);
  Expr parts = kernel.let("parts", share[1]);
  Expr each = kernel.let("each", (count + parts - 1) / parts);
  Expr before = kernel.let("before", minimum(each * share[0], count));
  row.restBegin = kernel.let("rest_begin", first + before);
  row.restCount = kernel.let("rest_count", minimum(each, count - before));
}

void consumeTile(TileKernel &tiles, const Consumer &consumer, Expr tile, Expr sums) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  if (shape.producerWarps == 0) {
    Expr next = kernel.let("next", tile + (shape.stages - 1));
    kernel.when(next < tiles.tileEnd, [&] { produceTile(tiles, tiles.thread, next); });
  }
  Expr step = kernel.let("step", tile - tiles.tileBegin);
  Expr stage = kernel.let("stage", step % shape.stages);
  Expr filled = tiles.filled + stage;
  kernel.create<kernel::BarrierWaitOp>(filled, step / shape.stages % 2);
  multiplyStage(tiles, consumer, stage, sums);
  kernel.create<kernel::BarrierArriveOp>(tiles.drained + stage);
}

void consumeSegment(TileKernel &tiles, const Consumer &consumer, Expr segment, Expr record,
                    function_ref<void()> fetchNextRecord) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  Expr window = kernel.let("window", record[0]);
  Expr begin = kernel.let("begin", record[1]);
  Expr end = kernel.let("end", record[2]);
  Expr firstPartial = kernel.let("first_partial", record[3]);
  fetchNextRecord();
  auto positionIn = [&](int band) {
    Expr first = window * shape.rows;
    first = first + (consumer.firstBand + band) * kBand;
    return first + consumer.lane % kBand;
  };
  Expr destinations = kernel.planArray(tiles.plan, "rows");
  SmallVector<BandRow> rows(shape.warpBands());
  for (int band = 0; band < shape.warpBands(); ++band)
    rows[band].destination = kernel.let("lane_row", destinations[positionIn(band)]);

  Expr sums = kernel.array("sums", kernel.f32(), shape.sumsPerThread(), /*zeroed=*/true);
  kernel.loop("tile", begin, end, 1, /*unroll=*/1,
              [&](Expr tile) { consumeTile(tiles, consumer, tile, sums); });

  kernel.comment("Fragments become whole rows in shared memory, for wide stores.");
  for (int band = 0; band < shape.warpBands(); ++band) {
    if (shape.isHybrid)
      findRest(tiles, segment, kernel.let("position", positionIn(band)), rows[band]);
    storeBand(tiles, consumer, band, rows[band], firstPartial,
              sums + Expr(band) * shape.sumsPerBand());
  }
}

} // namespace

void buildConsumer(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  if (tiles.shape.producerWarps == 0) {
    kernel.comment("Every warp both fills stages and multiplies them.");
    Expr primed =
        kernel.let("primed", minimum(tiles.tileBegin + (tiles.shape.stages - 1), tiles.tileEnd));
    kernel.loop("tile", tiles.tileBegin, primed, 1, /*unroll=*/1,
                [&](Expr tile) { produceTile(tiles, tiles.thread, tile); });
  } else {
    kernel.comment("Consumer warps: multiply each stage's tile by its rows.");
  }
  Consumer consumer = locateConsumer(tiles);
  Matrix segments{kernel.planArray(tiles.plan, "segments"), 4};
  Expr record = kernel.array("record", kernel.i32(), 4);
  auto fetchRecord = [&](Expr segment) {
    Expr from = segments.at(segment, 0);
    kernel.fetch(record, from, 4, segment < tiles.segmentEnd);
  };
  fetchRecord(tiles.segmentBegin);
  kernel.loop("segment", tiles.segmentBegin, tiles.segmentEnd, 1, /*unroll=*/1, [&](Expr segment) {
    consumeSegment(tiles, consumer, segment, record,
                   [&] { fetchRecord(kernel.let("next_segment", segment + 1)); });
  });
}

} // namespace gnn
