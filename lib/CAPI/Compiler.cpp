#include "gnn-c/Compiler.h"

#include "dialects/GNN/GNNOps.h"
#include "gnn/Compiler.h"
#include "lib/Analysis/Model.h"
#include "lib/CAPI/Primitives.h"
#include "lib/Interpreter/Interpreter.h"
#include "lib/Pipelines/Diagnostics.h"
#include "lib/Pipelines/TextLimits.h"
#include "lib/Tuning/Compile.h"
#include "runtime/CAPI/Convert.h"
#include "runtime/CAPI/Handles.h"
#include "runtime/Cuda/Gpu.h"
#include "runtime/Cuda/KernelCache.h"
#include "runtime/Execution/Arch.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace gnn::runtime::capi {
namespace {

/// A parsed module in a context of its own, which turns diagnostics into Errors.
class Source {
public:
  explicit Source(llvm::StringRef text) {
    checkTextLimits(text, "model");
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
    sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, "model"), {});
    parsed = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
    if (!parsed)
      rejectWithDiagnostics();
  }

  mlir::ModuleOp module() { return *parsed; }
  const std::string &remarks() const { return remarked; }

  void check(mlir::LogicalResult result) {
    if (mlir::failed(result))
      rejectWithDiagnostics();
  }

  template <typename T>
  T unwrap(mlir::FailureOr<T> result) {
    check(result);
    return std::move(*result);
  }

private:
  [[noreturn]] void rejectWithDiagnostics() {
    std::string reported = std::exchange(diagnostics, {});
    reject(llvm::StringRef(reported).rtrim().str());
  }

  /// Leaves errors to the other handler.
  mlir::LogicalResult keepRemark(mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      return mlir::failure();
    auto at = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
    bool isWarning = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Warning;
    remarked += concat(at ? at.getLine() : 0, ":", at ? at.getColumn() : 0, ": ",
                       isWarning ? "warning: " : "", diagnostic.str(), "\n");
    return mlir::success();
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sources;
  std::string diagnostics;
  llvm::raw_string_ostream diagnosticStream{diagnostics};
  mlir::SourceMgrDiagnosticHandler handler{sources, &context, diagnosticStream};
  mlir::ScopedDiagnosticHandler unlocated{&context, unlocatedPrinter(diagnosticStream)};
  std::string remarked;
  mlir::ScopedDiagnosticHandler remarkHandler{
      &context, [this](mlir::Diagnostic &diagnostic) { return keepRemark(diagnostic); }};
  mlir::OwningOpRef<mlir::ModuleOp> parsed;
};

class InterpretedModel {
public:
  InterpretedModel(const Executable &executable, const Graphs &graphs)
      : source(executable.model), model(source.unwrap(findModel(source.module()))) {
    for (const Graph *graph : graphs.given)
      edges.push_back(graph->edgeList({}));
    // A GPU would make these now, and so find a graph that has no types.
    for (const PlanFormat &format : executable.plans)
      if (!format.graph.steps.empty() && !graphs.given[format.graph.given]->types())
        rejectUntyped();
  }

  void run(std::span<const TensorView> inputs, std::span<const TensorView> outputs) {
    std::scoped_lock lock(mutex);
    std::vector<HostTensor> results = source.unwrap(interpret(model, edges, inputs));
    auto matches = [](const HostTensor &result, const TensorView &output) {
      return result.type == output.type && result.shape == output.shape;
    };
    if (!std::ranges::equal(results, outputs, matches))
      reject("invalid executable: its model's results disagree with its signature");
    for (size_t i = 0; i < results.size(); ++i)
      std::ranges::copy(results[i].bytes, static_cast<std::byte *>(outputs[i].data));
  }

private:
  /// The context has threading off.
  std::mutex mutex;
  Source source;
  mlir::func::FuncOp model;
  std::vector<EdgeList> edges;
};

std::string chooseArch(const char *requested, const Place &place) {
  if (requested)
    return Arch::parse(requested).name();
  return place.isGpu() ? describeGpu(place.device).arch : Arch().name();
}

/// Fields that the caller doesn't know are zero. Those that this library doesn't know must be.
GnncCompileOptions readOptions(const GnncCompileOptions *given) {
  constexpr size_t kFirstSize = offsetof(GnncCompileOptions, autotune) + sizeof(int64_t);
  constexpr size_t kLargestSize = 4096;
  GnncCompileOptions options{};
  if (!given)
    return options;
  if (given->size < kFirstSize || given->size > kLargestSize)
    reject("the options' size is ", given->size, "; set it to sizeof(GnncCompileOptions)");
  std::string_view bytes(reinterpret_cast<const char *>(given), given->size);
  if (bytes.find_first_not_of('\0', sizeof(options)) != std::string_view::npos)
    reject("an option is set that version ", GNNC_API_VERSION, " of gnnc's C API doesn't have");
  std::memcpy(&options, given, std::min(sizeof(options), given->size));
  return options;
}

void addGradients(Source &source, GradientStage stage, const size_t *positions, size_t count) {
  mlir::func::FuncOp model = source.unwrap(findModel(source.module()));
  size_t inputCount = model.getNumArguments() - getGraphArguments(model).size();
  std::vector<unsigned> wrt;
  for (size_t index : std::span(&required(positions, "wrt"), count)) {
    if (index >= inputCount)
      reject("'wrt' has the position ", index, ", but the model has ", inputCount, " inputs");
    if (!wrt.empty() && index <= wrt.back())
      reject("'wrt' must ascend, but ", index, " follows ", wrt.back());
    wrt.push_back(index);
  }
  source.check(differentiate(source.module(), stage, wrt));
}

void addGradients(Source &source, const GnncCompileOptions &options) {
  constexpr std::array kStages = {GradientStage::Both, GradientStage::Forward,
                                  GradientStage::Backward};
  if (options.gradients < GNNC_GRADIENTS_NONE || options.gradients > GNNC_GRADIENTS_BACKWARD)
    reject("'gradients' is ", options.gradients, ", which is not a GnncGradients");
  if ((options.gradients == GNNC_GRADIENTS_NONE) != (options.wrtCount == 0))
    reject("'gradients' and 'wrt' must be set together");
  if (options.wrtCount != 0)
    addGradients(source, kStages[options.gradients - 1], options.wrt, options.wrtCount);
}

void dropResults(Source &source, std::span<const size_t> positions) {
  mlir::func::FuncOp model = source.unwrap(findModel(source.module()));
  llvm::BitVector dropped(model.getNumResults());
  for (size_t index : positions) {
    if (index >= dropped.size())
      reject("'ignored' has the position ", index, ", but the model has ", dropped.size(),
             " results");
    dropped.set(index);
  }
  if (dropped.all())
    reject("'ignored' has every result");
  model.front().getTerminator()->eraseOperands(dropped);
  source.check(model.eraseResults(dropped));
}

/// Returns their positions among the tensor arguments.
std::vector<size_t> dropUnusedInputs(Source &source) {
  mlir::func::FuncOp model = source.unwrap(findModel(source.module()));
  Signature signature = source.unwrap(getSignature(model));
  llvm::BitVector unused(model.getNumArguments());
  std::vector<size_t> positions;
  auto tensors = llvm::make_filter_range(model.getArguments(), [](mlir::Value argument) {
    return mlir::isa<mlir::TensorType>(argument.getType());
  });
  for (auto [position, tensor] : llvm::enumerate(tensors)) {
    // An unnamed input is named after its place, which may now change.
    model.setArgAttr(tensor.getArgNumber(), GNNDialect::kNameAttr,
                     mlir::StringAttr::get(model.getContext(), signature.inputs[position].name));
    if (tensor.use_empty()) {
      unused.set(tensor.getArgNumber());
      positions.push_back(position);
    }
  }
  source.check(model.eraseArguments(unused));
  return positions;
}

} // namespace

HostRun bindOnHost(const Executable &executable, const Graphs &graphs) {
  return std::bind_front(&InterpretedModel::run,
                         std::make_shared<InterpretedModel>(executable, graphs));
}

} // namespace gnn::runtime::capi

GnncError *gnncCompile(const GnncPlace *place, const char *mlir, size_t size,
                       const GnncGraph *graph, const char *arch, GnncExecutable **executable) {
  GnncCompileOptions options{};
  options.size = sizeof(options);
  options.arch = arch;
  return gnncCompileWithOptions(place, mlir, size, graph, &options, executable);
}

GnncError *gnncCompileWithOptions(const GnncPlace *place, const char *mlir, size_t size,
                                  const GnncGraph *graph, const GnncCompileOptions *options,
                                  GnncExecutable **executable) {
  return gnncCompileForGraphs(place, mlir, size, &graph, 1, options, executable);
}

GnncError *gnncCompileForGraphs(const GnncPlace *place, const char *mlir, size_t size,
                                const GnncGraph *const *graphs, size_t graphCount,
                                const GnncCompileOptions *options, GnncExecutable **executable) {
  using namespace gnn::runtime;
  using namespace gnn::runtime::capi;
  return guarded([&] {
    GnncExecutable *&result = required(executable, "executable");
    Graphs given = toGraphs(graphs, graphCount);
    Place where = toPlace(place, *given.given.front());
    GnncCompileOptions chosen = readOptions(options);
    Source source({&required(mlir, "mlir"), size});
    source.check(gnn::setTechniques(source.module(), chosen.techniques));
    source.check(gnn::tuning::attachProfiles(source.module(), given, where));
    addGradients(source, chosen);
    auto dropped = chosen.dropUnusedInputs ? dropUnusedInputs(source) : std::vector<size_t>();
    if (chosen.ignoredCount != 0)
      dropResults(source, {&required(chosen.ignored, "ignored"), chosen.ignoredCount});
    Executable compiled =
        source.unwrap(gnn::tuning::compile(source.module(), given, where,
                                           {.arch = chooseArch(chosen.arch, where),
                                            .autotune = chosen.autotune && where.isGpu(),
                                            .explain = true}));
    if (std::optional<std::string> why = whyCacheIsIgnored())
      mlir::emitWarning(source.module().getLoc(), *why);
    result = new GnncExecutable{std::move(compiled), source.remarks(), std::move(dropped)};
  });
}

GnncError *gnncListPrimitives(const char *mlir, size_t size,
                              void (*receive)(void *user, const char *json, size_t size),
                              void *user) {
  using namespace gnn::runtime::capi;
  return guarded([&] {
    required(receive, "receive");
    Source source({&required(mlir, "mlir"), size});
    std::string json = source.unwrap(gnn::listPrimitives(source.module()));
    receive(user, json.c_str(), json.size());
  });
}

GnncError *gnncDifferentiate(const char *mlir, size_t size, const size_t *wrt, size_t wrtCount,
                             const size_t *ignored, size_t ignoredCount,
                             void (*receive)(void *user, const char *mlir, size_t size),
                             void *user) {
  using namespace gnn::runtime::capi;
  return guarded([&] {
    required(receive, "receive");
    Source source({&required(mlir, "mlir"), size});
    if (ignoredCount != 0)
      dropResults(source, {&required(ignored, "ignored"), ignoredCount});
    addGradients(source, gnn::GradientStage::Gradients, wrt, wrtCount);
    std::string text;
    llvm::raw_string_ostream stream(text);
    source.module().print(stream);
    receive(user, text.c_str(), text.size());
  });
}

const char *gnncExecutableRemarks(const GnncExecutable *executable) {
  return executable->remarks.c_str();
}

int gnncExecutableDropsInput(const GnncExecutable *executable, size_t index) {
  return llvm::is_contained(executable->droppedInputs, index);
}
