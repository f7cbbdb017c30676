#include "lib/Driver/GraphFiles.h"

#include "lib/IO/File.h"
#include "runtime/Graph/Derived.h"

#include "llvm/ADT/StringExtras.h"

namespace gnn::driver {

using namespace runtime;

GraphFiles::GraphFiles(const Options &options, const Signature &signature) {
  if (options.graphs.size() != signature.graphs.size())
    reject(options.model, ": give --graph once for each of the model's graphs, in this order: ",
           llvm::join(signature.graphs, ", "));
  for (const std::string &path : options.graphs) {
    files.push_back(options.graphFlags->read(path, "note: ", options.graphReading));
    edges.push_back(std::move(files.back().edges));
  }
  auto sizeOf = [&](const GraphPath &path) {
    if (path.steps.empty())
      return edges[path.given].size();
    Place host;
    std::shared_ptr<Graph> typed = Graph::fromEdgeList(host, edges[path.given], Effort::Quick);
    return Graphs(*typed).at(host, {0, path.steps}).size();
  };
  sizes =
      io::withOrigin(llvm::join(options.graphs, ", "), [&] { return signature.measure(sizeOf); });
}

} // namespace gnn::driver
