// The gradients of the ops that don't read a graph.
#include "lib/Transforms/Gradients.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {

static RankedTensorType typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

DenseSet<Value> findDependents(func::FuncOp model, ValueRange roots) {
  DenseSet<Value> dependents(roots.begin(), roots.end());
  for (Operation &op : model.getOps())
    if (llvm::any_of(op.getOperands(), [&](Value operand) { return dependents.contains(operand); }))
      dependents.insert_range(op.getResults());
  return dependents;
}

Backward::Backward(func::FuncOp model, ValueRange wrt)
    : builder(model.getLoc(), model.front().getTerminator()), active(findDependents(model, wrt)) {}

void Backward::add(Value tensor, Value gradient) {
  if (active.contains(tensor))
    parts[tensor].push_back(gradient);
}

void Backward::joinPieces(Value tensor) {
  std::multimap<int64_t, Piece> &left = pieces[tensor];
  // Pieces that overlap go in different tensors.
  while (!left.empty()) {
    SmallVector<Piece> row;
    int64_t end = 0;
    for (auto next = left.begin(); next != left.end(); next = left.lower_bound(end)) {
      if (next->first > end)
        row.push_back({nullptr, 0, next->first - end});
      row.push_back(next->second);
      end = next->first + next->second.count;
      left.erase(next);
    }
    if (end < widthOf(tensor))
      row.push_back({nullptr, 0, widthOf(tensor) - end});
    Value joined = ConcatOp::create(builder, row);
    joined.setType(tensor.getType());
    add(tensor, joined);
  }
}

/// A part of a gradient that is made from narrower rows, such as a value for each head, costs less
/// to compute where it is added than to store. Only in f32 may fusion do that.
static Value withoutRounding(ImplicitLocOpBuilder &builder, Value part) {
  auto map = part.getDefiningOp<MapOp>();
  auto isWide = [&](Value input) {
    return hasDynamicRows(typeOf(input)) && widthOf(input) >= widthOf(part);
  };
  if (!map || !hasDynamicRows(typeOf(part)) || typeOf(part).getElementType().isF32() ||
      llvm::any_of(map.getInputs(), isWide))
    return part;
  FormulaBuilder formula(builder);
  return formula.map(getF32Type(part), formula.inlineOp(map).front());
}

Value Backward::addTogether(ArrayRef<Value> addends) {
  // The parts of a bias's gradient often sum the rows of the parts of another gradient.
  auto rowsOf = [](Value addend) -> Value {
    auto sum = addend.getDefiningOp<SumRowsOp>();
    return sum ? sum.getInput() : nullptr;
  };
  if (Value rows = totals.lookup(llvm::map_to_vector<4>(addends, rowsOf))) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(rows);
    return SumRowsOp::create(builder, addends.front().getType(), rows);
  }
  FormulaBuilder formula(builder);
  Term sum;
  for (Value addend : addends)
    sum += formula.read(withoutRounding(builder, addend));
  return totals[llvm::to_vector<4>(addends)] = formula.map(addends.front().getType(), sum);
}

Value Backward::getGradient(Value tensor) {
  joinPieces(tensor);
  SmallVector<Value> &addends = parts[tensor];
  if (addends.size() > 1)
    addends = {addTogether(addends)};
  return addends.empty() ? nullptr : addends.front();
}

Type Backward::getPartType(Value tensor, int64_t width) {
  if (hasDynamicRows(typeOf(tensor)) && width == widthOf(tensor))
    return tensor.getType();
  return getF32Rows(builder.getContext(), width);
}

void Backward::addPart(Value tensor, Value part) {
  int64_t width = widthOf(part);
  if (hasDynamicRows(typeOf(part)) && !hasDynamicRows(typeOf(tensor))) {
    Type heads = RankedTensorType::get({width}, builder.getF32Type());
    part = SumRowsOp::create(builder, width == widthOf(tensor) ? tensor.getType() : heads, part);
  }
  if (width != widthOf(tensor)) {
    FormulaBuilder formula(builder);
    part = formula.map(tensor.getType(), headSum(formula.read(part), 1, width));
  }
  add(tensor, part);
}

void Backward::visitCombine(CombineOp op) {
  Value gradient = getGradient(op);
  Value features = op.getFeatures();
  add(features, CombineOp::create(builder, features.getType(), gradient, op.getWeight(),
                                  !op.getTransposed()));
  if (op.getTransposed())
    std::swap(gradient, features);
  add(op.getWeight(), OuterOp::create(builder, op.getWeight().getType(), gradient, features));
}

void Backward::visitOuter(OuterOp op) {
  Value gradient = getGradient(op);
  add(op.getLeft(), CombineOp::create(builder, op.getLeft().getType(), op.getRight(), gradient));
  add(op.getRight(), CombineOp::create(builder, op.getRight().getType(), op.getLeft(), gradient,
                                       /*transposed=*/true));
}

void Backward::visitConcat(ConcatOp op) {
  Value gradient = getGradient(op);
  int64_t place = 0;
  for (const Piece &piece : op.getPieces()) {
    if (active.contains(piece.tensor))
      pieces[piece.tensor].insert({piece.start, {gradient, place, piece.count}});
    place += piece.count;
  }
}

LogicalResult Backward::visitMap(MapOp op) {
  FormulaBuilder formula(builder);
  FormulaGradient derivative(formula, op, active);
  Term yielded = derivative.getYielded().front();
  derivative.seed(yielded, formula.read(getGradient(op)), widthOf(op));
  derivative.offerResult(yielded, op);

  // A bias's gradient is the sum of rows that another input's gradient has stored already.
  DenseMap<std::pair<Value, int64_t>, Value> stored;
  for (auto [element, gradient] : derivative.propagate()) {
    Value tensor = element.input()->tensor;
    int64_t width = derivative.widthFor(element);
    Type type = getPartType(tensor, width);
    bool isSummed = element.input()->endpoint == Endpoint::Parameter;
    if (!hasDynamicRows(op.getType())) {
      if (typeOf(tensor).getRank() != op.getType().getRank())
        return op.emitOpError("can't be differentiated by a vector that it repeats for each row "
                              "of a weight");
      SmallVector<int64_t> shape(op.getType().getShape());
      shape.back() = width;
      type = width == widthOf(tensor) ? tensor.getType()
                                      : RankedTensorType::get(shape, builder.getF32Type());
      isSummed = false;
    }
    Value &part = stored[{gradient.value, width}];
    if (!part && gradient.input() && gradient.width() == width &&
        hasDynamicRows(typeOf(gradient.input()->tensor)))
      part = gradient.input()->tensor;
    if (!part || (!isSummed && part.getType() != type))
      part = formula.map(type, gradient);
    addPart(tensor, part);
  }
  return success();
}

LogicalResult Backward::visit(Operation *op) {
  builder.setLoc(op->getLoc());
  if (llvm::none_of(op->getResults(), [&](Value result) { return getGradient(result); }))
    return success();
  if (auto map = dyn_cast<MapOp>(op))
    return visitMap(map);
  Value input = op->getOperand(0);
  TypeSwitch<Operation *>(op)
      .Case([&](CombineOp combine) { visitCombine(combine); })
      .Case([&](OuterOp outer) { visitOuter(outer); })
      .Case([&](TypedCombineOp combine) { visitTypedCombine(combine); })
      .Case([&](TypedOuterOp outer) { visitTypedOuter(outer); })
      .Case([&](ConcatOp concat) { visitConcat(concat); })
      .Case([&](AggregateOp aggregate) { visitAggregate(aggregate); })
      .Case([&](EdgeMapOp edgeMap) { visitEdgeMap(edgeMap); })
      .Case([&](EdgeSoftmaxOp softmax) { visitEdgeSoftmax(softmax); })
      .Case([&](LookupOp rows) {
        add(input, SumByOp::create(builder, input.getType(), getGradient(rows), rows.getIndices()));
      })
      .Case([&](SumByOp sum) {
        add(input, LookupOp::create(builder, input.getType(), getGradient(sum), sum.getIndices()));
      })
      .Case([&](MergeHeadsOp merge) {
        add(input, RepeatHeadsOp::create(builder, input.getType(), getGradient(merge)));
      })
      .Case([&](RepeatHeadsOp repeat) {
        add(input, MergeHeadsOp::create(builder, input.getType(), getGradient(repeat)));
      })
      .Case([&](SumRowsOp sum) {
        FormulaBuilder formula(builder);
        formula.read(input);
        add(input, formula.map(input.getType(), formula.read(getGradient(sum))));
      })
      .Default([](Operation *) { llvm_unreachable("a primitive has no gradient"); });
  return success();
}

} // namespace gnn
