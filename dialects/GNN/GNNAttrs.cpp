#include "dialects/GNN/GNNOps.h"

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

static LogicalResult verifyCount(ErrorEmitter emitError, StringRef name, int value) {
  constexpr int kMost = 1 << 24;
  if (value >= 1 && value <= kMost)
    return success();
  return emitError() << name << " must be from 1 to " << kMost << ", but is " << value;
}

LogicalResult ProfileAttr::verify(ErrorEmitter emitError, int64_t destinations, int64_t sources,
                                  int64_t edges, int64_t maxDegree,
                                  DenseI64ArrayAttr windowColumns) {
  if (windowColumns.size() != 4)
    return emitError() << "window_columns needs 4 entries, for 16, 32, 64 and 128 rows, but has "
                       << windowColumns.size();
  if (std::min({destinations, sources, edges, maxDegree,
                *llvm::min_element(windowColumns.asArrayRef())}) < 0)
    return emitError() << "a profile's counts can't be negative";
  return success();
}

double ProfileAttr::getMeanDegree() const {
  return static_cast<double>(getEdges()) /
         static_cast<double>(std::max<int64_t>(getDestinations(), 1));
}

double ProfileAttr::getReuse(int windowRows) const {
  int64_t columns = getWindowColumns()[llvm::Log2_32(windowRows / 16)];
  return columns ? static_cast<double>(getEdges()) / static_cast<double>(columns) : 1.0;
}

LogicalResult GatherAttr::verify(ErrorEmitter emitError, int lanes, int features, int unroll,
                                 int warps, int piece, int split, int sortSpan, bool /*pad*/) {
  if (failed(verifyPowerOfTwo(emitError, "lanes", lanes, 1, 32)) ||
      failed(verifyPowerOfTwo(emitError, "features", features, lanes, lanes * 32)) ||
      failed(verifyPowerOfTwo(emitError, "unroll", unroll, 1, 16)) ||
      failed(verifyPowerOfTwo(emitError, "warps", warps, 1, 32)) ||
      failed(verifyCount(emitError, "piece", piece)) ||
      failed(verifyCount(emitError, "split", split)))
    return failure();
  return verifyCount(emitError, "sort_span", sortSpan);
}

LogicalResult TilingAttr::verify(ErrorEmitter emitError, int rows, int columns, int features,
                                 int taskTiles) {
  if (failed(verifyPowerOfTwo(emitError, "rows", rows, 16, 256)) ||
      failed(verifyPowerOfTwo(emitError, "columns", columns, 16, 128)) ||
      failed(verifyPowerOfTwo(emitError, "features", features, 16, 256)))
    return failure();
  return verifyCount(emitError, "task_tiles", taskTiles);
}

} // namespace gnn
