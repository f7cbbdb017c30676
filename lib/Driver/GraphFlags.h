#ifndef GNN_LIB_DRIVER_GRAPHFLAGS_H
#define GNN_LIB_DRIVER_GRAPHFLAGS_H

#include "runtime/IO/GraphFile.h"

#include "llvm/Support/CommandLine.h"

namespace gnn::driver {

/// The flags that say how to read a graph file. Make it static, before parsing the command line.
class GraphFlags {
public:
  explicit GraphFlags(llvm::cl::OptionCategory &category,
                      llvm::cl::SubCommand &command = llvm::cl::SubCommand::getTopLevel());

  /// `defaults`, with what the flags say instead.
  runtime::GraphReadOptions options(runtime::GraphReadOptions defaults = {}) const;

  /// Reads the file as the flags say, and writes --relabel's map. What was assumed goes to standard
  /// error, each line after `prefix`, and so does progress if that is a terminal.
  runtime::GraphFile read(const std::string &path, std::string_view prefix = "note: ",
                          const runtime::GraphReadOptions &defaults = {}) const;

  /// The file that `read` writes, or empty.
  const std::string &mapFile() const { return relabel; }

private:
  llvm::cl::opt<int64_t> indexBase;
  llvm::cl::opt<int64_t> nodeCount;
  llvm::cl::opt<runtime::Direction> direction;
  llvm::cl::opt<std::string> relabel;
  llvm::cl::opt<std::string> columns;
  llvm::cl::opt<int64_t> headerLines;
};

} // namespace gnn::driver

#endif
