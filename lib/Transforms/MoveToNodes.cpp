// Does work once for each node, where a model does it for each of the node's edges.
#include "lib/Transforms/Fuse.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gnn {
namespace {

/// The edge map that makes `tensor`, if it may be rewritten and its rows are the given edges.
EdgeMapOp findEdgeMap(Value tensor) {
  auto op = tensor ? tensor.getDefiningOp<EdgeMapOp>() : nullptr;
  return op && !isDecided(op) && !getSelfLoops(op.getGraph()) ? op : nullptr;
}

/// The end of its edge that a term is computed from, if it needs nothing else.
std::optional<Endpoint> findOnlyEndOf(Term term) {
  std::optional<Endpoint> end;
  for (Term part : term.owner->slice(term)) {
    if (isa_and_present<IsLoopOp, RandomOp>(part.op()))
      return std::nullopt;
    std::optional<FormulaInput> input = part.input();
    if (!input || input->endpoint == Endpoint::Parameter)
      continue;
    if (input->endpoint == Endpoint::Edge || input->endpoint != end.value_or(input->endpoint))
      return std::nullopt;
    end = input->endpoint;
  }
  return end;
}

/// The same for each row of `tensor`.
std::optional<Endpoint> findOnlyEnd(Value tensor) {
  EdgeMapOp op = findEdgeMap(tensor);
  if (!op)
    return std::nullopt;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  return findOnlyEndOf(FormulaBuilder(builder).inlineOp(op).front());
}

Value gather(ImplicitLocOpBuilder &builder, Value graph, Type type, FormulaInput nodes) {
  FormulaBuilder formula(builder);
  return formula.edgeMap(graph, type, formula.read(nodes.tensor, nodes.endpoint));
}

/// A term of `op`'s formula, for each node at its `end`.
Value computeOnNodes(ImplicitLocOpBuilder &builder, EdgeOp op, Term term, Endpoint end, Type type,
                     FuseFor purpose) {
  FormulaBuilder &formula = *term.owner;
  Term row = formula.substitute(
      term, [&](Term part) { return part.op() ? Term() : formula.read(part.input()->tensor); });
  if (purpose == FuseFor::Differentiating)
    row = isolateEmptyRows(builder, row, towards(builder, end, op.getGraph()));
  return row.op() || row.input()->tensor.getType() != type ? formula.map(type, row)
                                                           : row.input()->tensor;
}

/// The two terms of a piece that is a sum or difference of its ends' rows, and whether they add.
struct Pair {
  std::array<FormulaInput, 2> terms;
  bool adds;
};

std::optional<Pair> matchPair(const Piece &piece, ConcatOp concat) {
  EdgeMapOp op = findEdgeMap(piece.tensor);
  if (!op || op.getInputs().size() != 2 || !op.hasInput(Endpoint::Source) ||
      !op.hasInput(Endpoint::Destination) || !llvm::hasNItems(op.getFormula(), 2))
    return std::nullopt;
  Operation &step = op.getFormula().front();
  if (!isa<arith::AddFOp, arith::SubFOp>(step) || step.getResult(0).use_empty())
    return std::nullopt;
  Pair pair{{}, isa<arith::AddFOp>(step)};
  for (auto [term, element] : llvm::zip_equal(pair.terms, step.getOperands())) {
    unsigned input = cast<BlockArgument>(element).getArgNumber();
    term = {op.getInputs()[input], op.getEndpoint(input)};
  }
  // A difference of two products loses the digits that nearby points share. That matters, unless
  // the whole row is among the features too, as it is in EdgeConv.
  bool isBesideWholeRow = llvm::any_of(concat.getInputs(), [&](Value other) {
    return isGather(other.getDefiningOp()) &&
           llvm::is_contained(op.getInputs(), other.getDefiningOp<EdgeMapOp>().getInputs()[0]);
  });
  return isBesideWholeRow ? std::optional(pair) : std::nullopt;
}

/// Whether a product for each piece moves less memory than joining the pieces does.
bool isCheaperApart(ConcatOp concat, int64_t outputs) {
  SmallVector<Piece> pieces = concat.getPieces();
  auto isWhole = [](const Piece &piece) {
    return piece.tensor && piece.count == widthOf(piece.tensor);
  };
  return concat->hasOneUse() && llvm::all_of(pieces, isWhole) &&
         (std::ssize(pieces) - 1) * outputs <= widthOf(concat);
}

} // namespace

bool moveToNodes(ImplicitLocOpBuilder &builder, Operation *op, FuseFor purpose) {
  if (!isa<CombineOp, MergeHeadsOp, RepeatHeadsOp>(op))
    return false;
  std::optional<Endpoint> end = findOnlyEnd(op->getOperand(0));
  if (!end)
    return false;
  auto rows = op->getOperand(0).getDefiningOp<EdgeMapOp>();
  FormulaBuilder formula(builder);
  Value nodes =
      computeOnNodes(builder, rows, formula.inlineOp(rows).front(), *end, rows.getType(), purpose);
  Operation *moved = builder.clone(*op);
  moved->setOperand(0, nodes);
  Value result = op->getResult(0);
  result.replaceAllUsesWith(
      gather(builder, rows.getGraph(), result.getType(), {moved->getResult(0), *end}));
  return true;
}

bool sumHeadsOnNodes(ImplicitLocOpBuilder &builder, Operation *op, FuseFor purpose) {
  auto edges = dyn_cast<EdgeOp>(op);
  if (!edges || rounds(op) || op->getRegion(0).getOps<HeadSumOp>().empty())
    return false;
  FormulaBuilder formula(builder);
  SmallVector<Term> yielded = formula.inlineOp(op);
  for (Term sum : formula.slice(yielded)) {
    bool narrows = isa_and_present<HeadSumOp>(sum.op()) && sum.operand(0).width() > sum.width();
    std::optional<Endpoint> end = narrows ? findOnlyEndOf(sum) : std::nullopt;
    if (!end)
      continue;
    Type type = getF32Rows(op->getContext(), sum.width());
    Term moved = formula.read(computeOnNodes(builder, edges, sum, *end, type, purpose), *end);
    for (Term &term : yielded)
      term = formula.substitute(term, [&](Term part) { return part == sum ? moved : Term(); });
    return replaceIfSound(op, formula.rebuild(op, yielded));
  }
  return false;
}

bool splitProduct(ImplicitLocOpBuilder &builder, Operation *op) {
  auto product = dyn_cast<CombineOp>(op);
  auto concat = product ? product.getFeatures().getDefiningOp<ConcatOp>() : nullptr;
  if (!concat || product.getTransposed())
    return false;
  bool splitsAll = isCheaperApart(concat, widthOf(product));
  if (!splitsAll && llvm::none_of(concat.getInputs(), findOnlyEnd))
    return false;
  FormulaBuilder formula(builder);
  auto multiply = [&](ArrayRef<Piece> features, ArrayRef<Piece> weights) {
    return formula.read(multiplyPieces(builder, product.getType(), features, weights));
  };
  Term sum;
  SmallVector<Piece> onEdges;
  SmallVector<Piece> theirWeights;
  int64_t column = 0;
  for (const Piece &piece : concat.getPieces()) {
    Piece weights{product.getWeight(), std::exchange(column, column + piece.count), piece.count};
    bool isOneEnd = findOnlyEnd(piece.tensor).has_value();
    if (std::optional<Pair> pair = isOneEnd ? std::nullopt : matchPair(piece, concat)) {
      auto multiplyEnd = [&](FormulaInput end) {
        Value graph = piece.tensor.getDefiningOp<EdgeMapOp>().getGraph();
        Value rows = gather(builder, graph, piece.tensor.getType(), end);
        return multiply(Piece{rows, piece.start, piece.count}, weights);
      };
      Term first = multiplyEnd(pair->terms[0]);
      Term second = multiplyEnd(pair->terms[1]);
      sum += pair->adds ? first + second : first - second;
    } else if (isOneEnd || splitsAll) {
      sum += multiply(piece, weights);
    } else {
      onEdges.push_back(piece);
      theirWeights.push_back(weights);
    }
  }
  // Zeros alone make no tensor, and a single piece is as split as it can be.
  if (concat.getPieces().size() == 1 || (!onEdges.empty() && !hasTensor(onEdges)))
    return false;
  if (!onEdges.empty())
    sum += multiply(onEdges, theirWeights);
  return replaceIfSound(op, formula.map(product.getType(), sum));
}

bool sumBeforeRowOp(ImplicitLocOpBuilder &builder, Operation *op) {
  auto sum = dyn_cast<AggregateOp>(op);
  if (!sum || !isLinear(sum.getReducer()) || op->getNumResults() != 1 ||
      getSelfLoops(sum.getGraph()))
    return false;
  FormulaBuilder formula(builder);
  std::optional<FormulaInput> message = formula.inlineOp(op).front().input();
  Operation *rowOp = message ? message->tensor.getDefiningOp() : nullptr;
  // The sum of a product's operands could overflow float16 where that of its results doesn't.
  if (!isa_and_present<CombineOp, MergeHeadsOp>(rowOp) || message->endpoint != Endpoint::Edge ||
      isDecided(rowOp) || !rowOp->hasOneUse() || message->tensor.getType() != sum.getType() ||
      sum.getType().getElementType().isF16())
    return false;
  Value rows = rowOp->getOperand(0);
  Value total =
      formula.aggregate(ReductionForm::of(sum), rows.getType(), formula.read(rows, Endpoint::Edge))
          .getResult();
  Operation *moved = builder.clone(*rowOp);
  moved->setOperand(0, total);
  op->replaceAllUsesWith(moved);
  return true;
}

} // namespace gnn
