#include "lib/Conversion/Tile/KernelBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using gnn::kernel::MemorySpace, gnn::kernel::PointerType;

namespace gnn {

static thread_local KernelBuilder *innermost = nullptr;

KernelBuilder::KernelBuilder(ProgramBuilder &program, StringRef name, int threads,
                             const Twine &summary)
    : program(program), builder(program.getBuilder().getLoc(), program.getProgram()),
      function(kernel::FuncOp::create(builder, program.nameKernel(name), threads)),
      outer(std::exchange(innermost, this)) {
  function.setSummary(summary.str());
  builder.setInsertionPointToEnd(function.getBody());
  kernel::AwaitPredecessorOp::create(builder);
}

KernelBuilder::~KernelBuilder() { innermost = outer; }
KernelBuilder &KernelBuilder::current() { return *innermost; }
ImplicitLocOpBuilder &currentBuilder() { return innermost->builder; }

void KernelBuilder::launch(Value items, int itemsPerBlock, int64_t slabs) {
  if (!plans.empty())
    function->setAttr(host::HostDialect::PlansAttrHelper::getNameStr(),
                      plans.getDictionary(builder.getContext()));
  host::LaunchOp::create(program.getBuilder(), function.getSymName(), items, itemsPerBlock, slabs,
                         arguments);
}

int KernelBuilder::sharedBytes() {
  int bytes = 0;
  for (auto array : function.getOps<kernel::SharedOp>())
    bytes += static_cast<int>(array.getSize()) * bytesOf(array.getType().getElementType());
  return bytes;
}

Expr parameter(StringRef name, Value hostValue) {
  SmallVector<Value> &arguments = innermost->arguments;
  if (const auto *known = llvm::find(arguments, hostValue); known != arguments.end())
    return innermost->function.getBody()->getArgument(known - arguments.begin());
  arguments.push_back(hostValue);
  return innermost->function.addParameter(name, hostValue.getType());
}

Expr pointerTo(StringRef name, Value tensor) {
  return tensor ? parameter(name, innermost->program.bufferOf(tensor)) : Expr();
}

void storeOver(Value input, Value result) {
  if (innermost->program.handOverBuffer(input, result))
    innermost->overwritten.push_back(pointerTo("in_out", input).as({}));
}

static bool isOverwritten(Value pointer) {
  if (Operation *step = pointer.getDefiningOp())
    return llvm::any_of(step->getOperands(), [](Value operand) {
      return isa<PointerType>(operand.getType()) && isOverwritten(operand);
    });
  return llvm::is_contained(innermost->overwritten, pointer);
}

Expr planArray(Value plan, StringRef name, StringRef prefix) {
  auto format = plan.getDefiningOp<host::PlanOp>();
  innermost->plans.set(format.getKind(), format.getParameters());
  return parameter((prefix + name).str(), innermost->program.array(plan, name));
}

Expr csrArray(Value graph, StringRef name, StringRef prefix) {
  return planArray(innermost->program.plan(graph, "csr"), name, prefix);
}

/// Declares a name where it is first used, and again wherever that is out of scope.
static Expr declareOnce(Value &declared, StringRef name, function_ref<Expr()> compute) {
  if (!declared ||
      !declared.getParentRegion()->isAncestor(currentBuilder().getBlock()->getParent()))
    declared = let(name, compute()).as({});
  return declared;
}

Expr threadIndex() { return declareOnce(innermost->thread, "thread", emit<kernel::ThreadIndexOp>); }
Expr laneIndex() {
  return declareOnce(innermost->lane, "lane", [] { return threadIndex() % kWarpSize; });
}

Expr let(StringRef name, Expr value) {
  Operation *op = value.constant() ? nullptr : value.as({}).getDefiningOp();
  return !op || isa<kernel::LetOp>(op) ? value : emit<kernel::LetOp>(name, value);
}

Expr variable(StringRef name, Expr initial) {
  Expr result = emit<kernel::LocalOp>(PointerType::get(initial.type(), MemorySpace::Local), name,
                                      IntegerAttr(), false);
  result.set(initial);
  return result;
}

Expr sharedArray(StringRef name, Type element, int size, int alignment) {
  // It is declared outside any branch or loop.
  OpBuilder::InsertionGuard guard(currentBuilder());
  if (Block *own = currentBuilder().getBlock(); own != innermost->function.getBody())
    currentBuilder().setInsertionPoint(
        innermost->function.getBody()->findAncestorOpInBlock(*own->getParentOp()));
  return emit<kernel::SharedOp>(PointerType::get(element, MemorySpace::Shared), name, size,
                                alignment, IntegerAttr());
}

Expr viewAs(Type element, Expr pointer) {
  MemorySpace space = cast<PointerType>(pointer.type()).getSpace();
  return emit<kernel::ViewAsOp>(PointerType::get(element, space), pointer, element);
}

void when(Expr condition, Body then, Body otherwise) {
  if (condition.constant()) {
    if (Body taken = condition.constant() == 0 ? otherwise : then)
      taken();
    return;
  }
  auto branch = scf::IfOp::create(currentBuilder(), condition.as({}), static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(currentBuilder());
  currentBuilder().setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    currentBuilder().setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

void loopWhile(function_ref<Expr()> condition, Body body) {
  auto loop = scf::WhileOp::create(currentBuilder(), TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(currentBuilder());
  currentBuilder().createBlock(&loop.getBefore());
  emit<scf::ConditionOp>(condition(), ValueRange());
  currentBuilder().createBlock(&loop.getAfter());
  body();
  emit<scf::YieldOp>();
}

Loop::Loop(StringRef name, Expr begin, Expr end, int step, int unroll) {
  if (unroll == 0 && end.constant() == 1)
    return;
  ImplicitLocOpBuilder &builder = currentBuilder();
  auto loop = scf::ForOp::create(builder, begin.as(i32()), end.as(i32()), Expr(step).as(i32()));
  loop->setAttr(kernel::KernelDialect::NameAttrHelper::getNameStr(), builder.getStringAttr(name));
  loop->setAttr(kernel::KernelDialect::UnrollAttrHelper::getNameStr(),
                builder.getI32IntegerAttr(unroll));
  builder.setInsertionPointToStart(loop.getBody());
  index = loop.getInductionVar();
}

void copyElements(Expr to, Expr from, int count, int alignment) {
  int piece = std::min({count, alignment, kAccessBytes / bytesOf(to.elementType())});
  for (Expr i : unrolled("piece", count / piece))
    emit<kernel::CopyOp>(to + i * piece, from + i * piece, piece);
}

Array::Array(StringRef name, Type element, int size, bool zeroed)
    : Array(emit<kernel::LocalOp>(PointerType::get(element, MemorySpace::Local), name,
                                  currentBuilder().getI32IntegerAttr(size), zeroed),
            size) {}

Array Array::fill(Elements elements) const {
  for (Expr i : unrolled("i", size))
    store(i, elements(i));
  return *this;
}

Expr Array::reduce(function_ref<Expr(Expr, Expr)> combine) const {
  Expr result = (*this)[0];
  for (int i = 1; i < size; ++i)
    result = combine(result, (*this)[i]);
  return result;
}

Array Array::load(Expr from) const {
  copyElements(*this, from, size, size);
  return *this;
}

Array Array::fetch(Expr from, Expr valid) const {
  if (isOverwritten(from.as({}))) {
    when(valid, [&] { fetchAhead(from); });
    return *this;
  }
  int piece = std::min(size, kAccessBytes / bytesOf(elementType()));
  for (Expr i : unrolled("piece", size / piece))
    emit<kernel::FetchOp>(*this + i * piece, from + i * piece, boolean(valid), piece);
  return *this;
}

Array Array::fetchAhead(Expr from) const {
  int piece = std::min(size, kAccessBytes / bytesOf(elementType()));
  for (Expr i : unrolled("piece", size / piece))
    emit<kernel::FetchAheadOp>(*this + i * piece, from + i * piece, piece);
  return *this;
}

Expr shuffle(Expr value, Expr lane, int width) {
  return width == 1 ? value : emit<kernel::ShuffleOp>(value.type(), value, lane, width);
}

Expr acrossLanes(Expr value, int width, function_ref<Expr(Expr, Expr)> combine, int stride) {
  for (int mask = stride; mask < width; mask *= 2)
    value = combine(value, shuffleXor(value, mask));
  return value;
}

Expr findLast(Expr count, Elements holds) {
  Expr low = variable("low", integer(0)), high = variable("high", count);
  auto halve = [&] {
    Expr middle = let("middle", *low + (*high - *low) / 2);
    when(holds(middle), [&] { low.set(middle); }, [&] { high.set(middle); });
  };
  loopWhile([&] { return *high - *low > 1; }, halve);
  return low;
}

} // namespace gnn
