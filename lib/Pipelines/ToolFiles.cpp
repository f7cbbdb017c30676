#include "lib/Pipelines/ToolFiles.h"

#include "lib/IO/Destination.h"
#include "lib/IO/File.h"
#include "lib/Pipelines/TextLimits.h"

#include "mlir/Support/FileUtilities.h"
#include "llvm/Support/WithColor.h"

namespace gnn {

void rejectOverwriting(const std::string &outputPath, const std::string &path,
                       std::string_view role) {
  if (outputPath != "-" && io::wouldOverwrite(outputPath, path))
    runtime::reject(outputPath, ": -o would overwrite ", role);
}

mlir::LogicalResult processFile(const std::string &inputPath, const std::string &outputPath,
                                TextHandler process) {
  try {
    std::string cause;
    std::unique_ptr<llvm::MemoryBuffer> input = mlir::openInputFile(inputPath, &cause);
    if (!input)
      runtime::reject(cause);
    rejectOverwriting(outputPath, inputPath == "-" ? "/dev/stdin" : inputPath, "the input");
    checkTextLimits(input->getBuffer(), input->getBufferIdentifier());
    if (outputPath == "-")
      return process(std::move(input), llvm::outs());
    std::string output;
    llvm::raw_string_ostream stream(output);
    if (mlir::failed(process(std::move(input), stream)))
      return mlir::failure();
    io::writeFile(outputPath, output);
    return mlir::success();
  } catch (const runtime::Error &error) {
    llvm::WithColor::error() << error.what() << "\n";
    return mlir::failure();
  }
}

} // namespace gnn
