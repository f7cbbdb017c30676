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

/// Has the warp list, in shared memory, those of each lane's `values` that aren't negative. Returns
/// how many there are.
static Expr listAcrossLanes(Expr list, Array values) {
  Expr own = variable("own", integer(0));
  for (Expr i : unrolled("i", values.size))
    own.set(select(values[i] >= 0, *own + 1, *own));
  Expr next = variable("next", integer(0)), total = *own;
  for (int mask = 1; mask < kWarpSize; mask *= 2) {
    Expr others = let("others", shuffleXor(total, mask));
    next.set(*next + select((laneIndex() & mask) != 0, others, 0));
    total = let("total", total + others);
  }
  for (Expr i : unrolled("i", values.size))
    when(values[i] >= 0, [&] {
      list.store(*next, values[i]);
      next.set(*next + 1);
    });
  syncWarp();
  return total;
}

/// A warp takes a run of the rows, and a slab of the table, whose sums are in shared memory. It
/// lists the rows that belong to its slab before it loads any, so a large table costs little more.
void lowerSumBy(ProgramBuilder &program, SumByOp op) {
  constexpr int kMostSums = 1024, kMostSlabs = 65535, kRowsAtOnce = 8, kIndicesPerLane = 16;
  constexpr int kRoundRows = kIndicesPerLane * kWarpSize;
  int64_t tableRows = countTableRows(op), width = widthOf(op);
  int count = alignmentOf(width, powerOfTwoFor(llvm::divideCeilSigned(width, kWarpSize), 1, 4));
  int slabWidth = count * kWarpSize;
  int64_t columns = llvm::divideCeilSigned(width, slabWidth);
  auto slabRows = static_cast<int>(std::clamp<int64_t>(
      kMostSums / slabWidth, llvm::divideCeilSigned(tableRows, kMostSlabs / columns), tableRows));
  int64_t slabs = columns * llvm::divideCeilSigned(tableRows, slabRows);
  Value parts = partsForMatrix(program, op.getInput(), tableRows * width, /*finer=*/4);
  Buffer buffer = program.allocate(parts, tableRows * width);

  KernelBuilder kernel(program, "sum_by", kWarpSize, "Sums the rows that have each index.");
  Matrix in("in", op.getInput()), partials("partials", buffer);
  Expr indices = pointerTo("indices", op.getIndices()), lane = laneIndex();
  Expr feature = let("feature", slabIndex(slabs) % columns * slabWidth + lane * count);
  Expr isActive = let("is_active", isWithin(feature, width, slabWidth));
  Expr firstRow = let("first_table_row", slabIndex(slabs) / columns * slabRows);
  Expr ownRows = let("table_rows", minimum(tableRows - firstRow, slabRows));
  auto ownSums = [&](StringRef name) {
    Expr own = sharedArray(name, f32(), slabRows * slabWidth) + lane * count;
    for (Expr row : Loop("row", 0, ownRows))
      zeros("zeros", count).storeTo(own + row * slabWidth);
    return own;
  };
  Expr sums = ownSums("sums"), errors = ownSums("errors");
  // An entry holds a row's offset in the round, and its place in the slab.
  Expr list = sharedArray("list", i32(), kRoundRows);
  auto addListed = [&](Expr first, Expr listed) {
    for (Expr done : Loop("done", 0, listed, kRowsAtOnce)) {
      Array entries = words("entries", kRowsAtOnce).fill([&](Expr i) {
        return list[minimum(done + i, listed - 1)];
      });
      Array values("values", in.element(), kRowsAtOnce * count);
      for (Expr i : unrolled("i", kRowsAtOnce))
        values.part(i, count).fetch(in.at(first + entries[i] % kRoundRows, feature),
                                    done + i < listed);
      for (Expr i : unrolled("i", kRowsAtOnce))
        when(done + i < listed, [&] {
          Expr place = let("place", entries[i] / kRoundRows * slabWidth);
          CompensatedSums own{floats("own_sums", count).load(sums + place),
                              floats("own_errors", count).load(errors + place)};
          own.addAll(values.part(i, count), count);
          own.sums.storeTo(sums + place);
          own.errors.storeTo(errors + place);
        });
    }
  };
  auto [begin, end] = ownRowsOf(program.rowsOf(op.getInput()), parts);
  for (Expr first : Loop("first", begin, end, kRoundRows)) {
    Array entries = words("entries", kIndicesPerLane).fill([&](Expr i) {
      Expr offset = let("offset", i * kWarpSize + lane);
      Expr index = indices[first + minimum(offset, end - 1 - first)];
      Expr place = let("place", toRow(index, tableRows) - firstRow);
      return select(offset < end - first && place < ownRows, place * kRoundRows + offset, -1);
    });
    Expr listed = listAcrossLanes(list, entries);
    when(isActive, [&] { addListed(first, listed); });
    syncWarp();
  }
  when(isActive, [&] {
    for (Expr row : Loop("row", 0, ownRows))
      copyElements(partials.at(blockIndex(), (firstRow + row) * width + feature),
                   sums + row * slabWidth, count, count);
  });
  kernel.launch(parts, 1, slabs);
  addPartials(program, {buffer, parts, op});
}

} // namespace gnn
