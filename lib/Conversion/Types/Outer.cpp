// The gradient of a typed product's matrices. docs/internals/types.md explains the kernels.

#include "lib/Analysis/Schedules.h"
#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Evaluation.h"
#include "lib/Conversion/Tile/Mma.h"
#include "lib/Conversion/Types/Tiles.h"

namespace gnn {
namespace {

/// The adjacent right features that a thread reads.
constexpr int kQuad = 4;

/// The features of a factor that one slab has.
int shareOf(Value factor) { return widthOf(factor) > 64 ? 128 : 64; }
int countShares(Value factor) {
  return static_cast<int>(llvm::divideCeilSigned(widthOf(factor), shareOf(factor)));
}

/// A block's sum for its first type, which other blocks may share, and the sums for later types.
struct Partials {
  Buffer ofBlocks, ofTypes;
};

/// A block takes a tile of 32 edges a turn, and each lane looks up the rows of one. The right rows
/// go through shared memory, and the left ones straight into fragments.
struct TypedOuter {
  void build(const Partials &partials) {
    Matrix ofBlocks("block_sums", partials.ofBlocks), ofTypes("type_sums", partials.ofTypes);
    Expr turns = let("turns", select(meetsDiagonal(), tiles.countOwn(), 0));
    Expr firstType = let("first_type", cursor.type()), type = variable("type", firstType);
    lookUp(0);
    fetch();
    lookUp(1);
    for (Expr turn : Loop("turn", 0, turns)) {
      // Two tiles alternate, so one barrier keeps writers off the one that is being read.
      SharedTile tile = staged.copy(turn % 2);
      for (Expr run : unrolled("run", kWarpSize / rowsAtOnce))
        tile.store(rightRowOf(run), thread % (n / kQuad) * (kQuad / 2),
                   toOperand(kQuad, rights.part(run, kQuad)));
      // A register holds one feature of two adjacent rows.
      Fragments a =
          toOperand(lefts.size, [&](Expr i) { return lefts((i / 4 * 2 + i % 2) * 2 + i / 2 % 2); });
      exposeToTensorCores(instruction);
      Expr nextType = let("next_type", cursor.type());
      fetch();
      lookUp(turn + 2);
      syncBlock();
      finishOperand(instruction, a);
      // Tensor Cores truncate as they add, so each turn starts from zero.
      sums.addAll(multiply(a, {tile, SharedOperand::Use::AsGiven, instruction}, n));
      when(!(nextType == *type && turn + 1 < turns), [&] {
        when(
            *type == firstType, [&] { store(ofBlocks.at(blockIndex())); },
            [&] { store(ofTypes.at(*type)); });
        sums.setAll(number(0));
        type.set(nextType);
      });
    }
  }

  /// Whether the slab has a part of any of the matrix's blocks.
  Expr meetsDiagonal() const {
    if (op.getBlocks() == 1)
      return 1;
    return (firstLeft + (m - 1)) / leftBlock >= firstRight / rightBlock &&
           (firstRight + (n - 1)) / rightBlock >= firstLeft / leftBlock;
  }

  void lookUp(Expr turn) const {
    cursor.moveTo(turn);
    Expr place = let("place", cursor.begin(turn) + laneIndex());
    rows.setAll(integer(-1));
    when(place < cursor.end(), [&] {
      for (auto [side, endpoint] : llvm::enumerate(std::array{op.getLeftRows(), op.getRightRows()}))
        rows.store(static_cast<int64_t>(side),
                   endpoint == Endpoint::Source
                       ? csrArray(op.getGraph(), "columns")[place]
                       : edgeIdAt(csrArray(op.getGraph(), "edge_ids"), place));
    });
  }

  Expr rightRowOf(Expr run) const { return let("row", thread / (n / kQuad) + run * rowsAtOnce); }

  /// Reads the rows that were looked up last. What doesn't exist is zero.
  void fetch() const {
    auto read = [&](const Matrix &from, Expr row, Expr feature, Array to) {
      to.setAll(number(0));
      when(row >= 0 && feature < from.width, [&] { from.read(row, feature, to); });
    };
    for (Expr run : unrolled("run", kWarpSize / rowsAtOnce))
      read(right, let("right_row", shuffle(rows[1], rightRowOf(run), kWarpSize)),
           firstRight + thread % (n / kQuad) * kQuad, rights.part(run, kQuad));
    for (Expr pair : unrolled("pair", lefts.size / 2)) {
      Expr edge = thread % 4 * 2 + pair / 2 * 8 + pair % 2;
      read(left, let("left_row", shuffle(rows[0], edge, kWarpSize)), leftFeature,
           lefts.part(pair, 2));
    }
  }

  Fragments toOperand(int count, Elements values) const {
    return Fragments::of(left.element(), staged.terms, floats("values", count).fill(values));
  }

  void store(Expr matrix) const {
    Expr to = let("to", matrix);
    for (Expr half : unrolled("half", 2))
      for (Expr j : unrolled("j", sums.size / 2)) {
        Expr row = leftFeature + half;
        Expr column = let("column", firstRight + thread % 4 * 2 + j / 2 * 8 + j % 2);
        bool isDense = op.getBlocks() == 1;
        when(isWithin(row, left.width, m) && isWithin(column, right.width, n) &&
                 (isDense ? 1 : row / leftBlock == column / rightBlock),
             [&] {
               to.store(row * rightBlock + (isDense ? column : column % rightBlock),
                        sums.inRow(half, j));
             });
      }
  }

  mutable TypedOuterOp op;
  TypeTiles tiles;
  TypeTiles::Cursor cursor{tiles};
  Instruction instruction = bestInstruction();
  Matrix left{"left", op.getLeft()}, right{"right", op.getRight()};
  /// The left and right features in a slab and in a block, and the right rows read at once.
  int m = shareOf(op.getLeft()), n = shareOf(op.getRight());
  int64_t leftBlock = left.width / op.getBlocks(), rightBlock = right.width / op.getBlocks();
  int rowsAtOnce = blockThreads() * kQuad / n;
  SharedTile staged = SharedTile::allocate("right_terms", right.element(), kWarpSize, n,
                                           right.element().isF32() ? floatTermsOf(op) : 1, 2);
  Expr thread = threadIndex();
  Expr slab = let("slab", slabIndex(countShares(op.getLeft()) * countShares(op.getRight())));
  Expr firstLeft = let("first_left", slab / countShares(op.getRight()) * m);
  Expr firstRight = let("first_right", slab % countShares(op.getRight()) * n);
  Expr leftFeature =
      let("left_feature", firstLeft + thread / kWarpSize * kBand + thread % kWarpSize / 4 * 2);
  RegisterTile sums{"sums", n};
  Array rows = words("rows", 2);
  Array lefts{"lefts", left.element(), kWarpSize / 2};
  Array rights{"rights", right.element(), kWarpSize / rowsAtOnce * kQuad};
};

/// Adds up each type's partial sums, in the order of their blocks.
void joinPartials(ProgramBuilder &program, TypedOuterOp op, Value blocks,
                  const Partials &partials) {
  KernelBuilder kernel(program, "join_types", kChunkThreads, "Adds up each type's partial sums.");
  TypeTiles tiles(op.getGraph(), kWarpSize, blocks);
  Matrix ofBlocks("block_sums", partials.ofBlocks), ofTypes("type_sums", partials.ofTypes);
  Matrix out("out", op);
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
  int slabs = countShares(op.getLeft()) * countShares(op.getRight());
  int threads = shareOf(op.getLeft()) / kBand * kWarpSize;
  int busySlabs = std::max({slabs / static_cast<int>(op.getBlocks()), countShares(op.getLeft()),
                            countShares(op.getRight())});
  int most = std::max(Target::of(op).gpu.sms * (256 / threads) / busySlabs, 1);
  Value blocks = program.partsOfEdges(op.getGraph(), 2 * kWarpSize, most);
  Partials partials{program.allocate(blocks, widthOf(op)),
                    program.allocate(program.rowsOf(op), widthOf(op))};
  {
    KernelBuilder kernel(program, "typed_outer", threads,
                         "Sums each type's outer products of " + Twine(widthOf(op.getLeft())) +
                             " by " + Twine(widthOf(op.getRight())) +
                             " features, on Tensor Cores.");
    kernel.function.setMinBlocks(256 / threads);
    TypedOuter{op, {op.getGraph(), kWarpSize, blocks}}.build(partials);
    kernel.launch(blocks, 1, slabs);
  }
  joinPartials(program, op, blocks, partials);
}

} // namespace gnn
