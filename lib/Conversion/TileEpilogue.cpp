#include "lib/Conversion/TileKernel.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace gnn {
namespace {

/// A fragment holds two halves of a band, which are staged one after the other.
constexpr int kStagedRows = 8;

/// The padding puts a fragment's rows in different banks.
int stagingStride(const TileShape &shape) { return shape.warpFeatures() + 8; }

class SumWriter {
public:
  SumWriter(TileKernel &tiles, const Consumer &consumer, const Segment &segment)
      : tiles(tiles), kernel(tiles.kernel), shape(tiles.shape), consumer(consumer),
        segment(segment),
        staging(kernel.let("staged", tiles.staging + consumer.warp * stagingElements(shape))) {}

  void writeBand(int band, Expr sums) {
    Expr laneRow = segment.rows[band];
    RowFactors laneFactors = tiles.epilogue.loadFactors(maximum(laneRow, 0));
    int lanesPerRow = shape.warpFeatures() / kChunkFeatures;
    int rowsPerPass = kWarpSize / lanesPerRow;
    kernel.unrolled("half", 2, [&](Expr half) {
      stage(sums + half * 2);
      kernel.loop("pass", 0, kStagedRows, rowsPerPass, /*unroll=*/1, [&](Expr pass) {
        Expr stagedRow = kernel.let("staged_row", pass + consumer.lane / lanesPerRow);
        Expr bandRow = kernel.let("band_row", half * kStagedRows + stagedRow);
        auto share = [&](StringRef name, Expr value) {
          return value.isSet() ? kernel.let(name, kernel.shuffle(value, bandRow, kBand)) : value;
        };
        Expr row = share("row", laneRow);
        RowFactors factors{share("divisor", laneFactors.divisor),
                           share("scale", laneFactors.scale)};
        Expr offset = kernel.let("offset", consumer.lane % lanesPerRow * kChunkFeatures);
        Expr feature = kernel.let("feature", tiles.firstFeature + consumer.firstFeature + offset);
        Expr isWanted = row >= 0;
        isWanted = both(isWanted, isWithin(stagedRow, kStagedRows, rowsPerPass));
        isWanted = both(isWanted, isWithin(feature, tiles.width, shape.features));
        kernel.when(isWanted, [&] {
          Expr values = kernel.array("values", kernel.f32(), kChunkFeatures);
          kernel.copy(values, staging + (stagedRow * stagingStride(shape) + offset), kChunkFeatures,
                      kChunkFeatures);
          Expr windowRow = kernel.let("window_row", (consumer.firstBand + band) * kBand + bandRow);
          redoUnlessFinite(values, windowRow, feature);
          Expr partial = (segment.firstPartial + windowRow) ^ -1;
          Expr target = kernel.let("target", select(segment.firstPartial < 0, row, partial));
          tiles.epilogue.finishOrDefer(target, factors, feature, values, kChunkFeatures);
        });
      });
      kernel.create<kernel::SyncWarpOp>();
    });
  }

private:
  void stage(Expr halfSums) {
    Expr rowStart = consumer.lane / 4 * stagingStride(shape);
    Expr own = kernel.let("own", staging + (rowStart + consumer.lane % 4 * 2));
    kernel.unrolled("n", shape.warpFeatures() / 8, [&](Expr n) {
      Expr to = own + n * 8;
      kernel.copy(to, halfSums + n * 4, 2, 2);
    });
    kernel.create<kernel::SyncWarpOp>();
  }

  /// Mirrors BitPlace, in the runtime's TilePlan.cu.
  Expr hasEdge(Expr tile, Expr row, Expr column) {
    Expr word = row / kBand * shape.wordsPerLane();
    word = (word + column / 64) * kWarpSize;
    word = word + row % 8 * 4;
    word = word + column % 8 / 2;
    Expr bit = column % 64 / 8 * 2;
    bit = bit + row % kBand / 8;
    bit = bit + column % 2 * 16;
    Expr bits = kernel.let("bits", Matrix{tiles.bitmaps, shape.tileWords()}.at(tile, 0)[word]);
    return isNonZero(bits >> bit & 1);
  }

  void redoUnlessFinite(Expr values, Expr row, Expr feature) {
    Expr total = values[0];
    for (int i = 1; i < kChunkFeatures; ++i)
      total = total + values[i];
    kernel.comment("0 x NaN is NaN, so such a sum may have come from a node that is no neighbour.");
    kernel.when(kernel.call<math::IsFiniteOp>(total) ^ 1, [&] {
      kernel.unrolled("i", kChunkFeatures, [&](Expr i) { values.store(i, 0); });
      kernel.loop("tile", segment.tileBegin, segment.tileEnd, 1, /*unroll=*/1, [&](Expr tile) {
        kernel.loop("column", 0, shape.columns, 1, /*unroll=*/1, [&](Expr column) {
          kernel.when(hasEdge(tile, row, column), [&] {
            Expr source = Matrix{tiles.columns, shape.columns}.at(tile, 0)[column];
            addSource(values, kernel.let("source", source), feature);
          });
        });
      });
    });
  }

  void addSource(Expr values, Expr source, Expr feature) {
    Expr exact =
        kernel.array("exact", tiles.original.data.elementType(), kChunkFeatures, /*zeroed=*/true);
    tiles.original.read(kernel, exact, source, feature, kChunkFeatures);
    kernel.unrolled("i", kChunkFeatures, [&](Expr i) {
      Expr value = toFloat(exact[i]);
      values.add(i,
                 tiles.columnScales.isSet() ? toFloat(tiles.columnScales[source]) * value : value);
    });
  }

  TileKernel &tiles;
  KernelBuilder &kernel;
  const TileShape &shape;
  const Consumer &consumer;
  const Segment &segment;
  Expr staging;
};

} // namespace

int stagingElements(const TileShape &shape) { return kStagedRows * stagingStride(shape); }

void storeSums(TileKernel &tiles, const Consumer &consumer, const Segment &segment, Expr sums) {
  tiles.kernel.comment("Fragments become whole rows in shared memory, for wide stores.");
  SumWriter writer(tiles, consumer, segment);
  for (int band = 0; band < tiles.shape.warpBands(); ++band)
    writer.writeBand(band, sums + int64_t{band} * tiles.shape.sumsPerBand());
}

} // namespace gnn
