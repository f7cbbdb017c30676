#include "lib/Pipelines/Diagnostics.h"

#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace gnn {

static raw_ostream &printSeverity(raw_ostream &out, DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Error:
    return llvm::WithColor::error(out);
  case DiagnosticSeverity::Warning:
    return llvm::WithColor::warning(out);
  case DiagnosticSeverity::Remark:
    return llvm::WithColor::remark(out);
  case DiagnosticSeverity::Note:
    return llvm::WithColor::note(out);
  }
  llvm_unreachable("unknown severity");
}

DiagnosticEngine::HandlerTy unlocatedPrinter(raw_ostream &out) {
  return [&out](Diagnostic &diagnostic) {
    if (diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
      return failure();
    printSeverity(out, diagnostic.getSeverity()) << diagnostic << "\n";
    for (const Diagnostic &note : diagnostic.getNotes()) {
      if (auto at = note.getLocation()->findInstanceOf<FileLineColLoc>())
        out << at.getFilename().getValue() << ":" << at.getLine() << ":" << at.getColumn() << ": ";
      printSeverity(out, note.getSeverity()) << note << "\n";
    }
    return success();
  };
}

} // namespace gnn
