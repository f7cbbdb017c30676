#include "lib/Conversion/TileKernel.h"

using namespace mlir;

namespace gnn {
namespace {

/// A thread copies one chunk of each of a run of the tile's columns.
class Producer {
public:
  explicit Producer(TileKernel &tiles)
      : tiles(tiles), kernel(tiles.kernel), shape(tiles.shape),
        threads(shape.producerWarps * kWarpSize), chunks(shape.features / kChunkFeatures),
        ownColumns(std::max(shape.columns * chunks / threads, 1)) {}

  void build(Region &role) {
    kernel.comment("Producer warps: gather each tile into the next free stage.");
    thread = kernel.let("producer", tiles.thread - int64_t{shape.consumerWarps()} * kWarpSize);
    chunk = kernel.let("chunk", thread % chunks);
    firstColumn = kernel.let("first_column", thread / chunks * ownColumns);
    hasColumns = threads > shape.columns * chunks ? firstColumn < shape.columns : 1;
    nextColumns = kernel.array("next_columns", kernel.i32(), ownColumns);
    fetchColumns(tiles.tileBegin);
    prefetchPlan(tiles.tileBegin + 1, kPrefetchedTiles - 1);

    kernel.loop("tile", tiles.tileBegin, tiles.tileEnd, 1, /*unroll=*/1, [&](Expr tile) {
      Expr step = kernel.let("step", tile - tiles.tileBegin);
      Expr stage = kernel.let("stage", step % shape.stages);
      Expr columns = kernel.array("sources", kernel.i32(), ownColumns);
      kernel.unrolled("i", ownColumns, [&](Expr i) { columns.store(i, nextColumns[i]); });
      fetchColumns(tile + 1);
      prefetchPlan(tile + kPrefetchedTiles, 1);
      Expr drained = tiles.ring.drained + stage;
      kernel.create<kernel::BarrierWaitOp>(drained, (step / shape.stages + 1) % 2);
      for (Operation &load : role.getOps()) {
        if (isa<LoadBitmapOp>(load))
          loadBitmap(tile, stage);
        else
          loadRows(columns, stage);
      }
      kernel.create<kernel::BarrierArriveAfterCopiesOp>(tiles.ring.filled + stage);
    });
    kernel.create<kernel::WaitForCopiesOp>();
  }

private:
  /// The plan streams from DRAM, whose latency is several tiles long.
  static constexpr int kPrefetchedTiles = 6;
  static constexpr int kLineWords = 32;

  void fetchColumns(Expr tile) {
    Expr from = Matrix{tiles.columns, shape.columns}.at(tile, firstColumn);
    kernel.fetch(nextColumns, from, ownColumns, both(tile < tiles.tileEnd, hasColumns));
  }

  void prefetchPlan(Expr tile, int count) {
    Expr available = kernel.let("ahead", minimum(tiles.tileEnd - tile, count));
    Expr word = thread * kLineWords;
    for (Matrix array : {Matrix{tiles.columns, shape.columns}, {tiles.bitmaps, shape.tileWords()}})
      kernel.when(word < available * array.width,
                  [&] { kernel.create<kernel::PrefetchOp>(array.at(tile, word)); });
  }

  void loadBitmap(Expr tile, Expr stage) {
    constexpr int kChunkWords = kAccessBytes / 4;
    int bitmapChunks = shape.tileWords() / kChunkWords;
    kernel.unrolled("i", (bitmapChunks + threads - 1) / threads, [&](Expr i) {
      Expr index = i * threads + thread;
      kernel.when(isWithin(index, bitmapChunks, threads), [&] {
        Expr word = kernel.let("word", index * kChunkWords);
        Expr to = tiles.ring.bitmaps + stage * shape.tileWords() + word;
        Expr from = Matrix{tiles.bitmaps, shape.tileWords()}.at(tile, word);
        kernel.create<kernel::CopyAsyncOp>(to, from, kernel.condition(1));
      });
    });
  }

  void loadRows(Expr columns, Expr stage) {
    kernel.when(hasColumns, [&] {
      Expr target = kernel.let("target", tiles.ring.rows + stage * shape.stageElements());
      Expr feature = kernel.let("feature", tiles.firstFeature + chunk * kChunkFeatures);
      Expr isInRow = isWithin(feature, tiles.operand.width, shape.features);
      kernel.unrolled("i", ownColumns, [&](Expr i) {
        Expr source = kernel.let("source", columns[i]);
        Expr to = target + shape.placeOf(kernel.let("column", firstColumn + i), chunk);
        Expr from = tiles.operand.gatherAt(kernel, source, feature);
        kernel.create<kernel::CopyAsyncOp>(to, from, both(source >= 0, isInRow));
      });
    });
  }

  TileKernel &tiles;
  KernelBuilder &kernel;
  const TileShape &shape;
  int threads;
  int chunks;
  int ownColumns;
  Expr thread;
  Expr chunk;
  Expr firstColumn;
  Expr hasColumns;
  Expr nextColumns;
};

} // namespace

void buildProducer(TileKernel &tiles, Region &role) { Producer(tiles).build(role); }

} // namespace gnn
