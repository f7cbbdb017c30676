#include "dialects/GNN/GNNOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

static LogicalResult verifyNoAddedLoops(Operation *op) {
  if (getSelfLoops(op->getOperand(0)))
    return op->emitOpError("is given a graph with added self loops, which have no type");
  return success();
}

static LogicalResult verifyDerivation(Operation *op) {
  if (getBaseGraph(op->getOperand(0)).getDefiningOp<ByTypeOp>())
    return op->emitOpError("is given the result of a gnn.by_type, whose edges have no types");
  return verifyNoAddedLoops(op);
}

LogicalResult ByTypeOp::verify() { return verifyDerivation(*this); }
LogicalResult IntoPairsOp::verify() { return verifyDerivation(*this); }
LogicalResult FromPairsOp::verify() { return verifyDerivation(*this); }

/// Each row of `matrices` must hold the blocks of a matrix between the widths of the two `sides`.
static LogicalResult verifyTypedProduct(Operation *op, std::array<Value, 2> sides, Value matrices,
                                        int64_t blocks, ArrayRef<Endpoint> rows) {
  for (Endpoint endpoint : rows)
    if (endpoint != Endpoint::Source && endpoint != Endpoint::Edge)
      return op->emitOpError("multiplies a row of each source or edge, but not of a ")
             << stringifyEndpoint(endpoint);
  for (Value side : sides) {
    if (getElementTypeOrSelf(side) != getElementTypeOrSelf(matrices))
      return op->emitOpError("has matrices of ")
             << getElementTypeOrSelf(matrices) << ", but rows of " << getElementTypeOrSelf(side);
    if (widthOf(side) % blocks != 0)
      return op->emitOpError("can't divide ")
             << widthOf(side) << " features into " << blocks << " blocks";
  }
  // The kernels count a matrix's elements in 32 bits, and its parts in 16.
  constexpr int64_t kMostElements = 1 << 24;
  if (widthOf(sides[0]) > kMostElements / 64 || widthOf(sides[1]) > kMostElements / 64 ||
      llvm::alignTo(widthOf(sides[0]), 64) * llvm::alignTo(widthOf(sides[1]), 64) > kMostElements)
    return op->emitOpError("has matrices of ") << widthOf(sides[0]) << " by " << widthOf(sides[1])
                                               << ", but at most 4096 by 4096 are supported";
  if (int64_t size = widthOf(sides[0]) * widthOf(sides[1]) / blocks; widthOf(matrices) != size)
    return op->emitOpError("needs ")
           << size << " elements for each type's matrix, but has " << widthOf(matrices);
  return verifyNoAddedLoops(op);
}

LogicalResult TypedCombineOp::verify() {
  return verifyTypedProduct(*this, {getFeatures(), getResult()}, getWeight(), getBlocks(),
                            getRows());
}

LogicalResult TypedOuterOp::verify() {
  return verifyTypedProduct(*this, {getLeft(), getRight()}, getResult(), getBlocks(),
                            {getLeftRows(), getRightRows()});
}

ParseResult parseEndpoint(OpAsmParser &parser, EndpointAttr &endpoint) {
  FailureOr<Endpoint> parsed = FieldParser<Endpoint>::parse(parser);
  if (succeeded(parsed))
    endpoint = EndpointAttr::get(parser.getContext(), *parsed);
  return ParseResult(parsed);
}

void printEndpoint(OpAsmPrinter &printer, Operation * /*op*/, EndpointAttr endpoint) {
  printer << stringifyEndpoint(endpoint.getValue());
}

} // namespace gnn
