#include "lib/Conversion/Chains/Storage.h"

#include "dialects/GNN/Fusion.h"
#include "lib/Analysis/Chains/Legality.h"

namespace gnn {
namespace {

/// Whether a row's four lanes always have their runs in one piece.
bool isAligned(ConcatOp op) {
  constexpr int kWidestStride = 32;
  return op && hasDynamicRows(op.getType()) && llvm::all_of(op.getPieces(), [](const Piece &piece) {
           return piece.tensor &&
                  (piece.start | piece.count | widthOf(piece.tensor)) % kWidestStride == 0;
         });
}

bool isReadInPlace(ConcatOp op) {
  return isAligned(op) && llvm::all_of(op->getUsers(), [&](Operation *user) {
           auto typed = dyn_cast<TypedCombineOp>(user);
           return getChainSchedule(user) && !isBlockDiagonal(user) &&
                  !(typed && typed.getWeight() == op.getResult());
         });
}

bool isWrittenInPlace(ConcatOp op) {
  return isAligned(op) && !isReadInPlace(op) && llvm::all_of(op.getPieces(), [](Piece piece) {
           Value inner = lookThroughFusion(piece.tensor);
           Operation *maker = inner.getDefiningOp();
           return isa_and_present<ProductOp, MapOp, EdgeMapOp>(maker) && getChainSchedule(maker) &&
                  !isBlockDiagonal(maker) && piece.tensor.hasOneUse() &&
                  piece.count == widthOf(piece.tensor) &&
                  llvm::count_if(inner.getUsers(), llvm::IsaPred<OutputOp>) == 1;
         });
}

} // namespace

bool isDoneByChains(ConcatOp op) { return isReadInPlace(op) || isWrittenInPlace(op); }

SmallVector<Piece> findStorage(Value tensor) {
  if (auto concat = tensor.getDefiningOp<ConcatOp>(); isReadInPlace(concat))
    return concat.getPieces();
  for (mlir::OpOperand &use : tensor.getUses()) {
    Value output = findFusionResult(use);
    auto concat = output && output.hasOneUse() ? dyn_cast<ConcatOp>(*output.user_begin()) : nullptr;
    int64_t start = 0;
    for (const Piece &piece :
         isWrittenInPlace(concat) ? concat.getPieces() : SmallVector<Piece>()) {
      if (piece.tensor == output)
        return {{concat, start, piece.count}};
      start += piece.count;
    }
  }
  return {{tensor, 0, widthOf(tensor)}};
}

void inPieceAt(llvm::ArrayRef<Piece> pieces, Expr column, int64_t end,
               function_ref<void(Value, Expr)> body) {
  int64_t first = 0;
  for (const Piece &piece : pieces) {
    Expr offset = column - std::exchange(first, first + piece.count);
    if (piece.tensor)
      when(piece.count == end ? 1 : offset >= 0 && offset < piece.count,
           [&] { body(piece.tensor, offset + piece.start); });
  }
}

void accessRun(StringRef name, Value tensor, const RunPlace &place,
               function_ref<void(const Matrix &, const RunPlace &)> access) {
  SmallVector<Piece> pieces = findStorage(tensor);
  if (pieces.front().tensor == tensor)
    return access({name, tensor}, place);
  inPieceAt(pieces, place.common, place.end, [&](Value stored, Expr column) {
    access({name, stored}, {place.row, place.own, column, static_cast<int>(widthOf(stored))});
  });
}

} // namespace gnn
