#include "lib/Analysis/TileShape.h"

#include "lib/Analysis/Epilogues.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

TileShape::TileShape(TilingAttr tiling, AggregateOp op)
    : rows(tiling.getRows()), columns(tiling.getColumns()), features(tiling.getFeatures()),
      elementBytes(bytesOf(getElementTypeOrSelf(op.matchProduct().features))),
      isSparse(tiling.getSparse()), isHybrid(tiling.isHybrid()),
      isWeighted(op.matchProduct().weights != nullptr), findsEdges(isWeighted) {
  for (Operation *product : llvm::make_filter_range(getFusedOps(op), llvm::IsaPred<CombineOp>)) {
    Value staged = product->getOperand(0);
    int bytes = bytesOf(getElementTypeOrSelf(staged));
    productBytes += rows * (productStride(widthOf(staged), bytes) * bytes + 4);
  }
}

TileShape::TileShape(TilingAttr tiling, const ScoreForm &form)
    : rows(tiling.getRows()), columns(tiling.getColumns()), features(tiling.getFeatures()),
      elementBytes(bytesOf(form.element())), isSparse(tiling.getSparse()),
      isHybrid(tiling.isHybrid()), findsEdges(form.messages.empty() || form.needsEdgeIds()),
      headWidth(static_cast<int>(form.shape.headWidth())),
      headFeatures(std::max(llvm::bit_ceil<unsigned>(headWidth), unsigned{kBand})),
      hasKeys(form.key),
      wideSums(llvm::count_if(form.messages, [&](Value each) { return form.shape.isWide(each); })),
      narrowSums(static_cast<int>(form.messages.size()) - wideSums), isFactored(form.additive),
      operands(static_cast<int>(form.stagedTensors().size())) {
  for (BlockArgument input : form.narrowInputs(Endpoint::Source)) {
    Value tensor = form.tensorOf(input);
    sourceBytes += valuesPerColumn(tensor) * bytesOf(getElementTypeOrSelf(tensor));
  }
}

TileShape::TileShape(AggregateOp op)
    : TileShape(op.getGraph().getDefiningOp<CondenseOp>().getTiling(), op) {
  setRoles(cast<RolesAttr>(op.getScheduleAttr()));
}

void TileShape::setRoles(RolesAttr roles) {
  instruction = roles.getInstruction();
  stages = roles.getStages();
  producerWarps = roles.getProducerWarps();
  rowWarps = roles.getRowWarps();
  featureWarps = roles.getFeatureWarps();
  skipsZeros = roles.getSkipZeros();
  if (isF32())
    terms = roles.getTf32() ? 2 : 3;
}

RolesAttr TileShape::getRoles(MLIRContext *context) const {
  return RolesAttr::get(context, instruction, stages, producerWarps, rowWarps, featureWarps,
                        skipsZeros, /*tf32=*/terms == 2);
}

bool TileShape::scalesInStages(Value scale) const {
  return scale && getElementTypeOrSelf(scale).isF32() && stagesTerms() && !isHybrid;
}

int TileShape::valuesPerColumn(Value tensor) const {
  return std::max(widthOf(tensor) == 1 ? 1 : slabHeads(),
                  kSmallestCopy / bytesOf(getElementTypeOrSelf(tensor)));
}

int64_t TileShape::slabs(int64_t width) const {
  return llvm::divideCeilSigned(hasScores() ? width / headWidth * headFeatures : width, features);
}

/// A consumer warp uses this buffer for three things in turn: to load 16 rows of queries, to
/// hold attention weights if it skips zeros, and to store 8 rows of f32 sums.
int TileShape::stagingWords() const {
  int weights = hasScores() && skipsZeros ? warpHeads() * columns * kBand / 2 : 0;
  int queries = hasKeys ? terms * kBand * warpFeatures() / 2 : 0;
  return std::max({kStagedRows * stagingStride(), weights, queries});
}

int TileShape::stageBytes() const {
  constexpr int kBarrierBytes = 2 * 8;
  int words =
      (1 + findsEdges) * bitmapWords() + patternWords() + 2 * columns + factorWords() + isFactored;
  return operands * rowElements() * stagedTerms() * stagedBytes() + kWordColumns * sourceBytes +
         words * 4 + kBarrierBytes;
}

int TileShape::sharedBytes() const {
  return stages * stageBytes() + consumerWarps() * stagingWords() * 4 +
         onesElements() * elementBytes + productBytes;
}

// An SM has four register files. Each serves a quarter of its warps, and has 512 registers per
// lane.
constexpr int kRegisterFiles = 4;
constexpr int kRegistersPerFile = 512;

int TileShape::mostRegisters() const {
  int warpsPerFile = (threads() / kWarpSize + kRegisterFiles - 1) / kRegisterFiles;
  return kRegistersPerFile / warpsPerFile / 8 * 8;
}

int TileShape::scoreRegisters() const {
  int queries = hasKeys ? terms * (keepsQueries() ? warpFeatures() : headFeatures) / 4 : 0;
  // An edge map holds one head's dot products, the edges' ids, and every head's results.
  if (isEdgeMap())
    return 48 + elementsPerLane() * (4 + warpHeads()) / 2 +
           (keepsQueries() || isF32() ? queries : 0);
  if (skipsZeros)
    return sumsPerThread() + 64;
  // In f32, the queries' registers are reused for a head's split weights and one tile's sums.
  int operand = std::max(queries, isF32() ? (terms * elementsPerLane() + headFeatures) / 2 : 0);
  int elements = (wideSums > 0 ? wideSums : 2) * elementsPerLane();
  return wideSums * sumsPerThread() + elements + 32 + (8 + 2 * narrowSums) * warpHeads() + operand;
}

int TileShape::blocksByRegisters() const {
  int besideSums = 48;
  if (stagesFloats())
    besideSums = isSparse || isWeighted ? 96 : 64;
  else if (isF32())
    besideSums = (isWeighted ? 72 : 48) + sumsPerBand();
  int registers = hasScores() ? scoreRegisters() : sumsPerThread() + besideSums;
  // Without producers, consumers hold the next tile's floats meanwhile.
  if (stagesTerms() && producerWarps == 0)
    registers += operands * rowElements() / threads();
  int warps = std::max(kRegistersPerFile / registers, 1) * kRegisterFiles;
  return std::max(warps * kWarpSize / threads(), 1);
}

int TileShape::blocksPerSm(const Target &target) const {
  constexpr int kReservedBytes = 1 << 10;
  return std::min(blocksByRegisters(),
                  (target.sharedBytes + kReservedBytes) / (sharedBytes() + kReservedBytes));
}

LogicalResult verifySharedBytes(Operation *op, int bytes) {
  Target target = Target::of(op);
  if (bytes <= target.sharedBytes)
    return success();
  return op->emitOpError("needs ") << bytes << " bytes of shared memory, but " << target.arch
                                   << " gives a block " << target.sharedBytes;
}

} // namespace gnn
