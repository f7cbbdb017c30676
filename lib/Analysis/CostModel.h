#ifndef GNN_LIB_ANALYSIS_COSTMODEL_H
#define GNN_LIB_ANALYSIS_COSTMODEL_H

#include "dialects/GNN/GNNOps.h"

namespace gnn {

/// The techniques that only tiles have.
inline constexpr std::array kTileTechniques{Technique::Hybrid,      Technique::Sparse,
                                            Technique::KConcat,     Technique::Specialize,
                                            Technique::CAllocation, Technique::SkipZeros};

struct ScheduleChoice {
  mlir::Attribute schedule;
  std::string reason;
  /// Tiles or lockstep were forced on an op that they can't compute.
  bool declinesTechnique = false;
};

/// "gather", "lockstep" or "tiles".
llvm::StringRef kindOf(mlir::Attribute schedule);

/// The schedule expected to be fastest. `profile` may be null.
ScheduleChoice chooseSchedule(EdgeOp op, ProfileAttr profile);

/// Whether a product of this shape should run in the aggregation's kernel, rather than on its own.
bool paysToFuseProduct(AggregateOp op, CombineOp combine, ProfileAttr profile);

/// The schedules whose estimates chooseSchedule compares, its choice first.
llvm::SmallVector<mlir::Attribute> listEstimated(EdgeOp op, ProfileAttr profile);

/// The schedules that are worth timing, chooseSchedule's first. All obey `gnn.techniques`.
llvm::SmallVector<mlir::Attribute> listCandidates(EdgeOp op, ProfileAttr profile);

} // namespace gnn

#endif
