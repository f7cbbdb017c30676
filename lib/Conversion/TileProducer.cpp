#include "lib/Conversion/TileKernel.h"

using namespace mlir;

namespace gnn {
namespace {

/// A thread copies the same chunks of each of a run of the tile's columns.
class Producer {
public:
  Producer(TileKernel &tiles, Expr loader)
      : tiles(tiles), kernel(tiles.kernel), shape(tiles.shape), loader(loader),
        threads(shape.loadingThreads()), chunks(shape.features / shape.chunkFeatures()),
        threadsPerColumn(std::min(chunks, threads)),
        ownColumns(std::max(shape.columns * threadsPerColumn / threads, 1)) {}

  void produce(Expr tile) {
    Expr step = kernel.let("step", tile - tiles.tileBegin);
    Expr stage = kernel.let("stage", step % shape.stages);
    Expr lastTurn = kernel.let("last_turn", (step / shape.stages + 1) % 2);
    kernel.comment("This tile's columns came with the stage's last rows.");
    kernel.create<kernel::BarrierWaitOp>(tiles.filled + stage, lastTurn);
    readSources(step);
    kernel.create<kernel::BarrierWaitOp>(tiles.drained + stage, lastTurn);
    for (Operation &load : tiles.op.getProducer().getOps()) {
      if (isa<LoadRowsOp>(load))
        loadRows(stage);
      else
        for (const StagedArray *array : {&tiles.bitmaps, &tiles.patterns, &tiles.weights})
          loadWhole(*array, tile, stage);
    }
    Expr ahead = kernel.let("ahead", tile + shape.stages);
    kernel.when(ahead < tiles.tileEnd, [&] {
      loadWhole(tiles.columns, ahead, (step + shape.stages) % (Expr(shape.stages) * 2));
    });
    kernel.create<kernel::BarrierArriveAfterCopiesOp>(tiles.filled + stage);
  }

private:
  void readSources(Expr step) {
    firstColumn = kernel.let("first_column", loader / threadsPerColumn * ownColumns);
    hasColumns = threads > shape.columns * threadsPerColumn ? firstColumn < shape.columns : 1;
    sources = kernel.array("sources", kernel.i32(), ownColumns);
    kernel.when(hasColumns, [&] {
      Expr columns = tiles.columns.inStage(step % (Expr(shape.stages) * 2));
      kernel.copy(sources, columns + firstColumn, ownColumns, ownColumns);
    });
  }

  void loadWhole(const StagedArray &array, Expr tile, Expr slot) {
    if (!array.isSet())
      return;
    int perChunk = kAccessBytes / bytesOf(array.ring.elementType());
    auto count = static_cast<int>(array.global.width / perChunk);
    kernel.unrolled("i", (count + threads - 1) / threads, [&](Expr i) {
      Expr index = i * threads + loader;
      kernel.when(isWithin(index, count, threads), [&] {
        Expr offset = kernel.let("offset", index * perChunk);
        Expr to = array.inStage(slot) + offset;
        Expr from = array.global.at(tile, offset);
        kernel.create<kernel::CopyAsyncOp>(to, from, kernel.condition(1));
      });
    });
  }

  void loadRows(Expr stage) {
    kernel.when(hasColumns, [&] {
      Expr target = kernel.let("target", tiles.ringRows + stage * shape.rowElements());
      kernel.unrolled("part", chunks / threadsPerColumn, [&](Expr part) {
        Expr firstChunk = part * threadsPerColumn;
        Expr chunk = kernel.let("chunk", firstChunk + loader % threadsPerColumn);
        Expr feature = kernel.let("feature", tiles.firstFeature + chunk * shape.chunkFeatures());
        Expr isInRow = isWithin(feature, tiles.operand.width, shape.features);
        kernel.unrolled("i", ownColumns, [&](Expr i) {
          Expr source = kernel.let("source", sources[i]);
          Expr to = target + tiles.placeOf(kernel.let("column", firstColumn + i), chunk);
          Expr from = tiles.operand.gatherAt(kernel, source, feature);
          kernel.create<kernel::CopyAsyncOp>(to, from, both(source >= 0, isInRow));
        });
      });
    });
  }

  TileKernel &tiles;
  KernelBuilder &kernel;
  const TileShape &shape;
  Expr loader;
  int threads;
  int chunks;
  int threadsPerColumn;
  int ownColumns;
  Expr firstColumn;
  Expr hasColumns;
  Expr sources;
};

} // namespace

void produceTile(TileKernel &tiles, Expr loader, Expr tile) {
  Producer(tiles, loader).produce(tile);
}

} // namespace gnn
