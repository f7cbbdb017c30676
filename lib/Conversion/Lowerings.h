// Each of these adds an op's kernels to the module, and their launches to the host program.
#ifndef GNN_LIB_CONVERSION_LOWERINGS_H
#define GNN_LIB_CONVERSION_LOWERINGS_H

#include "lib/Conversion/ProgramBuilder.h"

namespace gnn {

void lowerMap(ProgramBuilder &program, MapOp op);
void lowerDegree(ProgramBuilder &program, DegreeOp op);
mlir::LogicalResult lowerGather(ProgramBuilder &program, AggregateOp op, GatherAttr schedule);
void lowerGather(ProgramBuilder &program, EdgeMapOp op, GatherAttr schedule);
mlir::LogicalResult lowerPipeline(ProgramBuilder &program, AggregateOp op);
mlir::LogicalResult lowerScoresOnTiles(ProgramBuilder &program, EdgeOp op, RolesAttr roles);

void lowerCombine(ProgramBuilder &program, CombineOp op);
void lowerFloatProduct(ProgramBuilder &program, CombineOp op);
mlir::LogicalResult lowerOuter(ProgramBuilder &program, OuterOp op);
void lowerFloatOuter(ProgramBuilder &program, OuterOp op);
/// `leader` is a sum, or a map with fused sums and maps after it.
void lowerSumRows(ProgramBuilder &program, mlir::Operation *leader);
void lowerMergeHeads(ProgramBuilder &program, MergeHeadsOp op);
void lowerRepeatHeads(ProgramBuilder &program, RepeatHeadsOp op);

/// A sum that is only returned waits, to share a launch with others, until `finishSums`.
void addPartials(ProgramBuilder &program, const PartialSum &sum);
void finishSums(ProgramBuilder &program);

/// Sets every element of a tensor's buffer to zero.
void clearBuffer(ProgramBuilder &program, mlir::Value tensor);

/// Copies a tensor into a buffer whose rows are `width` long, padded with zeros. With a `scale`,
/// each row is multiplied by its own.
void copyRows(ProgramBuilder &program, mlir::Value tensor, mlir::Value scale, mlir::Value buffer,
              int64_t width);

} // namespace gnn

#endif
