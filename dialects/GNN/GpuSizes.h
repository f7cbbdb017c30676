#ifndef GNN_DIALECTS_GNN_GPUSIZES_H
#define GNN_DIALECTS_GNN_GPUSIZES_H

#include "mlir/IR/Operation.h"

namespace gnn {

/// What a device reports about itself. A module holds it as a dictionary:
/// `gnn.gpu = {sms = 114, l2_bytes = 52428800, shared_bytes_per_sm = 233472}`.
struct GpuSizes {
  static constexpr llvm::StringLiteral kAttr = "gnn.gpu";

  static mlir::LogicalResult verify(mlir::Attribute attribute, mlir::Location location);
  /// The sizes on `op` or around it, if there are any.
  static std::optional<GpuSizes> of(mlir::Operation *op);
  void attachTo(mlir::Operation *op) const;

  int64_t sms = 0;
  int64_t l2Bytes = 0;
  int64_t sharedBytesPerSm = 0;
};

} // namespace gnn

#endif
