#include "lib/Target/Executable/Serializer.h"

#include "dialects/Host/HostOps.h"
#include "gnn/Compiler.h"
#include "lib/Analysis/Model.h"
#include "lib/Target/CUDA/Printer.h"

#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gnn {
namespace {

using namespace runtime;

template <typename Op>
FailureOr<GraphPath> readGraph(Op op) {
  if (std::optional<GraphPath> graph = GraphPath::parse(op.getGraph().value_or("0")))
    return *graph;
  return op.emitOpError() << op.getGraphAttr() << " names no graph";
}

template <typename Op>
FailureOr<Extent> readExtent(Op op) {
  FailureOr<GraphPath> graph = readGraph(op);
  if (failed(graph))
    return failure();
  static_assert(static_cast<Count>(host::Extent::Types) == Count::Types);
  return Extent(static_cast<Count>(op.getExtent()), *graph);
}

/// Turns a host program's ops into an executable's plans, scratch and steps.
class ProgramWriter {
public:
  explicit ProgramWriter(Executable &executable) : executable(executable) {}

  LogicalResult write(host::ProgramOp program) {
    if (failed(addPorts(program)))
      return failure();
    for (Operation &op : program.getOps())
      if (failed(TypeSwitch<Operation *, LogicalResult>(&op)
                     .Case<host::PlanOp, host::ArrayOp, host::CountOp, host::ExtentOp,
                           host::ConstantOp, host::PartsOp, host::AllocOp, host::MatmulOp,
                           host::OuterOp, host::LaunchOp>([&](auto step) { return add(step); })
                     .Default([](Operation *other) {
                       return other->emitOpError("can't be in a host program");
                     })))
        return failure();
    return success();
  }

private:
  LogicalResult addPorts(host::ProgramOp program) {
    auto ports = llvm::concat<Port>(executable.signature.inputs, executable.signature.outputs);
    auto holds = [](Value buffer, const Port &port) {
      auto type = dyn_cast<kernel::PointerType>(buffer.getType());
      return type && toElementType(type.getElementType()) == port.type;
    };
    if (!llvm::all_of_zip(program.getBody()->getArguments(), ports, holds))
      return program.emitOpError("needs a pointer for each of the model's inputs and results");
    for (Value buffer : program.getBody()->getArguments())
      define(buffer, BufferRef{bufferCount++});
    return success();
  }

  LogicalResult add(host::PlanOp op) {
    FailureOr<GraphPath> graph = readGraph(op);
    if (failed(graph))
      return failure();
    plans[op] = static_cast<int>(executable.plans.size());
    PlanFormat &format = executable.plans.emplace_back(PlanFormat{op.getKind().str(), {}, *graph});
    for (NamedAttribute parameter : op.getParameters())
      format.parameters[parameter.getName().str()] =
          cast<IntegerAttr>(parameter.getValue()).getInt();
    return success();
  }

  LogicalResult add(host::ArrayOp op) {
    return success(define(op, PlanArray{plans.at(op.getPlan()), op.getArrayName().str()}));
  }

  LogicalResult add(host::CountOp op) {
    return success(define(op, Size(PlanCount{plans.at(op.getPlan()), op.getCountName().str()})));
  }

  LogicalResult add(host::ExtentOp op) {
    FailureOr<Extent> extent = readExtent(op);
    return success(succeeded(extent) && define(op, Size(*extent)));
  }

  LogicalResult add(host::ConstantOp op) {
    return success(define(op, Size(int64_t{op.getValue()})));
  }

  LogicalResult add(host::PartsOp op) {
    FailureOr<Extent> extent = readExtent(op);
    return success(succeeded(extent) &&
                   define(op, Size(Parts{*extent, static_cast<int>(op.getRows()),
                                         static_cast<int>(op.getMost())})));
  }

  LogicalResult add(host::AllocOp op) {
    executable.scratch.push_back({toElementType(op.getType().getElementType()),
                                  {sizeOf(op.getRows()), int64_t{op.getWidth()}},
                                  op.getKept()});
    return success(define(op, BufferRef{bufferCount++}));
  }

  LogicalResult add(host::MatmulOp op) { return addProduct<Matmul>(op, op.getTransposed()); }
  LogicalResult add(host::OuterOp op) { return addProduct<Outer>(op); }

  template <typename Product, typename... Flags>
  LogicalResult addProduct(Operation *op, Flags... flags) {
    SmallVector<BufferRef> buffers;
    for (Value operand : op->getOperands()) {
      const auto *buffer = std::get_if<BufferRef>(&values.at(operand));
      if (!buffer)
        return op->emitOpError("can't multiply a plan's array");
      buffers.push_back(*buffer);
    }
    executable.steps.emplace_back(Product{buffers[0], buffers[1], buffers[2], flags...});
    return success();
  }

  LogicalResult add(host::LaunchOp op) {
    auto kernel = symbols.lookupNearestSymbolFrom<kernel::FuncOp>(op, op.getKernelAttr());
    Launch launch{op.getKernel().str(),
                  static_cast<int>(kernel.getThreads()),
                  static_cast<int>(kernel.getSharedBytes().value_or(0)),
                  sizeOf(op.getItems()),
                  static_cast<int>(op.getPerBlock()),
                  static_cast<int>(op.getSlabs()),
                  {}};
    Block *body = kernel.getBody();
    launch.startsEarly = !body->empty() && isa<kernel::AwaitPredecessorOp>(body->front());
    for (Value argument : op.getArguments())
      launch.arguments.push_back(values.at(argument));
    executable.steps.emplace_back(std::move(launch));
    return success();
  }

  bool define(Value value, Launch::Argument meaning) {
    return values.try_emplace(value, std::move(meaning)).second;
  }
  Size sizeOf(Value value) const { return std::get<Size>(values.at(value)); }

  Executable &executable;
  SymbolTableCollection symbols;
  DenseMap<Value, int> plans;
  DenseMap<Value, Launch::Argument> values;
  int bufferCount = 0;
};

std::string printModelAlone(ModuleOp module, func::FuncOp model) {
  OwningOpRef<ModuleOp> alone = module.cloneWithoutRegions();
  alone->getBodyRegion().emplaceBlock().push_back(model.clone());
  std::string text;
  llvm::raw_string_ostream(text) << *alone;
  return text;
}

} // namespace

FailureOr<Executable> buildExecutable(ModuleOp module) {
  FailureOr<func::FuncOp> model = findModel(module);
  if (failed(model))
    return failure();
  FailureOr<Signature> signature = getSignature(*model);
  if (failed(signature))
    return failure();
  auto programs = module.getOps<host::ProgramOp>();
  if (!llvm::hasSingleElement(programs))
    return emitError(module.getLoc(), "expected one gnn_host.program");

  Executable executable;
  executable.name = model->getName();
  executable.arch = getArch(module);
  executable.signature = *signature;
  executable.model = printModelAlone(module, *model);
  llvm::raw_string_ostream cuda(executable.cuda);
  if (failed(printCuda(module, cuda)) || failed(ProgramWriter(executable).write(*programs.begin())))
    return failure();
  return executable;
}

} // namespace gnn
