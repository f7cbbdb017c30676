// The gradient of a typed product's matrices. docs/internals/types.md explains the kernels.

#include "dialects/GNN/Fusion.h"
#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Evaluation.h"
#include "lib/Conversion/Tile/OuterSums.h"
#include "lib/Conversion/Types/Tiles.h"

namespace gnn {
namespace {

/// A block's sum for its first type, which other blocks may share, and the sums for later types.
struct Partials {
  Partials(ProgramBuilder &program, Value result, Value blocks)
      : result(result), ofBlocks(program.allocate(blocks, widthOf(result))),
        ofTypes(program.allocate(program.rowsOf(result), widthOf(result))) {}

  Value result;
  Buffer ofBlocks, ofTypes;
};

/// Whether the slab has a part of any of the matrix's blocks.
Expr meetsDiagonal(const OuterSums &outer, int blocks) {
  if (blocks == 1)
    return 1;
  int height = outer.left.width / blocks, width = outer.right.width / blocks;
  return (outer.firstLeft + (outer.left.size - 1)) / height >= outer.firstRight / width &&
         (outer.firstRight + (outer.right.size - 1)) / width >= outer.firstLeft / height;
}

/// Each turn is a tile of edges. A block stores its sum whenever the type changes.
void sumTypes(TypedOuterOp op, const OuterSums &outer, const TypeTiles &tiles,
              llvm::ArrayRef<Partials> partials) {
  auto blocks = static_cast<int>(op.getBlocks());
  TypeTiles::Cursor reader(tiles), writer(tiles);
  Expr turns = let("turns", select(meetsDiagonal(outer, blocks), tiles.countOwn(), 0));
  Expr firstType = let("first_type", writer.type());
  auto lookUp = [&](Expr number, const OuterSums::Turn &turn) {
    reader.moveTo(number);
    Expr begin = let("begin", reader.begin(number));
    turn.count.set(select(number < turns, reader.end() - begin, 0));
    when(*turn.count > 0, [&] {
      Expr place = let("place", begin + minimum(laneIndex(), *turn.count - 1));
      for (auto [side, endpoint] : {std::pair(0, op.getLeftRows()), {1, op.getRightRows()}}) {
        Array row = turn.rows.part(side, 1);
        if (endpoint == Endpoint::Source)
          row.fetchAhead(csrArray(op.getGraph(), "columns") + place);
        else
          fetchEdgeId(row, csrArray(op.getGraph(), "edge_ids"), place);
      }
    });
  };
  outer.forEachTurn(turns, lookUp, [&](Expr turn) {
    Expr type = let("type", writer.type());
    writer.moveTo(turn + 1);
    when(!(writer.type() == type && turn + 1 < turns), [&] {
      auto storeIn = [&](StringRef name, Buffer Partials::*buffer, Expr row) {
        outer.store(Matrix(name, partials.front().*buffer).at(row), blocks);
        for (const Partials &lefts : partials.drop_front())
          outer.storeLefts(Matrix(("left_" + name).str(), lefts.*buffer).at(row));
      };
      when(
          type == firstType, [&] { storeIn("block_sums", &Partials::ofBlocks, blockIndex()); },
          [&] { storeIn("type_sums", &Partials::ofTypes, type); });
      outer.clear();
    });
  });
}

/// Adds up each type's partial sums, in the order of their blocks.
void joinPartials(ProgramBuilder &program, TypedOuterOp op, Value blocks,
                  const Partials &partials) {
  KernelBuilder kernel(program, "join_types", kChunkThreads, "Adds up each type's partial sums.");
  TypeTiles tiles(op.getGraph(), OuterSums::kTurnRows, blocks);
  Matrix ofBlocks("block_sums", partials.ofBlocks), ofTypes("type_sums", partials.ofTypes);
  Matrix out("out", partials.result);
  Expr blockCount = parameter("block_count", blocks);
  int count = alignmentOf(out.width, elementsPerAccess(f32()));
  forEachChunk(program.rowsOf(op), out.width, count, [&](Expr type, Expr feature) {
    auto firstBlockFrom = [&](Expr tile) {
      return minimum((tile + tiles.share - 1) / tiles.share, blockCount);
    };
    Expr start = let("start", tiles.startOf(type));
    Array sums = zeros("sums", count);
    when(blockCount > 0 && start % tiles.share != 0, [&] { ofTypes.read(type, feature, sums); });
    for (Expr block : Loop("block", firstBlockFrom(start), firstBlockFrom(tiles.startOf(type + 1))))
      sums.addAll(ofBlocks.read(block, feature, count));
    out.write(type, feature, count, sums);
  });
}

} // namespace

void lowerTypedOuter(ProgramBuilder &program, TypedOuterOp op) {
  Shares left(op.getLeft(), 64), right(op.getRight(), 64);
  int slabs = left.count * right.count, threads = OuterSums::threadsFor(left);
  int busySlabs = std::max({slabs / static_cast<int>(op.getBlocks()), left.count, right.count});
  int most = std::max(Target::of(op).gpu.sms * (256 / threads) / busySlabs, 1);
  Value blocks = program.partsOfEdges(op.getGraph(), 2 * OuterSums::kTurnRows, most);
  SmallVector<Partials> partials;
  for (Operation *member : getMembers(getKernelOp(op)))
    partials.emplace_back(program, member->getResult(0), blocks);
  {
    KernelBuilder kernel(program, "typed_outer", threads,
                         "Sums each type's outer products of " + Twine(widthOf(op.getLeft())) +
                             " by " + Twine(widthOf(op.getRight())) +
                             " features, on Tensor Cores.");
    kernel.function.setMinBlocks(256 / threads);
    sumTypes(op, {left, right, floatTermsOf(op), partials.size() > 1},
             {op.getGraph(), OuterSums::kTurnRows, blocks}, partials);
    kernel.launch(blocks, 1, slabs);
  }
  for (const Partials &each : partials)
    joinPartials(program, op, blocks, each);
}

} // namespace gnn
