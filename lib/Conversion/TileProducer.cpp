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
    if (tiles.filler)
      tiles.filler->fetch(loader, {step, stage});
    kernel.create<kernel::BarrierWaitOp>(tiles.drained + stage, lastTurn);
    loadTile(tile, stage);
    for (const StagedArray &rows : tiles.operands)
      loadRows(rows, stage);
    if (!tiles.filler)
      for (const StagedValues &values : tiles.sourceValues)
        loadValues(values, step, stage);
    Expr ahead = kernel.let("ahead", tile + shape.stages);
    kernel.when(ahead < tiles.tileEnd, [&] {
      loadWhole(tiles.columns, ahead, (step + shape.stages) % (Expr(shape.stages) * 2));
    });
    kernel.create<kernel::BarrierArriveAfterCopiesOp>(tiles.filled + stage);
    if (tiles.filler)
      kernel.when(isWithin(loader, kWarpSize, threads), [&] {
        tiles.filler->fill(loader, {step, stage});
        kernel.create<kernel::BarrierArriveOp>(tiles.filled + stage);
      });
  }

private:
  void readSources(Expr step) {
    firstColumn = kernel.let("first_column", loader / threadsPerColumn * ownColumns);
    hasColumns = threads > shape.columns * threadsPerColumn ? firstColumn < shape.columns : 1;
    sources = kernel.array("sources", kernel.i32(), ownColumns);
    kernel.when(hasColumns, [&] {
      kernel.copy(sources, tiles.columnsOf(step) + firstColumn, ownColumns, ownColumns);
    });
  }

  /// Deals `count` copies to the threads.
  void share(int count, function_ref<void(Expr)> copy) {
    kernel.unrolled("i", (count + threads - 1) / threads, [&](Expr i) {
      Expr index = i * threads + loader;
      kernel.when(isWithin(index, count, threads), [&] { copy(index); });
    });
  }

  void loadTile(Expr tile, Expr stage) {
    for (const StagedArray *array :
         {&tiles.bitmaps, &tiles.patterns, &tiles.weights, &tiles.wordEdges})
      if (array->isSet())
        loadWhole(*array, tile, stage);
  }

  void loadWhole(const StagedArray &array, Expr tile, Expr slot) {
    int perChunk = kAccessBytes / bytesOf(array.ring.elementType());
    share(static_cast<int>(array.global.width / perChunk), [&](Expr index) {
      Expr offset = kernel.let("offset", index * perChunk);
      Expr to = array.inStage(slot) + offset;
      Expr from = array.global.at(tile, offset);
      kernel.create<kernel::CopyAsyncOp>(to, from, kernel.condition(1));
    });
  }

  void loadRows(const StagedArray &rows, Expr stage) {
    kernel.when(hasColumns, [&] {
      Expr target = kernel.let("target", rows.ring + stage * shape.rowElements());
      kernel.unrolled("part", chunks / threadsPerColumn, [&](Expr part) {
        Expr firstChunk = part * threadsPerColumn;
        Expr chunk = kernel.let("chunk", firstChunk + loader % threadsPerColumn);
        RowPart wanted =
            tiles.locate(tiles.firstFeature + chunk * shape.chunkFeatures(), rows.global.width);
        kernel.unrolled("i", ownColumns, [&](Expr i) {
          Expr source = kernel.let("source", sources[i]);
          // The swizzle repeats every 8 columns, which leaves the rest of the address constant.
          Expr column = kernel.let("column", firstColumn + (ownColumns > 8 ? i % 8 : i));
          Expr to = target + tiles.placeOf(column, chunk);
          if (ownColumns > 8)
            to = to + i / 8 * (Expr(shape.panelFeatures()) * 8);
          Expr from = rows.global.gatherAt(kernel, source, wanted.feature);
          kernel.create<kernel::CopyAsyncOp>(to, from, both(source >= 0, wanted.isInRow));
        });
      });
    });
  }

  void loadValues(const StagedValues &values, Expr step, Expr stage) {
    int piece = values.piece();
    int pieces = values.count / piece;
    share(shape.columns * pieces, [&](Expr index) {
      Expr column = kernel.let("column", index / pieces);
      Expr offset = kernel.let("offset", index % pieces * piece);
      Expr source = kernel.let("source", tiles.columnsOf(step)[column]);
      Expr to = values.inSlot(stage, StagedValues::slotOf(column)) + offset;
      Expr head = kernel.let("head", tiles.firstValueOf(values) + offset);
      Expr from = values.global.gatherAt(kernel, source, head);
      Expr isSource = source >= 0;
      kernel.create<kernel::CopyFewAsyncOp>(
          to, from, both(isSource, isWithin(head, values.global.width, values.count)), piece);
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
