#include "gnn-c/Compiler.h"

#include "gnn/Compiler.h"
#include "lib/Interpreter/Interpreter.h"
#include "runtime/CAPI/Convert.h"
#include "runtime/CAPI/Handles.h"
#include "runtime/Cuda/Gpu.h"
#include "runtime/Execution/Arch.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

#include <algorithm>

namespace gnn::runtime::capi {
namespace {

/// A parsed module in a context of its own, which turns diagnostics into Errors.
class Source {
public:
  explicit Source(llvm::StringRef text) {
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

  template <typename T>
  T unwrap(mlir::FailureOr<T> result) {
    if (mlir::failed(result))
      rejectWithDiagnostics();
    return std::move(*result);
  }

private:
  [[noreturn]] void rejectWithDiagnostics() {
    std::string reported = std::exchange(diagnostics, {});
    reject(llvm::StringRef(reported).rtrim().str());
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sources;
  std::string diagnostics;
  llvm::raw_string_ostream diagnosticStream{diagnostics};
  mlir::SourceMgrDiagnosticHandler handler{sources, &context, diagnosticStream};
  mlir::OwningOpRef<mlir::ModuleOp> parsed;
};

class InterpretedModel {
public:
  InterpretedModel(const Executable &executable, const Graph &graph)
      : source(executable.model), model(source.unwrap(findModel(source.module()))),
        edges(graph.edgeList({})) {}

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
  EdgeList edges;
};

std::string chooseArch(const char *requested, const Place &place) {
  if (requested)
    return Arch::parse(requested).name();
  return place.isGpu() ? describeGpu(place.device).arch : Arch().name();
}

} // namespace

HostRun bindOnHost(const Executable &executable, const Graph &graph) {
  return std::bind_front(&InterpretedModel::run,
                         std::make_shared<InterpretedModel>(executable, graph));
}

} // namespace gnn::runtime::capi

GnncError *gnncCompile(const GnncPlace *place, const char *mlir, size_t size,
                       const GnncGraph *graph, const char *arch, GnncExecutable **executable) {
  using namespace gnn::runtime;
  using namespace gnn::runtime::capi;
  return guarded([&] {
    GnncExecutable *&result = required(executable, "executable");
    const Graph &edges = *required(graph, "graph").graph;
    Place where = toPlace(place, edges);
    Source source({&required(mlir, "mlir"), size});
    result = new GnncExecutable{source.unwrap(
        gnn::compile(source.module(), edges.profile(where), chooseArch(arch, where)))};
  });
}
