#include "dialects/GNN/Verifiers.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {

LogicalResult MapOp::verify() {
  RankedTensorType result = getType();
  auto sharesRows = [&](Type type) {
    auto input = cast<RankedTensorType>(type);
    return hasDynamicRows(result) ? hasDynamicRows(input)
                                  : input.getShape().drop_back() == result.getShape().drop_back() &&
                                        isParameter(input);
  };
  if (llvm::none_of(getInputs().getTypes(), sharesRows))
    return emitOpError("needs an input with ")
           << (hasDynamicRows(result) ? "a row per node or edge" : "the result's rows");
  for (auto [index, type] : llvm::enumerate(getInputs().getTypes())) {
    auto input = cast<RankedTensorType>(type);
    if (!sharesRows(input) && !(isParameter(input) && input.getRank() == 1))
      return emitOpError("input ") << index << " is " << input << ", but needs the rows of "
                                   << result << ", or to be one row for all";
  }
  return success();
}

LogicalResult MapOp::verifyRegions() { return verifyFormula(*this); }

static LogicalResult verifyElementType(Operation *op, Value weight, StringRef subject,
                                       Value other) {
  if (getElementTypeOrSelf(other) == getElementTypeOrSelf(weight))
    return success();
  return op->emitOpError("weight is ") << getElementTypeOrSelf(weight) << ", but the " << subject
                                       << " " << getElementTypeOrSelf(other);
}

LogicalResult verifyWeight(Operation *op, Value features, Value weight, Value result,
                           bool isTransposed) {
  ArrayRef<int64_t> shape = cast<RankedTensorType>(weight.getType()).getShape();
  std::array<StringRef, 2> sides{" rows", " columns"};
  if (shape[!isTransposed] != widthOf(features))
    return op->emitOpError("weight has ")
           << shape[!isTransposed] << sides[!isTransposed] << ", but the features have "
           << widthOf(features)
           << (isTransposed ? "; a transposed weight is [in, out]" : "; a weight is [out, in]");
  if (shape[isTransposed] != widthOf(result))
    return op->emitOpError("weight has ")
           << shape[isTransposed] << sides[isTransposed] << ", but the result has "
           << widthOf(result) << " columns";
  return verifyElementType(op, weight, "features are", features);
}

LogicalResult verifyProduct(Operation *op, Value features, Value weight, Value result,
                            bool isTransposed) {
  if (failed(verifyWeight(op, features, weight, result, isTransposed)))
    return failure();
  return verifyElementType(op, weight, "result is", result);
}

LogicalResult CombineOp::verify() {
  return verifyProduct(*this, getFeatures(), getWeight(), getResult(), getTransposed());
}

LogicalResult OuterOp::verify() {
  Type element = getLeft().getType().getElementType();
  if (getRight().getType().getElementType() != element)
    return emitOpError("multiplies ") << element << " by " << getElementTypeOrSelf(getRight());
  auto product = RankedTensorType::get({widthOf(getLeft()), widthOf(getRight())}, element);
  if (getType() != product)
    return emitOpError("gives ") << product << ", but its result is " << getType();
  return success();
}

static LogicalResult verifyTable(Operation *op, RankedTensorType table, Value indices, Value rows) {
  constexpr int64_t kMostRows = 4096;
  if (table.getDimSize(0) > kMostRows)
    return op->emitOpError("has a table of ")
           << table.getDimSize(0) << " rows, but at most " << kMostRows << " are supported";
  if (widthOf(indices) != 1 || !getElementTypeOrSelf(indices).isF32())
    return op->emitOpError("needs one f32 index for each row, but has ") << indices.getType();
  if (table.getDimSize(1) != widthOf(rows))
    return op->emitOpError("has a table of ")
           << table.getDimSize(1) << " columns, but rows of " << widthOf(rows);
  return success();
}

LogicalResult LookupOp::verify() {
  return verifyTable(*this, getTable().getType(), getIndices(), getResult());
}

LogicalResult SumByOp::verify() { return verifyTable(*this, getType(), getIndices(), getInput()); }

LogicalResult SumRowsOp::verify() {
  if (widthOf(getInput()) != widthOf(getResult()))
    return emitOpError("input has ")
           << widthOf(getInput()) << " columns, but the result has " << widthOf(getResult());
  return success();
}

static LogicalResult verifyHeads(Operation *op, Value heads, Value head) {
  if (widthOf(heads) % widthOf(head) != 0)
    return op->emitOpError("can't divide ")
           << widthOf(heads) << " features into heads of " << widthOf(head);
  return success();
}

LogicalResult MergeHeadsOp::verify() { return verifyHeads(*this, getInput(), getResult()); }

LogicalResult RepeatHeadsOp::verify() { return verifyHeads(*this, getResult(), getInput()); }

} // namespace gnn
