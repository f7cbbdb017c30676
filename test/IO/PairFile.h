#ifndef GNN_TEST_IO_PAIRFILE_H
#define GNN_TEST_IO_PAIRFILE_H

#include "lib/IO/Graphs/GraphFile.h"
#include "test/IO/FileFixture.h"

namespace gnn::io {

class PairFile : public FileFixture {
protected:
  GraphFile read(std::string_view text, const GraphReadOptions &options = {}) const {
    return readGraphFile(save("g", text), options);
  }
  /// "SOURCESxDESTINATIONS a>b:WEIGHT ...", or the error.
  std::string shown(std::string_view text, const GraphReadOptions &options = {}) const {
    std::string result;
    std::string error = errorOf([&] {
      GraphFile graph = read(text, options);
      result = runtime::concat(graph.edges.sourceCount, "x", graph.edges.destinationCount);
      for (size_t edge = 0; edge < graph.edges.sources.size(); ++edge)
        result +=
            runtime::concat(" ", graph.edges.sources[edge], ">", graph.edges.destinations[edge],
                            graph.weights.empty() ? "" : runtime::concat(":", graph.weights[edge]));
    });
    return result.empty() ? error : result;
  }
};

} // namespace gnn::io

#endif
