#include "lib/IO/Graphs/EdgeTypes.h"

#include "lib/IO/File.h"
#include "lib/IO/Graphs/TextLines.h"

#include <algorithm>
#include <cmath>

namespace gnn::io {

using namespace runtime;

static bool isWhole(double number) { return number == std::trunc(number); }
static bool isType(double number) { return isWhole(number) && number >= 0 && number < kMostTypes; }

static int64_t countNeeded(const std::vector<int32_t> &types) {
  return types.empty() ? 0 : std::ranges::max(types) + 1;
}

void TypeColumn::add(std::string_view field) {
  auto found = firstSeen.find(field);
  if (found == firstSeen.end())
    found = firstSeen.emplace(field, static_cast<int32_t>(firstSeen.size())).first;
  ofEdges.push_back(found->second);
}

void TypeColumn::finish(GraphFile &graph) {
  auto numberIn = [](const auto &entry) { return parseNumber<double>(entry.first).value_or(NAN); };
  bool areNumbers = std::ranges::none_of(
      firstSeen, [&](const auto &entry) { return std::isnan(numberIn(entry)); });
  std::vector<int32_t> types(firstSeen.size());
  for (const auto &entry : firstSeen) {
    if (areNumbers && !isType(numberIn(entry)))
      reject("a type must be a name, or a whole number from 0 to ", kMostTypes - 1, ", but one is ",
             excerpt(entry.first));
    types[entry.second] =
        areNumbers ? static_cast<int32_t>(numberIn(entry)) : std::ssize(graph.typeLabels);
    if (!areNumbers)
      graph.typeLabels.push_back(entry.first);
  }
  for (int32_t &type : ofEdges)
    type = types[type];
  graph.edges.typeCount = countNeeded(types);
  graph.edges.types = std::move(ofEdges);
  if (!areNumbers)
    graph.assumptions.push_back(concat("the ", types.size(), " types are numbered in the order of ",
                                       "their names, which gnn-graph info lists"));
}

void readTypeTensors(const std::map<std::string, HostTensor> &tensors, GraphFile &graph) {
  auto found = tensors.find("edge_type");
  if (found == tensors.end())
    return;
  std::vector<double> types = toDoubles(found->second.view());
  if (types.size() != graph.edges.sources.size() || !std::ranges::all_of(types, isType)) {
    graph.assumptions.emplace_back(
        "edge_type is ignored, as it isn't one whole number from 0 up for each edge");
    return;
  }
  graph.edges.types.assign(types.begin(), types.end());
  graph.edges.typeCount = countNeeded(graph.edges.types);
  if (auto stored = tensors.find("num_types"); stored != tensors.end()) {
    std::vector<double> count = toDoubles(stored->second.view());
    if (count.size() != 1 || !isType(count[0] - 1) || count[0] < *graph.edges.typeCount)
      reject("num_types must be one integer from ", *graph.edges.typeCount, " to ", kMostTypes);
    graph.edges.typeCount = static_cast<int64_t>(count[0]);
  }
}

void setTypeCount(int64_t count, GraphFile &graph) {
  if (!graph.edges.typeCount)
    reject("--types counts the edges' types, but this file has none; give --type-column");
  if (int64_t needed = countNeeded(graph.edges.types); count < needed || count > kMostTypes)
    reject("--types is ", count, ", but must be from ", needed, " to ", kMostTypes,
           " for this file");
  graph.edges.typeCount = count;
}

} // namespace gnn::io
