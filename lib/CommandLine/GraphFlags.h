#ifndef GNN_LIB_COMMANDLINE_GRAPHFLAGS_H
#define GNN_LIB_COMMANDLINE_GRAPHFLAGS_H

#include "lib/IO/Graphs/GraphFile.h"

#include "llvm/Support/CommandLine.h"

namespace gnn::cli {

/// The flags that say how to read a graph file. Make it static, before parsing the command line.
class GraphFlags {
public:
  explicit GraphFlags(llvm::cl::OptionCategory &category,
                      llvm::cl::SubCommand &command = llvm::cl::SubCommand::getTopLevel());

  /// `defaults`, with what the flags say instead.
  io::GraphReadOptions options(io::GraphReadOptions defaults = {}) const;

  /// Reads the file as the flags say, and writes --relabel's map. What was assumed goes to standard
  /// error, each line after `prefix`, and so does progress if that is a terminal.
  io::GraphFile read(const std::string &path, std::string_view prefix = "note: ",
                     const io::GraphReadOptions &defaults = {}) const;

  /// The file that `read` writes, or empty.
  const std::string &mapFile() const { return relabel; }

private:
  llvm::cl::opt<int64_t> indexBase;
  llvm::cl::opt<int64_t> nodeCount;
  llvm::cl::opt<io::Direction> direction;
  llvm::cl::opt<std::string> relabel;
  llvm::cl::opt<std::string> columns;
  llvm::cl::opt<int64_t> headerLines;
  llvm::cl::opt<int64_t> typeColumn;
  llvm::cl::opt<int64_t> typeCount;
};

} // namespace gnn::cli

#endif
