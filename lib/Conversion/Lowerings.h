// Each of these adds an op's kernels to the module, and their launches to the host program.
#ifndef GNN_LIB_CONVERSION_LOWERINGS_H
#define GNN_LIB_CONVERSION_LOWERINGS_H

#include "dialects/GNN/TileForms.h"
#include "lib/Conversion/Host/ProgramBuilder.h"

namespace gnn {

/// Returns whether it has lowered the fusion.
using FusionLowering = llvm::function_ref<bool(ProgramBuilder &, FusionOp)>;
/// What `--gnn-lower` does. Each fusion is first offered to `lowerFirst`, if that is given.
mlir::LogicalResult lowerModel(mlir::ModuleOp module, FusionLowering lowerFirst = nullptr);

void lowerMap(ProgramBuilder &program, MapOp op);
/// `leader` is a map that needs whole rows, or an edge map with fused maps after it.
void lowerRowMaps(ProgramBuilder &program, mlir::Operation *leader);
void lowerDegree(ProgramBuilder &program, DegreeOp op);
mlir::LogicalResult lowerGather(ProgramBuilder &program, AggregateOp op, GatherAttr schedule);
void lowerGather(ProgramBuilder &program, EdgeMapOp op, GatherAttr schedule);
mlir::LogicalResult lowerLockstep(ProgramBuilder &program, EdgeOp op, LockstepAttr schedule);
mlir::LogicalResult lowerSparseProduct(ProgramBuilder &program, AggregateOp op);
mlir::LogicalResult lowerScoresOnTiles(ProgramBuilder &program, const ScoreForm &form,
                                       RolesAttr roles);

mlir::LogicalResult lowerChain(ProgramBuilder &program, FusionOp chain);
void lowerCombine(ProgramBuilder &program, CombineOp op);
mlir::LogicalResult lowerOuter(ProgramBuilder &program, OuterOp op);
/// A chain multiplies by the zeros around a matrix's blocks, so an infinity or a NaN makes the
/// other blocks of its row NaN. This computes such rows again.
void redoBlocks(ProgramBuilder &program, TypedCombineOp op);
void lowerTypedOuter(ProgramBuilder &program, TypedOuterOp op);
/// `leader` is a sum, or a map with fused sums and maps after it.
void lowerSumRows(ProgramBuilder &program, mlir::Operation *leader);
void lowerConcat(ProgramBuilder &program, ConcatOp op);
void lowerMergeHeads(ProgramBuilder &program, MergeHeadsOp op);
void lowerRepeatHeads(ProgramBuilder &program, RepeatHeadsOp op);

/// Enough parts of a sum over all rows to fill a GPU.
inline constexpr int kMostParts = 512;
/// The parts for a sum over a tensor's rows whose result is a matrix of `size` elements. A kernel
/// with small blocks asks for parts that are some times `finer`.
mlir::Value partsForMatrix(ProgramBuilder &program, mlir::Value tensor, int64_t size,
                           int finer = 1);
/// A sum that is only returned waits, to share a launch with others, until `finishSums`.
void addPartials(ProgramBuilder &program, const PartialSum &sum);
void finishSums(ProgramBuilder &program);
/// The map that changes the type of a weight's gradient, as autocast's does, if nothing else reads
/// that. It needs no kernel of its own, as `finishSums` stores its result.
MapOp findCastOf(mlir::Value sum);

/// Sets every element of a tensor's buffer to zero.
void clearBuffer(ProgramBuilder &program, mlir::Value tensor);

/// Pads a tensor's rows with zeros to the buffer's width. With a `scale`, multiplies each by its
/// own.
void copyRows(ProgramBuilder &program, mlir::Value tensor, mlir::Value scale, const Buffer &to);
/// The tensor, or such a copy, for loads that move whole, aligned pieces of `bytes` and can't
/// scale.
Buffer prepareRows(ProgramBuilder &program, mlir::Value tensor, int bytes,
                   mlir::Value scale = nullptr);
/// The destination of each of the `edges` in a graph's `csr` plan. It depends only on the graph, so
/// it is listed once, when that is bound.
mlir::Value listDestinations(ProgramBuilder &program, mlir::Value graph, mlir::Value edges);
/// Copies one value for each edge into the order of a plan's edges, or of the tiles' bits. To
/// read the original in that order would cost a whole sector of memory for each edge. Nothing is
/// copied if the plan's `edge_ids` is null.
Buffer orderEdgeValues(ProgramBuilder &program, mlir::Value values, mlir::Value graph,
                       mlir::Value plan);

} // namespace gnn

#endif
