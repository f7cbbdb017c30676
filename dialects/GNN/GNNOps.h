#ifndef GNN_DIALECTS_GNN_GNNOPS_H
#define GNN_DIALECTS_GNN_GNNOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace gnn {

/// Whether the tensor has a row per node or edge, and a static, positive width.
bool hasDynamicRows(mlir::RankedTensorType type);
/// Whether the value is such a tensor.
bool hasRows(mlir::Value value);
/// Whether every dimension is static and positive.
bool isParameter(mlir::RankedTensorType type);
/// The elements in one row: 1 for `tensor<?>`, and the length of a `tensor<WIDTH>`.
int64_t widthOf(mlir::Value tensor);

/// Reports an error, about the value that `name` describes, if `type` has a dimension of 0.
mlir::LogicalResult verifyNoZeroDimension(mlir::Type type, const llvm::Twine &name,
                                          llvm::function_ref<mlir::InFlightDiagnostic()> emitError);
/// The same for each of an op's operands and results.
mlir::LogicalResult verifyNoZeroDimensions(mlir::Operation *op);

template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): MLIR's `Op` constructs its traits.
struct NoZeroDimensions : mlir::OpTrait::TraitBase<Op, NoZeroDimensions> {
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) { return verifyNoZeroDimensions(op); }
};

/// Reports an error unless `arch` names an architecture that gnnc compiles for.
mlir::LogicalResult verifyArch(llvm::StringRef arch, mlir::Location location);
/// The architecture that `op` is compiled for.
llvm::StringRef getArch(mlir::Operation *op);
/// Whether that has the Tensor Core instructions that gnnc uses. sm_75's are older.
bool hasTensorCores(mlir::Operation *op);
inline constexpr llvm::StringLiteral kNoTensorCores = "Tensor Core kernels need sm_80 or later";

} // namespace gnn

#include "dialects/GNN/GNNDialect.h.inc"
#include "dialects/GNN/GNNEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/GNN/GNNTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/GNN/GNNAttrs.h.inc"

namespace gnn {

/// What an aggregation multiplies, if it is a sparse matrix product.
struct SparseProduct {
  mlir::Value features;
  /// Null if every edge weighs 1.
  mlir::Value weights;
};

/// `count` columns of a tensor, from `start` on. With no tensor, they are zeros.
struct Piece {
  bool operator==(const Piece &) const = default;

  mlir::Value tensor;
  int64_t start = 0;
  int64_t count = 0;
};

/// An endpoint as a bare word.
mlir::ParseResult parseEndpoint(mlir::OpAsmParser &parser, EndpointAttr &endpoint);
void printEndpoint(mlir::OpAsmPrinter &printer, mlir::Operation *op, EndpointAttr endpoint);

/// Why Tensor Core tiles can't compute a product; empty if they can.
llvm::StringRef getTilingObstacle(const SparseProduct &product);

/// The same node's endpoint in the reversed graph.
inline Endpoint opposite(Endpoint endpoint) {
  if (endpoint == Endpoint::Source)
    return Endpoint::Destination;
  return endpoint == Endpoint::Destination ? Endpoint::Source : endpoint;
}

inline bool isLinear(Reducer reducer) {
  return reducer == Reducer::Sum || reducer == Reducer::Mean;
}

inline bool isExtreme(Reducer reducer) {
  return reducer == Reducer::Max || reducer == Reducer::Min;
}

/// Whether it takes two passes over the edges, which `--gnn-decompose` writes out.
inline bool isSpread(Reducer reducer) { return reducer == Reducer::Var || reducer == Reducer::Std; }

} // namespace gnn

#include "dialects/GNN/GNNInterfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/GNN/GNNOps.h.inc"

namespace gnn {

/// Whether `gnn.techniques` forces a technique on or off for `op`; nothing if it is left open.
std::optional<bool> getForced(mlir::Operation *op, Technique technique);

/// Every technique's name, for a message.
std::string listTechniques();

/// Whether an op is a `gnn.aggregate softmax`.
bool isSoftmax(mlir::Operation *op);

/// Whether an op makes a graph with other nodes from a typed one.
inline bool isDerivation(mlir::Operation *op) {
  return llvm::isa_and_present<ByTypeOp, IntoPairsOp, FromPairsOp>(op);
}

/// A graph or its tiles, before any loops, reversal and tiling: an argument, or a derivation.
mlir::Value getBaseGraph(mlir::Value graph);
/// The op that gave a graph or its tiles their self loops, or null.
SelfLoopsOp getSelfLoops(mlir::Value graph);
/// Whether a graph's or its tiles' edges run the other way from those of its base graph.
bool isReversed(mlir::Value graph);
/// Whether two graphs have the same edges, in the same direction and with no added loops.
inline bool isSameGraph(mlir::Value first, mlir::Value second) {
  return getBaseGraph(first) == getBaseGraph(second) && isReversed(first) == isReversed(second) &&
         !getSelfLoops(first) && !getSelfLoops(second);
}

} // namespace gnn

#endif
