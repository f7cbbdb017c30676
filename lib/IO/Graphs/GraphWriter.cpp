#include "lib/IO/Graphs/GraphWriter.h"

#include "lib/IO/File.h"
#include "lib/IO/Tensors/Npy.h"
#include "lib/IO/ZipWriter.h"

#include <array>
#include <charconv>
#include <cmath>

namespace gnn::io {

using namespace runtime;

namespace {

/// A double gets the fewest digits that read back as the same value.
template <typename Number>
void append(std::string &text, Number number) {
  std::array<char, 32> digits;
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

/// After the header, a line for each edge. Ids count from 1.
std::string listEdges(std::string header, const std::vector<int32_t> &firsts,
                      const std::vector<int32_t> &seconds, const std::vector<double> &weights) {
  std::string text = std::move(header);
  for (size_t edge = 0; edge < firsts.size(); ++edge) {
    append(text, firsts[edge] + 1);
    append(text += ' ', seconds[edge] + 1);
    if (!weights.empty())
      append(text += ' ', weights[edge]);
    text += '\n';
  }
  return text;
}

std::string serializeMatrixMarket(const EdgeList &edges, const std::vector<double> &weights) {
  return listEdges(concat("%%MatrixMarket matrix coordinate ", weights.empty() ? "pattern" : "real",
                          " general\n", edges.destinationCount, " ", edges.sourceCount, " ",
                          edges.sources.size(), "\n"),
                   edges.destinations, edges.sources, weights);
}

/// KONECT's header settles all that a bare list leaves open: direction, base and sizes.
std::string serializeEdgeList(const EdgeList &edges, const std::vector<double> &weights) {
  for (size_t edge = 0; edge < weights.size(); ++edge)
    if (!std::isfinite(weights[edge]))
      reject("edge ", edge, " weighs ", weights[edge],
             ", but an edge list's weights are finite; write .mtx or .npz");
  return listEdges(concat(edges.sourceCount == edges.destinationCount ? "% asym " : "% bip ",
                          weights.empty() ? "unweighted" : "weighted", "\n% ", edges.sources.size(),
                          " ", edges.sourceCount, " ", edges.destinationCount, "\n"),
                   edges.sources, edges.destinations, weights);
}

template <typename T>
std::string serializeVector(const std::vector<T> &values, ElementType type) {
  return serializeNpy({const_cast<T *>(values.data()), type, {std::ssize(values)}});
}

/// COO, as only that keeps the edges' order.
std::string serializeSparseNpz(const EdgeList &edges, const std::vector<double> &weights) {
  std::string format = serializeVector<char>({'c', 'o', 'o'}, ElementType::U8);
  // The same three bytes, as one string.
  format.replace(format.find("<u1"), 3, "|S3");
  format.replace(format.find("(3, )"), 5, "()   ");
  std::vector<int64_t> shape = {edges.destinationCount, edges.sourceCount};
  std::map<std::string, std::string> members;
  members["format.npy"] = format;
  members["shape.npy"] = serializeVector(shape, ElementType::I64);
  members["row.npy"] = serializeVector(edges.destinations, ElementType::I32);
  members["col.npy"] = serializeVector(edges.sources, ElementType::I32);
  members["data.npy"] =
      weights.empty() ? serializeVector(std::vector(edges.sources.size(), 1.0F), ElementType::F32)
                      : serializeVector(weights, ElementType::F64);
  if (edges.typeCount.value_or(0) > 0) {
    members["edge_type.npy"] = serializeVector(edges.types, ElementType::I32);
    members["num_types.npy"] = serializeVector<int64_t>({*edges.typeCount}, ElementType::I64);
  }
  return serializeZip(members);
}

} // namespace

GraphFormat graphFormatOf(const std::filesystem::path &path) {
  std::filesystem::path extension = path.extension();
  if (extension == ".mtx")
    return GraphFormat::MatrixMarket;
  if (extension == ".npz")
    return GraphFormat::SparseNpz;
  if (extension != ".edges" && extension != ".txt")
    reject(path.string(), ": a graph is written as .mtx, .npz, or an edge list in .edges or .txt");
  return GraphFormat::EdgeList;
}

std::string serializeGraph(const GraphFile &graph, GraphFormat format) {
  auto *serialize = format == GraphFormat::MatrixMarket ? serializeMatrixMarket
                    : format == GraphFormat::SparseNpz  ? serializeSparseNpz
                                                        : serializeEdgeList;
  return serialize(graph.edges, graph.weights);
}

void writeGraphFile(const std::filesystem::path &path, const GraphFile &graph, GraphFormat format) {
  writeFile(path, withOrigin(path.string(), [&] { return serializeGraph(graph, format); }));
}

} // namespace gnn::io
