#include "dialects/GNN/GNNOps.h"
#include "runtime/Graph/LockstepLayout.h"
#include "runtime/Graph/Profile.h"

using namespace mlir;

namespace gnn {

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyPowerOfTwo(ErrorEmitter emitError, StringRef name, int value, int least,
                                      int most) {
  if (value >= least && value <= most && llvm::isPowerOf2_32(value))
    return success();
  return emitError() << name << " must be a power of two from " << least << " to " << most
                     << ", but is " << value;
}

static LogicalResult verifyCount(ErrorEmitter emitError, StringRef name, int value, int least = 1,
                                 int most = 1 << 24) {
  if (value >= least && value <= most)
    return success();
  return emitError() << name << " must be from " << least << " to " << most << ", but is " << value;
}

LogicalResult ProfileAttr::verify(ErrorEmitter emitError, int64_t destinations, int64_t sources,
                                  int64_t edges, int64_t maxDegree, DenseI64ArrayAttr windowColumns,
                                  DenseI64ArrayAttr clusteredColumns, int64_t repeats,
                                  int64_t types, int64_t sourcePairs, int64_t destinationPairs) {
  int64_t least = std::min(
      {destinations, sources, edges, maxDegree, repeats, types, sourcePairs, destinationPairs});
  for (DenseI64ArrayAttr columns : {windowColumns, clusteredColumns}) {
    if (columns.size() != std::ssize(runtime::kProfiledWindowHeights))
      return emitError() << "a profile needs column counts for "
                         << runtime::kProfiledWindowHeights.size() << " window heights, but has "
                         << columns.size();
    least = std::min(least, *llvm::min_element(columns.asArrayRef()));
  }
  if (least < 0)
    return emitError() << "a profile's counts can't be negative";
  return success();
}

LogicalResult GatherAttr::verify(ErrorEmitter emitError, int lanes, int features, int unroll,
                                 int warps, int piece, int split, int sortSpan, bool /*pad*/,
                                 bool /*pack*/, RowOrder /*order*/) {
  if (failed(verifyPowerOfTwo(emitError, "lanes", lanes, 1, 32)) ||
      failed(verifyPowerOfTwo(emitError, "features", features, lanes, lanes * 32)) ||
      failed(verifyPowerOfTwo(emitError, "unroll", unroll, 1, 16)) ||
      failed(verifyPowerOfTwo(emitError, "warps", warps, 1, 32)) ||
      failed(verifyCount(emitError, "piece", piece)) ||
      failed(verifyCount(emitError, "split", split)))
    return failure();
  return verifyCount(emitError, "sort_span", sortSpan);
}

LogicalResult LockstepAttr::verify(ErrorEmitter emitError, int lanes, int features, int unroll,
                                   int warps, int slots, int piece, int blocks) {
  if (failed(verifyPowerOfTwo(emitError, "lanes", lanes, 1, 32)) ||
      failed(verifyPowerOfTwo(emitError, "features", features, lanes, lanes * 32)) ||
      failed(verifyPowerOfTwo(emitError, "unroll", unroll, 4, runtime::kSlotRun)) ||
      failed(verifyCount(emitError, "warps", warps, 1, 32)) ||
      failed(verifyCount(emitError, "slots", slots, 1, runtime::kMostSlots)) ||
      failed(verifyCount(emitError, "piece", piece, 1, 1024)))
    return failure();
  return verifyCount(emitError, "blocks", blocks, 1, 1024);
}

LogicalResult TilingAttr::verify(ErrorEmitter emitError, int rows, int columns, int features,
                                 int taskTiles, int mergeTiles, RowOrder /*order*/, int minEdges,
                                 bool sparse) {
  if (failed(verifyPowerOfTwo(emitError, "rows", rows, 16, 256)) ||
      failed(verifyPowerOfTwo(emitError, "columns", columns, 16, 128)) ||
      failed(verifyPowerOfTwo(emitError, "features", features, 16, 256)))
    return failure();
  if (sparse && columns < 32)
    return emitError() << "sparse tiles need 32 columns or more, but have " << columns;
  if (failed(verifyCount(emitError, "task_tiles", taskTiles, /*least=*/0)) ||
      failed(verifyCount(emitError, "merge_tiles", mergeTiles, /*least=*/0)))
    return failure();
  return verifyCount(emitError, "min_edges", minEdges);
}

LogicalResult RolesAttr::verify(ErrorEmitter emitError, Instruction /*instruction*/, int stages,
                                int producerWarps, int rowWarps, int featureWarps,
                                bool /*skipZeros*/, bool /*tf32*/) {
  if (stages < 1 || stages > 16)
    return emitError() << "stages must be from 1 to 16, but is " << stages;
  if (producerWarps != 0 &&
      failed(verifyPowerOfTwo(emitError, "producer_warps", producerWarps, 1, 8)))
    return failure();
  if (failed(verifyPowerOfTwo(emitError, "row_warps", rowWarps, 1, 16)))
    return failure();
  return verifyPowerOfTwo(emitError, "feature_warps", featureWarps, 1, 16);
}

LogicalResult ChainAttr::verify(ErrorEmitter emitError, int warps, int columns, int depth,
                                int stages, int producerWarps) {
  if (producerWarps != 0 && producerWarps != 4)
    return emitError() << "producer_warps must be 0 or 4, but is " << producerWarps;
  if (!llvm::is_contained({4, 8, 12, 16}, warps))
    return emitError() << "warps must be 4, 8, 12 or 16, but is " << warps;
  if (stages != 0 && (stages < 2 || stages > 16))
    return emitError() << "stages must be from 2 to 16, but is " << stages;
  if (failed(verifyPowerOfTwo(emitError, "columns", columns, 64, 128)))
    return failure();
  return verifyPowerOfTwo(emitError, "depth", depth, 64, 256);
}

} // namespace gnn
