#include "lib/Conversion/TileKernel.h"

using namespace mlir;

namespace gnn {
namespace {

/// The registers in an A fragment.
constexpr int kFragment = 4;

class Multiplier {
public:
  Multiplier(TileKernel &tiles, const Consumer &consumer, Expr stage, Expr sums)
      : kernel(tiles.kernel), shape(tiles.shape), consumer(consumer), sums(sums),
        element(tiles.operand.data.elementType()), steps(shape.columns / kBand),
        rows(kernel.let("stage_rows", tiles.ring.rows + stage * shape.stageElements())),
        words(kernel.array("words", kernel.i32(), shape.warpBands() * shape.wordsPerLane())) {
    Expr bitmap = tiles.ring.bitmaps + stage * shape.tileWords();
    Expr firstWord = consumer.firstBand * shape.wordsPerLane();
    kernel.unrolled("i", shape.warpBands() * shape.wordsPerLane(), [&](Expr i) {
      words.store(i, bitmap[(firstWord + i) * kWarpSize + consumer.lane]);
    });
  }

  void withMma() {
    kernel.unrolled("k", steps, [&](Expr step) {
      Expr a = kernel.array("a", kernel.i32(), shape.warpBands() * kFragment);
      kernel.unrolled("band", shape.warpBands(),
                      [&](Expr band) { expand(a + band * kFragment, band, step); });
      kernel.unrolled("n", shape.warpFeatures() / kBand, [&](Expr pair) {
        Expr b = kernel.array("b", kernel.i32(), 4);
        Expr first = step * kBand;
        Expr column = kernel.let("column", first + consumer.lane % kBand);
        Expr firstChunk = consumer.firstFeature / kChunkFeatures;
        firstChunk = firstChunk + pair * 2;
        Expr chunk = kernel.let("chunk", firstChunk + consumer.lane / kBand);
        kernel.create<kernel::LoadMatricesTransposedOp>(b, rows + shape.placeOf(column, chunk));
        kernel.unrolled("band", shape.warpBands(), [&](Expr band) {
          for (int64_t half = 0; half < 2; ++half) {
            Expr bandSums = sums + band * shape.sumsPerBand();
            Expr accumulators = bandSums + (pair * 8 + half * 4);
            Expr fragment = a + band * kFragment;
            kernel.create<kernel::MmaOp>(accumulators, fragment, b + half * 2, element);
          }
        });
      });
    });
  }

  void withWgmma() {
    int sumCount = shape.warpBands() * shape.sumsPerBand();
    int n = std::min(shape.warpFeatures(), 128);
    Expr a = kernel.array("a", kernel.i32(), shape.warpBands() * steps * kFragment);
    auto forEachFragment = [&](function_ref<void(Expr, Expr, Expr)> visit) {
      kernel.unrolled("k", steps, [&](Expr step) {
        kernel.unrolled("band", shape.warpBands(), [&](Expr band) {
          visit(a + (band * steps + step) * kFragment, band, step);
        });
      });
    };
    forEachFragment([&](Expr fragment, Expr band, Expr step) { expand(fragment, band, step); });
    Expr descriptor =
        kernel.let("descriptor", describe(rows + consumer.firstFeature * shape.columns));
    kernel.create<kernel::FenceAsyncProxyOp>();
    kernel.create<kernel::WgmmaFenceOp>(sums, sumCount);
    forEachFragment([&](Expr fragment, Expr band, Expr step) {
      kernel.unrolled("part", shape.warpFeatures() / n, [&](Expr part) {
        Expr bandSums = sums + band * shape.sumsPerBand();
        Expr accumulators = bandSums + part * (n / 2);
        // A descriptor counts 16-byte chunks.
        Expr depth = step * (kBand * shape.panelFeatures() / kChunkFeatures);
        Expr chunks = depth + part * (n * shape.columns / kChunkFeatures);
        kernel.create<kernel::WgmmaOp>(accumulators, fragment, descriptor + toInt64(chunks), n,
                                       element);
      });
    });
    kernel.create<kernel::WgmmaCommitOp>();
    kernel.create<kernel::WgmmaWaitOp>(sums, sumCount);
  }

private:
  /// Turns each bit into a 0 or a 1 of the element type, two to a register.
  void expand(Expr fragment, Expr band, Expr step) {
    int one = element.isF16() ? 0x3C00 : 0x3F80;
    bool hasOneWord = shape.wordsPerLane() == 1;
    Expr firstWord = band * shape.wordsPerLane();
    Expr word = kernel.let("word", words[firstWord + (hasOneWord ? 0 : step / 4)]);
    Expr firstBit = (hasOneWord ? step : step % 4) * kFragment;
    kernel.unrolled("j", kFragment,
                    [&](Expr j) { fragment.store(j, (word >> (firstBit + j) & 0x10001) * one); });
  }

  /// The matrix descriptor of the panels that start at `panels`.
  Expr describe(Expr panels) {
    int64_t rowBytes = int64_t{shape.panelFeatures()} * 2;
    uint64_t panelStride = shape.columns * rowBytes / kAccessBytes;
    uint64_t eightRowStride = 8 * rowBytes / kAccessBytes;
    uint64_t swizzle = 8 - llvm::Log2_64(rowBytes); // 1, 2 and 3 mean 128, 64 and 32 bytes.
    auto layout = static_cast<int64_t>(panelStride << 16 | eightRowStride << 32 | swizzle << 62);
    return toInt64(kernel.call<kernel::SharedAddressOp>(panels) >> 4 & 0x3FFF) | layout;
  }

  KernelBuilder &kernel;
  const TileShape &shape;
  const Consumer &consumer;
  Expr sums;
  Type element;
  int steps;
  Expr rows;
  Expr words;
};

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

Segment readSegment(TileKernel &tiles, const Consumer &consumer, Expr record) {
  KernelBuilder &kernel = tiles.kernel;
  Expr window = kernel.let("window", record[0]);
  Segment segment;
  segment.tileBegin = kernel.let("begin", record[1]);
  segment.tileEnd = kernel.let("end", record[2]);
  segment.firstPartial = kernel.let("first_partial", record[3]);
  for (int band = 0; band < tiles.shape.warpBands(); ++band) {
    Expr first = window * tiles.shape.rows;
    first = first + (consumer.firstBand + band) * kBand;
    segment.rows.push_back(kernel.let("lane_row", tiles.windowRows[first + consumer.lane % kBand]));
  }
  return segment;
}

} // namespace

void buildConsumer(TileKernel &tiles) {
  KernelBuilder &kernel = tiles.kernel;
  const TileShape &shape = tiles.shape;
  kernel.comment("Consumer warps: multiply each stage's bitmap by its rows.");
  Consumer consumer = locateConsumer(tiles);
  Expr record = kernel.array("next_segment", kernel.i32(), 4);
  auto fetchSegment = [&](Expr index) {
    Expr from = Matrix{tiles.segments, 4}.at(index, 0);
    kernel.fetch(record, from, 4, index < tiles.segmentEnd);
  };
  fetchSegment(tiles.segmentBegin);

  kernel.loop("segment", tiles.segmentBegin, tiles.segmentEnd, 1, /*unroll=*/1, [&](Expr index) {
    Segment segment = readSegment(tiles, consumer, record);
    fetchSegment(index + 1);
    Expr sums = kernel.array("sums", kernel.f32(), shape.warpBands() * shape.sumsPerBand(),
                             /*zeroed=*/true);
    kernel.loop("tile", segment.tileBegin, segment.tileEnd, 1, /*unroll=*/1, [&](Expr tile) {
      Expr step = kernel.let("step", tile - tiles.tileBegin);
      Expr stage = kernel.let("stage", step % shape.stages);
      Expr filled = tiles.ring.filled + stage;
      kernel.create<kernel::BarrierWaitOp>(filled, step / shape.stages % 2);
      Multiplier multiplier(tiles, consumer, stage, sums);
      if (shape.instruction == Instruction::Wgmma)
        multiplier.withWgmma();
      else
        multiplier.withMma();
      kernel.create<kernel::SyncWarpOp>();
      kernel.when(isZero(consumer.lane),
                  [&] { kernel.create<kernel::BarrierArriveOp>(tiles.ring.drained + stage); });
    });
    storeSums(tiles, consumer, segment, sums);
  });
}

} // namespace gnn
