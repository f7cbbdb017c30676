#include "lib/Conversion/Chains/Weights.h"

#include "lib/Conversion/Chains/Storage.h"
#include "lib/Conversion/Rows/Chunks.h"

namespace gnn {

Expr readParameter(Value tensor, Expr row, Expr column) {
  Operation *maker = tensor.getDefiningOp();
  if (!rearrangesParameters(maker) || !getChainSchedule(maker))
    return toFloat(*Matrix("parameter", tensor).at(row, column));
  if (isa<MapOp>(maker)) {
    Expr value = readParameter(maker->getOperand(0), row, column);
    return Array("cast", getElementTypeOrSelf(tensor), 1).setAll(value)(0);
  }
  Expr value = variable("value", number(0));
  inPieceAt(cast<ConcatOp>(maker).getPieces(), column, widthOf(tensor),
            [&](Value piece, Expr own) { value.set(readParameter(piece, row, own)); });
  return *value;
}

/// The feature that a column of an `mma`'s operand or sums stands for.
static Expr featureAt(const RowLayout &layout, Expr column) {
  Expr own = column / 8 * 2 + column % 2;
  return own / layout.run * layout.stride() + column % 8 / 2 * layout.run + own % layout.run;
}

/// In a typed chain, the weight is that of the type whose number this thread block has.
static Expr readWeight(ProductOp product, Expr input, Expr output) {
  std::array<Expr, 2> place{output, input};
  std::array sizes{widthOf(product.getResult()), widthOf(product.getFeatures())};
  if (product.getTransposed()) {
    std::swap(place[0], place[1]);
    std::swap(sizes[0], sizes[1]);
  }
  auto typed = dyn_cast<TypedCombineOp>(*product);
  if (!typed)
    return readParameter(product.getWeight(), place[0], place[1]);
  int64_t rows = sizes[0] / typed.getBlocks(), columns = sizes[1] / typed.getBlocks();
  Expr value = variable("value", number(0));
  when(place[0] / rows == place[1] / columns, [&] {
    Expr index = place[0] * columns + place[1] % columns;
    value.set(toFloat(*Matrix("matrices", typed.getWeight()).at(blockIndex(), index)));
  });
  return *value;
}

/// A thread packs this many adjacent inputs' weights for one output, which is one access.
constexpr int kPackedTogether = 8;

static int countPieces(const PackedWeight &weight) {
  return weight.outputs.padded * weight.inputs.padded / kPackedTogether;
}

static void packPiece(const ChainPlan &plan, ProductOp product, Expr packed, Expr index) {
  const auto &[inputs, outputs, start, depthStride, chunkStride] = plan.weights.lookup(product);
  // A block takes a square of the weight, and so whole lines of memory whichever way that lies.
  int together = std::min(inputs.padded / kPackedTogether, 8);
  Expr row = let("row", index / together % outputs.padded);
  Expr column = let("column", (index / together / outputs.padded * together + index % together) *
                                  kPackedTogether);
  Expr output = let("output", featureAt(outputs, row));
  Array values = zeros("weights", kPackedTogether);
  for (Expr i : unrolled("i", values.size)) {
    Expr input = let("input", featureAt(inputs, column + i));
    when(output < outputs.width && input < inputs.width,
         [&] { values.store(i, readWeight(product, input, output)); });
  }
  Expr block =
      packed + (start + row / outputs.chunk * chunkStride + column / inputs.depth * depthStride);
  SharedTile::at(block, outputs.chunk, inputs.depth, plan.terms)
      .store(row % outputs.chunk, column % inputs.depth / 2,
             Fragments::of(plan.element, plan.terms, values));
}

Buffer packWeights(ProgramBuilder &program, const ChainPlan &plan) {
  KernelBuilder kernel(program, "pack_weights", kChunkThreads,
                       "Lays out a chain's weights for shared memory.");
  bool isTyped = plan.sweeps.isTyped;
  Value rows = isTyped ? program.destinationsOf(plan.sweeps.graph) : program.constant(1);
  Buffer buffer = program.allocate(rows, plan.packedSize, plan.terms > 1 ? bf16() : plan.element);
  int pieces = 0;
  for (const PackedWeight &weight : llvm::make_second_range(plan.weights))
    pieces += countPieces(weight);
  constexpr int kMostSlabs = 1024;
  int slabs = std::min(llvm::divideCeilSigned(pieces, kChunkThreads), kMostSlabs);
  Expr packed = let("own_packed", Matrix("packed", buffer).at(blockIndex()));
  for (Expr index : Loop("index", slabIndex(slabs) * kChunkThreads + threadIndex(), pieces,
                         slabs * kChunkThreads)) {
    int first = 0;
    for (const auto &[product, weight] : plan.weights) {
      int end = first + countPieces(weight);
      when(index >= first && index < end,
           [&] { packPiece(plan, cast<ProductOp>(product), packed, index - first); });
      first = end;
    }
  }
  kernel.launch(rows, 1, slabs);
  return buffer;
}

SharedWeights::SharedWeights(const Walk &walk, const Buffer &buffer)
    : plan(walk.plan), packed(parameter("packed_weights", buffer.data)),
      ring{std::max(plan.schedule.getStages(), 1)},
      stageSize(plan.streams() ? plan.blockSize : plan.packedSize),
      steps(let("block_steps", plan.streams() ? walk.turns * (plan.packedSize / stageSize)
                                              : minimum(walk.turns, 1))) {
  shared =
      sharedArray("weights", packed.elementType(), ring.stages * stageSize, SharedTile::kAlignment);
  ring.start(copiesInBulk() ? 1 : blockThreads(), plan.threads());
  if (plan.multipliesTypedFloats())
    baton.emplace(1).start(kGroupThreads, kGroupThreads);
  exposeToTensorCores(instruction);
  syncBlock();
  if (plan.streams())
    step = variable("block_step", integer(0));
  if (walk.tiles)
    cursor.emplace(*walk.tiles);
  for (Expr first : Loop("first", 0, lead()))
    fill(first);
}

void SharedWeights::fill(Expr blockStep) const {
  when(blockStep < steps && (copiesInBulk() ? threadIndex() == 0 : 1), [&] {
    Stage stage = ring.stageOf(blockStep);
    ring.awaitFree(stage);
    int blocks = plan.packedSize / stageSize;
    Expr isThere = 0;
    if (cursor) {
      Expr turn = let("filled_turn", stage.step / blocks);
      cursor->moveTo(turn);
      if (ring.stages % blocks == 0)
        isThere = cursor->countAlike(turn) >= ring.stages / blocks;
    }
    auto copyBlock = [&] {
      Expr all = cursor ? Matrix(packed, plan.packedSize).at(cursor->type()) : packed;
      copy(stage, let("from", all + stage.step % blocks * stageSize));
    };
    when(isThere, [&] { ring.publish(stage); }, copyBlock);
  });
}

void SharedWeights::copy(const Stage &stage, Expr from) const {
  constexpr int kMostUnrolled = 12;
  Expr to = let("to", shared + stage.index * stageSize);
  if (copiesInBulk())
    return (void)emit<kernel::CopyBulkOp>(to, from, ring.filled + stage.index, stageSize);
  int piece = elementsPerAccess(packed.elementType()), round = blockThreads() * piece;
  int rounds = llvm::divideCeilSigned(stageSize, round);
  for (Expr i : Loop("i", 0, rounds, 1, /*unroll=*/rounds > kMostUnrolled)) {
    Expr offset = i * round + threadIndex() * piece;
    when(isWithin(offset, stageSize, round), [&] { copyAsync(to + offset, from + offset); });
  }
  ring.publishAfterCopies(stage);
}

RegisterTile SharedWeights::multiply(ProductOp product, Expr chunk,
                                     function_ref<Fragments(Expr)> operand, bool isUnrolled) const {
  const auto &[inputs, outputs, start, depthStride, chunkStride] = plan.weights.lookup(product);
  int blocks = inputs.blocks();
  RegisterTile sums("sums", outputs.chunk);
  for (Expr block : Loop("block", 0, blocks, 1, /*unroll=*/!isUnrolled && blocks > 1)) {
    Fragments rows = operand(block);
    // Weights that stay need only the first wait. The others keep ptxas from starting so many
    // products early that their sums spill.
    Stage stage = ring.stageOf(plan.streams() ? *step : 0);
    ring.awaitFilled(stage);
    Expr place = plan.streams() ? stage.index * stageSize
                                : start + chunk * chunkStride + block * depthStride;
    SharedOperand weights(SharedTile::at(shared + place, outputs.chunk, inputs.depth, plan.terms),
                          SharedOperand::Use::Transposed, instruction, 0, {}, plan.streams());
    // Tensor Cores truncate as they add, so each block of floats starts from zero.
    bool startsAfresh = plan.terms > 1 && blocks > 1;
    RegisterTile products = startsAfresh ? RegisterTile("products", outputs.chunk) : sums;
    finishOperand(instruction, rows);
    Expr isFirstGroup = baton ? threadIndex() < kGroupThreads : Expr();
    Stage held{stage.step, 0};
    if (baton)
      when(isFirstGroup, [&] { baton->awaitFree(held); }, [&] { baton->awaitFilled(held); });
    startBatch(instruction, products, [&] { mma(products, rows, weights); });
    if (baton)
      when(isFirstGroup, [&] { baton->publish(held); }, [&] { baton->release(held); });
    if (plan.streams())
      fill(stage.step + lead());
    awaitBatch(instruction, products);
    if (plan.streams()) {
      ring.release(stage);
      step.add(0, 1);
    }
    if (startsAfresh)
      sums.addAll(products);
  }
  return sums;
}

} // namespace gnn
