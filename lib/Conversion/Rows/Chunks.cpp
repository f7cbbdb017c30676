#include "lib/Conversion/Rows/Chunks.h"

#include "lib/Conversion/Tile/Evaluation.h"

namespace gnn {

Chunk::Chunk(Value rows, int64_t width, int count) : rows(rows), count(count) {
  int64_t chunks = llvm::divideCeilSigned(width, count);
  threadsPerRow = static_cast<int>(std::min<int64_t>(chunks, kChunkThreads));
  rowsPerBlock = kChunkThreads / threadsPerRow;
  slabs = llvm::divideCeilSigned(chunks, threadsPerRow);

  Expr rowCount = parameter("row_count", rows), thread = threadIndex();
  row = let("row", blockIndex() * rowsPerBlock + thread / threadsPerRow);
  feature = let("feature", (slabIndex(slabs) * threadsPerRow + thread % threadsPerRow) * count);
  isInBlock = isWithin(thread, rowsPerBlock * threadsPerRow, kChunkThreads);
  isActive = row < rowCount && isInBlock && (chunks % threadsPerRow == 0 ? 1 : feature < width);
}

void forEachChunk(Value rows, int64_t width, int count, function_ref<void(Expr, Expr)> body) {
  Chunk chunk(rows, width, count);
  when(chunk.isActive, [&] { body(chunk.row, chunk.feature); });
  chunk.launch();
}

std::pair<Expr, Expr> ownRowsOf(Value rows, Value parts) {
  Expr rowCount = parameter("row_count", rows);
  Expr share = let("share", (rowCount - 1) / parameter("parts", parts) + 1);
  Expr begin = let("begin", blockIndex() * share);
  return {begin, let("end", minimum(begin + share, rowCount))};
}

std::function<Expr(Expr)> mapChunk(MapOp op, Expr row, Expr feature, int count,
                                   const HeldChunks &held) {
  // An array of one value serves the whole chunk.
  auto load = [&](Value tensor) {
    Matrix input("in", tensor);
    Expr ownRow = rowIn(tensor, row);
    int64_t repeats = widthOf(op) / input.width;
    bool varies = input.width > 1 && repeats % count != 0;
    if (!varies || repeats == 1)
      return input.read(ownRow, input.width == 1 ? 0 : feature / repeats, varies ? count : 1);
    return Array("values", input.element(), count).fill([&](Expr i) {
      return *input.at(ownRow, minimum((feature + i) / repeats, input.width - 1));
    });
  };
  auto elementsOf = [](Array values) {
    return [=](Expr i) { return values(values.size > 1 ? i : 0); };
  };
  SmallVector<std::function<Expr(Expr)>> inputs;
  for (Value tensor : op.getInputs())
    inputs.push_back(held.contains(tensor) ? held.at(tensor) : elementsOf(load(tensor)));
  return [=](Expr i) mutable {
    Evaluation formula;
    for (auto [argument, values] : llvm::zip_equal(op.getBody()->getArguments(), inputs))
      formula.known[argument] = values(i);
    return formula.evaluate(getYielded(op.getResult()));
  };
}

} // namespace gnn
