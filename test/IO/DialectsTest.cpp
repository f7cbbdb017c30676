// Random graphs, each written in a random dialect of a text format, must read back.

#include "lib/IO/Graphs/GraphFormats.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iomanip>
#include <random>
#include <set>

namespace gnn::io {

using namespace runtime;

namespace {

using Row = std::vector<std::string>;

/// A seed's graph, and its choices of how to spell it.
class Dialect {
public:
  explicit Dialect(int seed) : random(seed) {
    int32_t nodes = 2 + below(2000);
    graph.edges = {nodes, nodes, {0}, {nodes - 1}};
    for (int more = below(50); more > 0; --more) {
      graph.edges.sources.push_back(below(nodes));
      graph.edges.destinations.push_back(below(nodes));
    }
    // An odd number of sixteenths has four decimals, which no thousands mark leaves.
    for (size_t left = below(2) * graph.edges.sources.size(); left > 0; --left)
      graph.weights.push_back((2 * below(2000) - 999) / 16.0);
    text = oneOf({"", "\xEF\xBB\xBF"});
    newline = oneOf({"\n", "\r\n", "\r"});
  }

  int32_t below(int32_t limit) { return static_cast<int32_t>(random() % limit); }
  std::string oneOf(const Row &choices) { return choices[random() % choices.size()]; }

  void addLine(const std::string &line) { text += line + newline + oneOf({"", "", "", newline}); }

  void addRow(const Row &fields) {
    std::string line;
    for (size_t i = 0; i < fields.size(); ++i)
      line += concat(i > 0 ? separator : "", quote, fields[i], quote);
    addLine(line);
  }

  std::string weight(size_t edge) {
    return below(2) ? concat(std::setprecision(9), graph.weights[edge])
                    : concat(std::scientific, std::setprecision(9), graph.weights[edge]);
  }

  void expectToReadBack() const {
    SCOPED_TRACE(testing::PrintToString(text));
    GraphFile read = parseGraphFile(text, "g");
    EXPECT_EQ(read.edges.sourceCount, graph.edges.sourceCount);
    EXPECT_EQ(read.edges.destinationCount, graph.edges.destinationCount);
    EXPECT_EQ(read.edges.sources, graph.edges.sources);
    EXPECT_EQ(read.edges.destinations, graph.edges.destinations);
    EXPECT_EQ(read.weights, graph.weights);
  }

  GraphFile graph;
  std::string text;
  std::string separator = " ";
  std::string quote;

private:
  std::mt19937 random;
  std::string newline;
};

constexpr int kSeeds = 300;

TEST(Dialects, OfEdgeListsReadBack) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Dialect file(seed);
    const auto &[edges, weights, labels, typeLabels, assumptions] = file.graph;
    file.separator = file.oneOf({" ", "  ", "\t", ",", ", ", ";", "|"});
    file.quote = file.oneOf({"", "", "\""});
    int base = file.below(2);
    std::string idSuffix = file.oneOf({"", "", ".0"});
    bool hasCommas = file.separator == ";" && file.below(2);
    bool hasHeader = file.below(2);
    bool isReversed = hasHeader && file.below(2);
    bool hasTimes = (hasHeader || !weights.empty()) && file.below(2);
    auto addRow = [&](Row ends, const std::string &weight, const std::string &time) {
      if (!weights.empty())
        ends.push_back(weight);
      if (hasTimes)
        ends.push_back(time);
      if (isReversed)
        std::ranges::reverse(ends);
      file.addRow(ends);
    };

    file.addLine(file.oneOf({"", "# Nodes: 1 Edges: 2", "% asym positive", "Links, by year"}));
    if (hasHeader)
      addRow({file.oneOf({"Source", "src_id", "from"}), file.oneOf({"TARGET", "dst", "node_2"})},
             file.oneOf({"Weight", "rating"}), "timestamp");
    for (size_t edge = 0; edge < edges.sources.size(); ++edge) {
      std::string weight = weights.empty() ? "" : file.weight(edge);
      std::ranges::replace(weight, '.', hasCommas ? ',' : '.');
      addRow({concat(edges.sources[edge] + base, idSuffix),
              concat(edges.destinations[edge] + base, idSuffix)},
             weight, "1700000000");
      if (file.below(20) == 0)
        file.addLine("# 1 2");
    }
    file.expectToReadBack();
  }
}

TEST(Dialects, LabelsLeadBackToTheIds) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Dialect file(seed);
    const EdgeList &edges = file.graph.edges;
    file.separator = file.oneOf({" ", "\t", ",", ";"});
    std::set<int32_t> ids;
    for (size_t edge = 0; edge < edges.sources.size(); ++edge) {
      file.addRow({concat("n", edges.sources[edge] % 40), concat("n", edges.destinations[edge])});
      ids.insert({edges.sources[edge] % 40, edges.destinations[edge]});
    }
    GraphFile read = parseGraphFile(file.text, "g", {.relabel = true, .headerLines = 0});
    ASSERT_EQ(read.labels.size(), ids.size()) << file.text;
    for (size_t edge = 0; edge < edges.sources.size(); ++edge) {
      EXPECT_EQ(read.labels[read.edges.sources.at(edge)], concat("n", edges.sources[edge] % 40));
      EXPECT_EQ(read.labels[read.edges.destinations.at(edge)],
                concat("n", edges.destinations[edge]));
    }
  }
}

TEST(Dialects, OfMatrixMarketReadBack) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Dialect file(seed);
    auto &[edges, weights, labels, typeLabels, assumptions] = file.graph;
    edges.sourceCount += file.below(3);
    file.separator = file.oneOf({" ", "   ", "\t"});
    file.addRow({file.oneOf({"%%MatrixMarket", "%MatrixMarket", "%%matrixmarket"}), "matrix",
                 "coordinate", weights.empty() ? "pattern" : "Real", "general"});
    file.addLine(file.oneOf({"", "%", "% 1 2 3 4"}));
    file.addRow({concat(file.oneOf({"", " ", "% "}), edges.destinationCount),
                 concat(edges.sourceCount), concat(edges.sources.size())});
    for (size_t edge = 0; edge < edges.sources.size(); ++edge) {
      Row row = {concat(edges.destinations[edge] + 1), concat(edges.sources[edge] + 1)};
      if (!weights.empty())
        row.push_back(file.weight(edge));
      file.addRow(row);
    }
    file.expectToReadBack();
  }
}

} // namespace
} // namespace gnn::io
