#include "test/Fuzz/Targets.h"

#include "lib/IO/Decode.h"
#include "lib/IO/Graphs/GraphFormats.h"
#include "lib/IO/Graphs/GraphWriter.h"
#include "lib/IO/Tensors/Npy.h"
#include "lib/IO/Tensors/Safetensors.h"
#include "lib/IO/ZipWriter.h"
#include "runtime/Execution/Executable.h"
#include "runtime/Graph/PlanFormats.h"
#include "test/Fuzz/Properties.h"

#include <algorithm>
#include <cmath>

namespace gnn::fuzz {
namespace {

using namespace io;
using namespace runtime;

bool areBelow(const std::vector<int32_t> &ids, int64_t count) {
  return std::ranges::all_of(ids, [&](int32_t id) { return id >= 0 && id < count; });
}

bool haveSameEdges(const GraphFile &a, const GraphFile &b) {
  return a.edges.sourceCount == b.edges.sourceCount &&
         a.edges.destinationCount == b.edges.destinationCount &&
         a.edges.sources == b.edges.sources && a.edges.destinations == b.edges.destinations &&
         std::ranges::equal(a.weights, b.weights, [](double x, double y) {
           return x == y || (std::isnan(x) && std::isnan(y));
         });
}

std::optional<GraphFile> readGraph(std::string_view input, const char *name,
                                   const GraphReadOptions &options = {}) {
  auto graph = unlessRefused([&] { return parseGraphFile(std::string(input), name, options); });
  if (!graph)
    return graph;
  const EdgeList &edges = graph->edges;
  require(edges.sources.size() == edges.destinations.size(), "every edge has two ends");
  require(graph->weights.empty() || graph->weights.size() == edges.sources.size(),
          "there is a weight for each edge");
  require(areBelow(edges.sources, edges.sourceCount) &&
              areBelow(edges.destinations, edges.destinationCount),
          "every index is in range");
  require(std::ssize(graph->labels) == (options.relabel ? edges.sourceCount : 0),
          "there is a label for each node");
  require(std::max(edges.sourceCount, edges.destinationCount) <= 1 << 24,
          "a small file has no huge graph");
  return graph;
}

void checkRewritten(const GraphFile &graph, GraphFormat format) {
  require(haveSameEdges(graph, parseGraphFile(serializeGraph(graph, format), "written")),
          "a written graph reads back");
}

/// Also compares the readers' two paths, as a line after a blank one is never taken as plain.
std::optional<GraphFile> readText(std::string_view input, const char *name,
                                  const GraphReadOptions &options = {}) {
  std::optional<GraphFile> graph = readGraph(input, name, options);
  auto isBinary = [](unsigned char byte) { return byte < '\t' || byte >= 0xFE; };
  if (isNpy(input) || isGzip(input) || std::ranges::any_of(input, isBinary))
    return graph;
  std::string spaced = input.starts_with("\xEF\xBB\xBF") ? "" : "\xEF\xBB\xBF";
  for (char character : input)
    spaced += character == '\n' ? "\r\n\r\n" : std::string(1, character);
  std::optional<GraphFile> again = readGraph(spaced, name, options);
  require(graph ? again && haveSameEdges(*graph, *again) : !again,
          "a byte-order mark, CRLF and blank lines change nothing");
  return graph;
}

bool fuzzEdgeList(std::string_view input) {
  readGraph(input, "g", {.indexBase = 1, .nodeCount = 100, .direction = Direction::Both});
  readText(input, "g", {.columns = {3, 1}});
  readText(input, "g", {.relabel = true, .columns = {1, 2, 3}});
  bool relabelled = readText(input, "g", {.relabel = true}).has_value();
  std::optional<GraphFile> graph = readText(input, "g");
  if (graph && std::ranges::all_of(graph->weights, [](double x) { return std::isfinite(x); }))
    checkRewritten(*graph, GraphFormat::EdgeList);
  return graph || relabelled;
}

bool fuzzMatrixMarket(std::string_view input) {
  std::optional<GraphFile> graph = readText(input, "g.mtx");
  if (graph)
    checkRewritten(*graph, GraphFormat::MatrixMarket);
  return graph.has_value();
}

/// No mutation gets past a zip's checksums, so an input may instead list the members: each is
/// "\n@NAME\n" and then its bytes.
bool fuzzNpz(std::string_view input) {
  constexpr std::string_view kMark = "\n@";
  std::map<std::string, std::string> members;
  while (input.starts_with(kMark)) {
    input.remove_prefix(kMark.size());
    std::string_view member = input.substr(0, input.find(kMark));
    input.remove_prefix(member.size());
    std::string_view name = member.substr(0, member.find('\n'));
    members[std::string(name)] = member.substr(std::min(name.size() + 1, member.size()));
  }
  std::optional<GraphFile> graph =
      readGraph(members.empty() ? std::string(input) : serializeZip(members), "g.npz");
  if (graph && !graph->weights.empty())
    checkRewritten(*graph, GraphFormat::SparseNpz);
  return graph.has_value();
}

void checkSame(const HostTensor &tensor, const HostTensor &again) {
  require(tensor.bytes.size() == tensor.view().byteCount(), "a tensor fills its shape");
  require(tensor.type == again.type && tensor.shape == again.shape && tensor.bytes == again.bytes,
          "a written tensor reads back");
}

void readEdgeIndex(std::string_view input) {
  readGraph(input, "g", {.direction = Direction::Both});
  readGraph(input, "g", {.relabel = true});
}

bool fuzzNpy(std::string_view input) {
  std::optional<HostTensor> tensor = unlessRefused([&] { return parseNpy(input); });
  if (!tensor)
    return false;
  checkSame(*tensor, parseNpy(serializeNpy(tensor->view())));
  readEdgeIndex(input);
  return true;
}

bool fuzzSafetensors(std::string_view input) {
  auto tensors = unlessRefused([&] { return parseSafetensors(input); });
  if (!tensors)
    return false;
  std::map<std::string, TensorView> views;
  size_t bytes = 0;
  for (const auto &[name, tensor] : *tensors) {
    views[name] = tensor.view();
    bytes += tensor.bytes.size();
  }
  require(bytes <= input.size(), "tensors take no more memory than their file");
  for (const auto &[name, again] : parseSafetensors(serializeSafetensors(views)))
    checkSame(tensors->at(name), again);
  readEdgeIndex(input);
  return true;
}

bool fuzzExecutable(std::string_view input) {
  Executable::isSerialized(input);
  auto executable = unlessRefused([&] { return Executable::deserialize(input); });
  if (!executable)
    return false;
  std::string text = executable->serialize();
  require(Executable::deserialize(text).serialize() == text, "a saved executable reads back");
  for (const PlanFormat &format : executable->plans)
    unlessRefused([&] { return CheckedFormat(format); });
  // As a caller does to allocate the outputs.
  const Signature &signature = executable->signature;
  for (const Port &port : signature.outputs)
    unlessRefused([&] {
      GraphSizes sizes = signature.measure([](const GraphPath &) { return GraphSize{9, 9, 9}; });
      return TensorView{nullptr, port.type, port.shapeFor(sizes)}.byteCount();
    });
  return true;
}

} // namespace

const std::map<std::string, Target> &targets() {
  static const std::map<std::string, Target> all = {{"edge-list", fuzzEdgeList},
                                                    {"executable", fuzzExecutable},
                                                    {"matrix-market", fuzzMatrixMarket},
                                                    {"npy", fuzzNpy},
                                                    {"npz", fuzzNpz},
                                                    {"report", fuzzReport},
                                                    {"safetensors", fuzzSafetensors},
                                                    {"tuning-entry", fuzzTuningEntry}};
  return all;
}

} // namespace gnn::fuzz
