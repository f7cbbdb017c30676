// `gnn.concat`: its pieces, syntax and verifier.

#include "dialects/GNN/GNNOps.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace gnn {

constexpr int64_t kZeros = -1;

void ConcatOp::build(OpBuilder &builder, OperationState &state, ArrayRef<Piece> pieces) {
  SmallVector<Value> inputs;
  SmallVector<int64_t> starts;
  SmallVector<int64_t> counts;
  for (const Piece &piece : pieces) {
    if (piece.tensor)
      inputs.push_back(piece.tensor);
    starts.push_back(piece.tensor ? piece.start : kZeros);
    counts.push_back(piece.count);
  }
  auto first = cast<RankedTensorType>(inputs.front().getType());
  SmallVector<int64_t> shape(first.getShape().drop_back(first.getRank() > 1 || isParameter(first)));
  shape.push_back(std::reduce(counts.begin(), counts.end()));
  build(builder, state, first.clone(shape), inputs, starts, counts);
}

SmallVector<Piece> ConcatOp::getPieces() {
  SmallVector<Piece> pieces;
  unsigned input = 0;
  for (auto [start, count] : llvm::zip_equal(getStarts(), getCounts()))
    pieces.push_back(start == kZeros ? Piece{nullptr, 0, count}
                                     : Piece{getInputs()[input++], start, count});
  return pieces;
}

/// The rows of a tensor: dynamic, a weight's, or 0 for a vector that serves all.
static int64_t rowsOf(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return type.getRank() == 1 && isParameter(type) ? 0 : type.getDimSize(0);
}

LogicalResult ConcatOp::verify() {
  if (getStarts().size() != getCounts().size() || getInputs().empty() ||
      getInputs().size() != getStarts().size() - llvm::count(getStarts(), kZeros))
    return emitOpError("needs at least one input, and one for each piece that isn't zeros");
  int64_t left = widthOf(getResult());
  for (auto [index, piece] : llvm::enumerate(getPieces())) {
    if (piece.count < 1)
      return emitOpError("piece ") << index << " has no columns";
    if (piece.count > left)
      return emitOpError("has pieces of more than its result's ")
             << widthOf(getResult()) << " columns";
    left -= piece.count;
    if (!piece.tensor)
      continue;
    if (piece.start < 0 || piece.start > widthOf(piece.tensor) - piece.count)
      return emitOpError("piece ")
             << index << " takes " << piece.count << " columns from " << piece.start
             << " on, but its input has " << widthOf(piece.tensor);
    if (rowsOf(piece.tensor) != rowsOf(getResult()) ||
        getElementTypeOrSelf(piece.tensor) != getType().getElementType())
      return emitOpError("piece ") << index << " is of " << piece.tensor.getType()
                                   << ", but needs the rows and element type of " << getType();
  }
  if (left != 0)
    return emitOpError("has pieces of ") << widthOf(getResult()) - left
                                         << " columns, but its result has " << widthOf(getResult());
  return success();
}

ParseResult ConcatOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  SmallVector<int64_t> starts;
  SmallVector<int64_t> counts;
  auto parsePiece = [&]() -> ParseResult {
    uint32_t start = 0;
    uint32_t end = 0;
    bool isZeros = succeeded(parser.parseOptionalKeyword("zeros"));
    if (isZeros ? failed(parser.parseInteger(end))
                : parser.parseOperand(inputs.emplace_back()) || parser.parseLSquare() ||
                      parser.parseInteger(start) || parser.parseColon() ||
                      parser.parseInteger(end) || parser.parseRSquare())
      return failure();
    starts.push_back(isZeros ? kZeros : start);
    counts.push_back(int64_t{end} - start);
    return success();
  };
  SMLoc location = parser.getCurrentLocation();
  SmallVector<Type> types;
  if (parser.parseCommaSeparatedList(parsePiece) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColonTypeList(types) ||
      parser.parseArrow() || parser.parseType(state.types.emplace_back()))
    return failure();
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.starts = parser.getBuilder().getDenseI64ArrayAttr(starts);
  properties.counts = parser.getBuilder().getDenseI64ArrayAttr(counts);
  return parser.resolveOperands(inputs, types, location, state.operands);
}

void ConcatOp::print(OpAsmPrinter &printer) {
  printer << " ";
  llvm::interleaveComma(getPieces(), printer, [&](const Piece &piece) {
    if (piece.tensor)
      printer << piece.tensor << "[" << piece.start << ":" << piece.start + piece.count << "]";
    else
      printer << "zeros " << piece.count;
  });
  printer.printOptionalAttrDict((*this)->getDiscardableAttrDictionary().getValue());
  printer << " : " << getInputs().getTypes() << " -> " << getType();
}

} // namespace gnn
