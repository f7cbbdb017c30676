#include "lib/Analysis/Fingerprint.h"

#include "dialects/GNN/GNNOps.h"
#include "runtime/Execution/Executable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace gnn {

std::string fingerprintOf(func::FuncOp model) {
  // Kernels lowered for the plans of another format version must be built again.
  std::string text = (Twine(runtime::Executable::kVersion) + getArch(model)).str();
  llvm::raw_string_ostream stream(text);
  // The flags are spelled out so that the command line's printing options don't matter.
  model->print(stream,
               OpPrintingFlags().printGenericOpForm().useLocalScope().enableDebugInfo(false));
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true, 16);
}

} // namespace gnn
