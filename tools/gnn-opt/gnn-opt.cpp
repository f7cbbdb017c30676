#include "gnn/Compiler.h"
#include "lib/Pipelines/Diagnostics.h"
#include "lib/Pipelines/ToolFiles.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"

#include <csignal>

namespace {

/// Lists the graph files that passes read, however their pipeline was spelled.
struct GraphRecorder : mlir::PassInstrumentation {
  explicit GraphRecorder(std::vector<std::string> &paths) : paths(paths) {}

  void runBeforePass(mlir::Pass *pass, mlir::Operation * /*op*/) override {
    // A pass shows its options only as text, with braces around a value that has a space.
    std::string text;
    llvm::raw_string_ostream stream(text);
    pass->printAsTextualPipeline(stream);
    llvm::StringRef path = text;
    if (!path.consume_front("gnn-attach-profile{") || !path.consume_back("}"))
      return;
    path = path.split("graph=").second;
    if (path.contains(' ') && path.consume_front("{"))
      path.consume_back("}");
    paths.push_back(path.str());
  }

  std::vector<std::string> &paths;
};

void printUnlocated(mlir::MLIRContext *context) {
  context->getDiagEngine().registerHandler(gnn::unlocatedPrinter(llvm::errs()));
}

} // namespace

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  gnn::registerDialects(registry);
  gnn::registerPasses();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "gnnc's optimizer\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  // These read no input.
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, output, registry));

  llvm::InitLLVM crashReports(argc, argv);
  // LLVM would report a write past the limit on file sizes as a crash.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  // MlirOptMain makes the context. Loading a dialect is the only hook before the input is verified.
  if (!config.shouldVerifyDiagnostics())
    registry.addExtension(
        +[](mlir::MLIRContext *context, mlir::func::FuncDialect *) { printUnlocated(context); });
  std::vector<std::string> graphs;
  config.setPassPipelineSetupFn([&graphs, given = config](mlir::PassManager &passes) {
    passes.addInstrumentation(std::make_unique<GraphRecorder>(graphs));
    if (!given.shouldVerifyDiagnostics())
      printUnlocated(passes.getContext());
    return given.setupPassPipeline(passes);
  });
  return mlir::asMainReturnCode(
      gnn::processFile(input, output, [&](auto text, llvm::raw_ostream &out) {
        mlir::LogicalResult result = mlir::MlirOptMain(out, std::move(text), registry, config);
        for (const std::string &graph : graphs)
          gnn::rejectOverwriting(output, graph, "the graph");
        return result;
      }));
}
