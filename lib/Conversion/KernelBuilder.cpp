#include "lib/Conversion/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace gnn {

KernelBuilder::KernelBuilder(ProgramBuilder &program, StringRef name, int threads,
                             const Twine &summary)
    : program(program), builder(program.getBuilder().getLoc(), program.getProgram()) {
  function = kernel::FuncOp::create(builder, program.nameKernel(name), threads);
  function.setSummary(summary.str());
  builder.setInsertionPointToEnd(function.getBody());
}

Expr KernelBuilder::parameter(StringRef name, Value hostValue) {
  if (const auto *known = llvm::find(launchArguments, hostValue); known != launchArguments.end())
    return {builder, function.getBody()->getArgument(known - launchArguments.begin())};
  launchArguments.push_back(hostValue);
  return {builder, function.addParameter(name, hostValue.getType())};
}

Expr KernelBuilder::tensor(StringRef name, Value tensor) {
  return tensor ? parameter(name, program.bufferOf(tensor)) : Expr();
}

Expr KernelBuilder::planArray(Value plan, StringRef name, StringRef prefix) {
  auto format = plan.getDefiningOp<host::PlanOp>();
  plans.set(format.getKind(), format.getParameters());
  return parameter((prefix + name).str(), program.array(plan, name));
}

void KernelBuilder::launch(Value items, int itemsPerBlock, int64_t slabs) {
  if (!plans.empty())
    function->setAttr(host::HostDialect::PlansAttrHelper::getNameStr(),
                      plans.getDictionary(builder.getContext()));
  host::LaunchOp::create(program.getBuilder(), function.getSymName(), items, itemsPerBlock, slabs,
                         launchArguments);
}

Expr KernelBuilder::let(StringRef name, Expr value) {
  if (value.constant() || !value.value().getDefiningOp() ||
      value.value().getDefiningOp<kernel::LetOp>())
    return value;
  return {builder, kernel::LetOp::create(builder, name, value.value())};
}

Expr KernelBuilder::array(StringRef name, Type element, int size, bool zeroed) {
  return call<kernel::LocalOp>(kernel::PointerType::get(element, kernel::MemorySpace::Local), name,
                               builder.getI32IntegerAttr(size), zeroed);
}

Expr KernelBuilder::variable(StringRef name, Expr initial) {
  Expr result =
      call<kernel::LocalOp>(kernel::PointerType::get(initial.type(), kernel::MemorySpace::Local),
                            name, IntegerAttr(), false);
  result.store(0, initial);
  return result;
}

Expr KernelBuilder::shared(StringRef name, Type element, int size, int alignment) {
  return call<kernel::SharedOp>(kernel::PointerType::get(element, kernel::MemorySpace::Shared),
                                name, size, alignment, IntegerAttr());
}

Expr KernelBuilder::number(const APFloat &value) {
  return call<arith::ConstantOp>(TypedAttr(builder.getFloatAttr(f32(), value)));
}

int KernelBuilder::sharedBytes() {
  int bytes = 0;
  for (auto array : function.getOps<kernel::SharedOp>())
    bytes += static_cast<int>(array.getSize()) * bytesOf(array.getType().getElementType());
  return bytes;
}

void KernelBuilder::comment(const Twine &text) { kernel::CommentOp::create(builder, text.str()); }

void KernelBuilder::when(Expr condition, Body then, Body otherwise) {
  if (condition.constant()) {
    if (Body taken = condition.constant() == 0 ? otherwise : then)
      taken();
    return;
  }
  auto branch = scf::IfOp::create(builder, condition.value(), static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    builder.setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

void KernelBuilder::loop(StringRef name, Expr begin, Expr end, int step, int unroll,
                         LoopBody body) {
  Value first = lower(begin);
  Value last = lower(end);
  auto loop = scf::ForOp::create(builder, first, last, lower(Expr(step)));
  loop->setAttr(kernel::KernelDialect::NameAttrHelper::getNameStr(), builder.getStringAttr(name));
  loop->setAttr(kernel::KernelDialect::UnrollAttrHelper::getNameStr(),
                builder.getI32IntegerAttr(unroll));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  body({builder, loop.getInductionVar()});
}

void KernelBuilder::loopWhile(function_ref<Expr()> condition, Body body) {
  auto loop = scf::WhileOp::create(builder, TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&loop.getBefore());
  scf::ConditionOp::create(builder, condition().value(), ValueRange());
  builder.createBlock(&loop.getAfter());
  body();
  scf::YieldOp::create(builder);
}

void KernelBuilder::unrolled(StringRef name, int count, LoopBody body) {
  if (count == 1)
    return body(0);
  loop(name, 0, count, 1, /*unroll=*/0, body);
}

Expr KernelBuilder::apply(Operation &step, ArrayRef<Expr> operands) {
  if (isa<RoundOp>(step))
    return call<kernel::SettleOp>(f32(), operands.front());
  Operation *copy = builder.clone(step);
  copy->setOperands(llvm::map_to_vector(operands, [](Expr operand) { return operand.value(); }));
  return {builder, copy->getResult(0)};
}

Expr KernelBuilder::evaluate(Block &formula, ArrayRef<Expr> elements) {
  DenseMap<Value, Expr> values;
  for (auto [argument, element] : llvm::zip_equal(formula.getArguments(), elements))
    values[argument] = element;
  for (Operation &step : formula.without_terminator()) {
    auto operands =
        llvm::map_to_vector(step.getOperands(), [&](Value operand) { return values.at(operand); });
    values[step.getResult(0)] = apply(step, operands);
  }
  return values.at(formula.getTerminator()->getOperand(0));
}

void KernelBuilder::copy(Expr to, Expr from, int count, int alignment) {
  int piece = std::min({count, alignment, kAccessBytes / bytesOf(to.elementType())});
  unrolled("piece", count / piece, [&](Expr index) {
    Expr target = to + index * piece;
    create<kernel::CopyOp>(target, from + index * piece, piece);
  });
}

void KernelBuilder::fetch(Expr to, Expr from, int count, Expr valid) {
  int piece = std::min(count, kAccessBytes / bytesOf(to.elementType()));
  unrolled("piece", count / piece, [&](Expr index) {
    Expr target = to + index * piece;
    Expr source = from + index * piece;
    create<kernel::FetchOp>(target, source, condition(valid), piece);
  });
}

Expr KernelBuilder::shuffle(Expr value, Expr lane, int width) {
  return width == 1 ? value : call<kernel::ShuffleOp>(value.type(), value, lane, width);
}

} // namespace gnn
