// Keeps slices and concatenations from copying rows, above all a row for every edge.
#include "lib/Transforms/Fuse.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {
namespace {

/// Adds a piece, or lengthens the last one if the two are side by side in one tensor.
void append(SmallVector<Piece> &pieces, const Piece &piece) {
  Piece *last = pieces.empty() ? nullptr : &pieces.back();
  if (last && last->tensor == piece.tensor &&
      (!piece.tensor || last->start + last->count == piece.start))
    last->count += piece.count;
  else
    pieces.push_back(piece);
}

/// Adds the pieces of `inner` that `wanted`, a piece of its result, is made of.
void appendParts(SmallVector<Piece> &pieces, ConcatOp inner, const Piece &wanted) {
  int64_t place = 0;
  for (const Piece &part : inner.getPieces()) {
    int64_t first = std::max(place, wanted.start);
    int64_t end = std::min(place + part.count, wanted.start + wanted.count);
    if (first < end)
      append(pieces, {part.tensor, part.start + first - place, end - first});
    place += part.count;
  }
}

/// Whether it treats each column alike, so that a part of its result needs only that of its inputs.
bool isColumnwise(EdgeMapOp op) {
  if (!op || isDecided(op) || getSelfLoops(op.getGraph()))
    return false;
  FormulaShape shape(op);
  auto isWideOnEdges = [&](unsigned input) {
    return op.getEndpoint(input) == Endpoint::Edge && widthOf(op.getInputs()[input]) > 1;
  };
  // Copying parts of two edge tensors would cost more than copying the result.
  return shape.heads == 1 && !shape.joinsFeatures && op.getBody()->getOps<RandomOp>().empty() &&
         llvm::count_if(llvm::seq<unsigned>(op.getInputs().size()), isWideOnEdges) < 2;
}

bool haveOneFormula(EdgeMapOp first, EdgeMapOp other) {
  if (first.getGraph() != other.getGraph() || first.getEndpoints() != other.getEndpoints())
    return false;
  for (auto [own, theirs] : llvm::zip_equal(first.getInputs(), other.getInputs())) {
    bool areWide = widthOf(own) == widthOf(first) && widthOf(theirs) == widthOf(other);
    if (areWide ? getElementTypeOrSelf(own) != getElementTypeOrSelf(theirs)
                : own != theirs || widthOf(own) > 1)
      return false;
  }
  return OperationEquivalence::isRegionEquivalentTo(&first.getMessage(), &other.getMessage(),
                                                    OperationEquivalence::IgnoreLocations);
}

/// A piece of a product's features that is a multiple of other `rows`, by a factor for each row.
struct ScaledCopy {
  MapOp map;
  SmallVector<Piece> rows;
  Piece weights;
};

std::optional<ScaledCopy> matchScaledCopy(FormulaBuilder &formula, const Piece &piece,
                                          const Piece &weights) {
  auto map = piece.tensor ? piece.tensor.getDefiningOp<MapOp>() : nullptr;
  if (!map || isDecided(map) || !map.getBody()->getOps<HeadOp>().empty())
    return std::nullopt;
  auto wide = llvm::filter_to_vector(map.getInputs(), [](Value in) { return widthOf(in) > 1; });
  if (wide.size() != 1 || wide.front().getType() != map.getType() ||
      !isLinearIn(formula.inlineOp(map).front(), formula.read(wide.front())))
    return std::nullopt;
  ScaledCopy copy{map, {}, weights};
  if (auto inner = wide.front().getDefiningOp<ConcatOp>())
    appendParts(copy.rows, inner, piece);
  else
    copy.rows.push_back({wide.front(), piece.start, piece.count});
  return copy;
}

} // namespace

bool hasTensor(ArrayRef<Piece> pieces) { return llvm::any_of(pieces, std::mem_fn(&Piece::tensor)); }

Value multiplyPieces(ImplicitLocOpBuilder &builder, Type type, ArrayRef<Piece> features,
                     ArrayRef<Piece> weights) {
  Value left = ConcatOp::create(builder, features);
  return CombineOp::create(builder, type, left, ConcatOp::create(builder, weights));
}

bool foldConcat(ImplicitLocOpBuilder &builder, Operation *op) {
  auto concat = dyn_cast<ConcatOp>(op);
  if (!concat)
    return false;
  SmallVector<Piece> pieces;
  for (const Piece &piece : concat.getPieces())
    if (auto inner = piece.tensor ? piece.tensor.getDefiningOp<ConcatOp>() : nullptr)
      appendParts(pieces, inner, piece);
    else
      append(pieces, piece);
  Value whole = pieces.size() == 1 ? pieces.front().tensor : nullptr;
  if (whole && whole.getType() == concat.getType()) {
    concat.replaceAllUsesWith(whole);
    return true;
  }
  if (pieces == concat.getPieces() || !hasTensor(pieces))
    return false;
  Value folded = ConcatOp::create(builder, pieces);
  folded.setType(concat.getType());
  concat.replaceAllUsesWith(folded);
  return true;
}

bool concatBeforeEdgeMap(ImplicitLocOpBuilder &builder, Operation *op) {
  auto concat = dyn_cast<ConcatOp>(op);
  if (!concat)
    return false;
  SmallVector<Piece> pieces = concat.getPieces();
  SmallVector<EdgeMapOp> maps;
  for (const Piece &piece : pieces) {
    maps.push_back(piece.tensor ? piece.tensor.getDefiningOp<EdgeMapOp>() : nullptr);
    if (!isColumnwise(maps.back()) || !haveOneFormula(maps.front(), maps.back()))
      return false;
  }
  SmallVector<Value> inputs(maps.front().getInputs());
  for (auto [index, input] : llvm::enumerate(inputs)) {
    SmallVector<Piece> parts(pieces);
    bool areWide = true;
    for (auto [part, map] : llvm::zip_equal(parts, maps)) {
      part.tensor = map.getInputs()[index];
      areWide &= widthOf(part.tensor) == widthOf(map);
    }
    if (areWide)
      input = ConcatOp::create(builder, parts);
  }
  auto joined = cast<EdgeMapOp>(builder.clone(*maps.front()));
  joined.getInputsMutable().assign(inputs);
  joined.getResult().setType(concat.getType());
  return replaceIfSound(op, joined);
}

bool scaleAfterProduct(ImplicitLocOpBuilder &builder, Operation *op) {
  auto product = dyn_cast<CombineOp>(op);
  auto concat = product ? product.getFeatures().getDefiningOp<ConcatOp>() : nullptr;
  // In float16, a product could overflow before it is scaled down.
  if (!concat || product.getTransposed() || product.getType().getElementType().isF16())
    return false;
  FormulaBuilder formula(builder);
  SmallVector<ScaledCopy> copies;
  SmallVector<Piece> others, otherWeights;
  int64_t column = 0;
  for (const Piece &piece : concat.getPieces()) {
    Piece weights{product.getWeight(), std::exchange(column, column + piece.count), piece.count};
    std::optional<ScaledCopy> copy = matchScaledCopy(formula, piece, weights);
    if (copy && piece.count >= 2 * widthOf(product) && hasTensor(copy->rows) &&
        (copies.empty() || copy->rows == copies.front().rows)) {
      copies.push_back(*copy);
    } else {
      others.push_back(piece);
      otherWeights.push_back(weights);
    }
  }
  if (copies.empty())
    return false;
  ArrayRef<Piece> rows = copies.front().rows;
  auto multiply = [&](ArrayRef<Piece> features, ArrayRef<Piece> weights) {
    return formula.read(multiplyPieces(builder, product.getType(), features, weights));
  };
  // With one copy and no original, the map is as cheap before the product as after it.
  auto original = std::ranges::search(others, rows);
  if (original.empty() && copies.size() == 1)
    return false;
  Piece *itsWeights = otherWeights.begin() + (original.begin() - others.begin());
  SmallVector<Piece> originalWeights(itsWeights, itsWeights + original.size());
  otherWeights.erase(itsWeights, itsWeights + original.size());
  others.erase(original.begin(), original.end());
  if (!others.empty() && !hasTensor(others))
    return false;
  Term sum = others.empty() ? Term() : multiply(others, otherWeights);
  if (!originalWeights.empty())
    sum += multiply(rows, originalWeights);
  for (const ScaledCopy &copy : copies) {
    Term mapped = multiply(rows, copy.weights);
    auto read = [&](FormulaInput in) {
      return widthOf(in.tensor) > 1 ? mapped : formula.read(in.tensor);
    };
    sum += formula.inlineOp(copy.map, read).front();
  }
  return replaceIfSound(op, formula.map(product.getType(), sum));
}

} // namespace gnn
