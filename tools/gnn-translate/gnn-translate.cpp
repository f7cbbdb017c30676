// mlirTranslateMain has no way to check its input first, and writes its output in place.
#include "lib/Pipelines/Diagnostics.h"
#include "lib/Pipelines/Pipelines.h"
#include "lib/Pipelines/ToolFiles.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Support/Timing.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/SourceMgr.h"

namespace cl = llvm::cl;
using namespace mlir;

namespace {

using Verifier = SourceMgrDiagnosticVerifierHandler;

struct Translator {
  LogicalResult translate(StringRef text, StringRef name, raw_ostream &out) const {
    auto sources = std::make_shared<llvm::SourceMgr>();
    sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name), SMLoc());
    MLIRContext context;
    context.allowUnregisteredDialects(allowsUnregistered);
    if (verifies.getNumOccurrences()) {
      context.printOpOnDiagnostic(false);
      Verifier verifier(*sources, &context, verifies);
      (void)(*translation)(sources, out, &context);
      return verifier.verify();
    }
    SourceMgrDiagnosticHandler printer(*sources, &context);
    ScopedDiagnosticHandler unlocated(&context, gnn::unlocatedPrinter(llvm::errs()));
    ScopedDiagnosticHandler filter(&context, [&](Diagnostic &diagnostic) {
      return success(showsOnlyErrors && diagnostic.getSeverity() != DiagnosticSeverity::Error);
    });
    return (*translation)(sources, out, &context);
  }

  LogicalResult run() const {
    DefaultTimingManager timing;
    applyDefaultTimingManagerCLOptions(timing);
    TimingScope whole = timing.getRootScope();
    StringRef marker = inputMarker;
    if (marker.empty() && inputMarker.getNumOccurrences())
      marker = kDefaultSplitMarker;
    auto translatePiece = [&](std::unique_ptr<llvm::MemoryBuffer> piece, raw_ostream &out) {
      return translate(piece->getBuffer(), piece->getBufferIdentifier(), out);
    };
    return gnn::processFile(input, output, [&](auto text, raw_ostream &out) {
      return splitAndProcessBuffer(std::move(text), translatePiece, out, marker, outputMarker);
    });
  }

  cl::opt<const Translation *, false, TranslationParser> translation{cl::Required,
                                                                     cl::desc("What to write")};
  cl::opt<std::string> input{cl::Positional, cl::desc("<input file>"), cl::init("-")};
  cl::opt<std::string> output{"o", cl::desc("The output file"), cl::init("-")};
  cl::opt<bool> allowsUnregistered{"allow-unregistered-dialect",
                                   cl::desc("Accept ops of unknown dialects")};
  cl::opt<bool> showsOnlyErrors{"error-diagnostics-only", cl::desc("Hide warnings and remarks")};
  cl::opt<std::string> inputMarker{"split-input-file", cl::ValueOptional,
                                   cl::desc("Translate each piece between such markers alone")};
  cl::opt<std::string> outputMarker{"output-split-marker",
                                    cl::desc("A line to put between the pieces' outputs")};
  cl::opt<Verifier::Level> verifies{
      "verify-diagnostics", cl::ValueOptional,
      cl::desc("Compare the diagnostics with the input's expected-* comments"),
      cl::values(clEnumValN(Verifier::Level::All, "", "They must agree"),
                 clEnumValN(Verifier::Level::All, "all", "They must agree"),
                 clEnumValN(Verifier::Level::OnlyExpected, "only-expected", "There may be more"))};
};

} // namespace

int main(int argc, char **argv) {
  gnn::registerTranslations();
  Translator translator;
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerTranslationCLOptions();
  registerDefaultTimingManagerCLOptions();
  cl::ParseCommandLineOptions(argc, argv, "gnnc's translator");
  return failed(translator.run());
}
