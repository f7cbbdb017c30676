#include "lib/Conversion/Rows/Tables.h"

#include "lib/Analysis/Chains/Legality.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

static int64_t countTableRows(Value table) {
  return cast<mlir::RankedTensorType>(table.getType()).getDimSize(0);
}

/// `count` if the index is no row's number.
static Expr toRow(Expr index, int64_t count) {
  // Beside 2^23, a whole number is a float's low bits.
  Expr row = emit<mlir::arith::BitcastOp>(i32(), index + number(0x1p23)) & 0x7FFFFF;
  return let("table_row", select(toFloat(row) == index, minimum(row, count), count));
}

LookupOp findLookupInPlace(Value tensor) {
  auto op = tensor.getDefiningOp<LookupOp>();
  auto readsInPlace = [&](Operation *user) {
    auto edges = dyn_cast<EdgeOp>(user);
    return ((getChainSchedule(user) && !isBlockDiagonal(user)) ||
            (edges && llvm::isa_and_present<GatherAttr>(edges.getScheduleAttr()))) &&
           llvm::all_of(getRowInputs(user), [&](RowInput input) {
             return input.first != tensor || input.second == Endpoint::Edge;
           });
  };
  return op && widthOf(op) > 1 && llvm::all_of(op->getUsers(), readsInPlace) ? op : nullptr;
}

Expr tableRowOf(LookupOp op, Expr index) { return toRow(index, countTableRows(op.getTable())); }

void lowerLookup(ProgramBuilder &program, LookupOp op) {
  int64_t tableRows = countTableRows(op.getTable());
  bool isInPlace = findLookupInPlace(op) != nullptr;
  Value rows = isInPlace ? program.constant(tableRows + 1) : program.rowsOf(op);
  if (isInPlace)
    program.setBuffer(op, program.allocate(rows, widthOf(op), op.getType().getElementType()));
  KernelBuilder kernel(program, isInPlace ? "extend_table" : "lookup", kChunkThreads,
                       isInPlace ? "Adds a row of NaN to a table." : "Copies rows of a table.");
  Matrix table("table", op.getTable()), out("out", op);
  int count = alignmentOf(out.width, elementsPerAccess(op.getResult()));
  forEachChunk(rows, out.width, count, [&](Expr row, Expr feature) {
    Expr from = isInPlace ? row : tableRowOf(op, pointerTo("indices", op.getIndices())[row]);
    Array values = Array("values", out.element(), count).setAll(number(NAN));
    when(from < tableRows, [&] { table.read(from, feature, values); });
    out.write(row, feature, values);
  });
}

/// A block takes a run of the rows, and a slab of the table, whose sums are in shared memory. Each
/// thread has one feature.
void lowerSumBy(ProgramBuilder &program, SumByOp op) {
  constexpr int kMostThreads = 128, kMostSums = 4096, kRowsAtOnce = 16;
  int64_t tableRows = countTableRows(op), width = widthOf(op);
  int threads = powerOfTwoFor(width, kWarpSize, kMostThreads);
  auto slabRows = static_cast<int>(std::min<int64_t>(tableRows, kMostSums / threads));
  int64_t columns = llvm::divideCeilSigned(width, threads);
  int64_t slabs = columns * llvm::divideCeilSigned(tableRows, slabRows);
  Value parts = partsForMatrix(program, op.getInput(), tableRows * width);
  Buffer buffer = program.allocate(parts, tableRows * width);

  KernelBuilder kernel(program, "sum_by", threads, "Sums the rows that have each index.");
  Matrix in("in", op.getInput()), partials("partials", buffer);
  Expr indices = pointerTo("indices", op.getIndices());
  Expr feature = let("feature", slabIndex(slabs) % columns * threads + threadIndex());
  Expr firstRow = let("first_table_row", slabIndex(slabs) / columns * slabRows);
  Expr count = let("table_rows", minimum(tableRows - firstRow, slabRows));
  auto ownSums = [&](StringRef name) {
    Expr own = sharedArray(name, f32(), slabRows * threads) + threadIndex();
    for (Expr row : Loop("row", 0, count))
      own.store(row * threads, number(0));
    return Array(own, 0);
  };
  CompensatedSums sums{ownSums("sums"), ownSums("errors")};
  Expr rows = parameter("row_count", program.rowsOf(op.getInput()));
  Expr share = let("share", (rows - 1) / parameter("parts", parts) + 1);
  Expr begin = let("begin", blockIndex() * share), end = let("end", minimum(begin + share, rows));
  when(isWithin(feature, width, threads), [&] {
    for (Expr first : Loop("first", begin, end, kRowsAtOnce)) {
      Array places = words("places", kRowsAtOnce).fill([&](Expr i) {
        Expr place = toRow(indices[minimum(first + i, end - 1)], tableRows) - firstRow;
        return select(first + i < end && place < count, place, -1);
      });
      Array values("values", in.element(), kRowsAtOnce);
      for (Expr i : unrolled("i", kRowsAtOnce))
        values.part(i, 1).fetch(in.at(first + i, feature), places[i] >= 0);
      for (Expr i : unrolled("i", kRowsAtOnce))
        when(places[i] >= 0, [&] { sums.add(places[i] * threads, values(i)); });
    }
    for (Expr row : Loop("row", 0, count))
      partials.at(blockIndex(), (firstRow + row) * width + feature).set(sums.sums[row * threads]);
  });
  kernel.launch(parts, 1, slabs);
  addPartials(program, {buffer, parts, op});
}

} // namespace gnn
