#include "lib/CommandLine/Console.h"
#include "lib/GraphTool/Commands.h"
#include "lib/GraphTool/Layout.h"
#include "lib/IO/File.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <nlohmann/json.hpp>

#include <iomanip>
#include <numeric>

namespace gnn::graph_tool {
namespace {

using namespace runtime;
using Json = nlohmann::ordered_json;

double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

Json describeDegrees(const std::vector<int32_t> &ends, int64_t nodeCount) {
  std::vector<int32_t> degrees(nodeCount);
  for (int32_t node : ends)
    ++degrees[node];
  std::ranges::sort(degrees);
  auto percentile = [&](int percent) {
    return degrees.empty() ? 0 : degrees[std::max<int64_t>(nodeCount * percent - 1, 0) / 100];
  };
  return {{"min", percentile(0)},
          {"median", percentile(50)},
          {"mean", ratio(ends.size(), nodeCount)},
          {"p99", percentile(99)},
          {"max", percentile(100)},
          {"zeros", std::ranges::count(degrees, 0)}};
}

Json describeTiles(const EdgeList &edges, const Graph &graph, const Schedule &schedule) {
  uint64_t wholeMatrix = llvm::divideCeil(edges.destinationCount, schedule.tileRows) *
                         llvm::divideCeil(edges.sourceCount, schedule.tileColumns);
  auto describe = [&](int64_t tiles) -> Json {
    return {{"tiles", tiles},
            {"density", ratio(graph.edgeCount(), tiles * schedule.tileRows * schedule.tileColumns)},
            {"compression", ratio(wholeMatrix, tiles)}};
  };
  return {{"rows", schedule.tileRows},
          {"columns", schedule.tileColumns},
          {"before", describe(countPlainTiles(edges, schedule))},
          {"condensed", describe(countCondensedTiles(graph, schedule, /*clustered=*/false))},
          {"after", describe(countCondensedTiles(graph, schedule, /*clustered=*/true))}};
}

/// For each type, its edges, and how many nodes they leave and reach.
Json describeRelations(const io::GraphFile &file) {
  const EdgeList &edges = file.edges;
  Json relations = Json::array();
  std::vector<std::vector<int32_t>> ofTypes(edges.typeCount.value_or(0));
  for (int32_t edge = 0; edge < std::ssize(edges.types); ++edge)
    ofTypes[edges.types[edge]].push_back(edge);
  for (size_t type = 0; type < ofTypes.size(); ++type) {
    auto countEnds = [&](const std::vector<int32_t> &ends) {
      llvm::DenseMap<int32_t, int64_t> degrees;
      int64_t most = 0;
      for (int32_t edge : ofTypes[type])
        most = std::max(most, ++degrees[ends[edge]]);
      return std::pair(degrees.size(), most);
    };
    auto [destinations, mostIn] = countEnds(edges.destinations);
    relations.push_back(
        {{"type", type},
         {"name", type < file.typeLabels.size() ? Json(file.typeLabels[type]) : Json()},
         {"edges", ofTypes[type].size()},
         {"sources", countEnds(edges.sources).first},
         {"destinations", destinations},
         {"max_in_degree", mostIn}});
  }
  return relations;
}

Json gatherInfo(const std::string &path, const io::GraphFile &file, const Sum &sum) {
  const EdgeList &edges = file.edges;
  std::shared_ptr graph = Graph::fromEdgeList(Place(), edges);
  Schedule schedule = scheduleSum(*graph, sum);
  long double weightSum = file.weights.empty()
                              ? graph->edgeCount()
                              : std::accumulate(file.weights.begin(), file.weights.end(), 0.0L);
  int64_t loops =
      std::transform_reduce(edges.sources.begin(), edges.sources.end(), edges.destinations.begin(),
                            int64_t{0}, std::plus(), std::equal_to());
  return {{"format", "gnnc-graph-info"},
          {"version", 1},
          {"file", path},
          {"rows", edges.destinationCount},
          {"columns", edges.sourceCount},
          {"edges", graph->edgeCount()},
          {"weighted", !file.weights.empty()},
          {"weight_sum", static_cast<double>(weightSum)},
          {"self_loops", loops},
          {"in_degree", describeDegrees(edges.destinations, edges.destinationCount)},
          {"out_degree", describeDegrees(edges.sources, edges.sourceCount)},
          {"tiles", describeTiles(edges, *graph, schedule)},
          {"schedule",
           {{"width", sum.width},
            {"type", sum.type},
            {"arch", sum.arch},
            {"kind", schedule.kind},
            {"order", schedule.reorders ? "clustered" : "given"},
            {"tiled_edges", schedule.usesTiles() ? Layout(*graph, schedule).tiledEdges() : 0},
            {"attribute", schedule.attribute},
            {"reason", schedule.reason}}}};
}

template <typename... Values>
void printLine(const char *format, Values &&...values) {
  cli::report(llvm::formatv(format, std::forward<Values>(values)...).str());
}

void printText(const Json &info, const Sum &sum) {
  for (const char *key : {"rows", "columns", "edges"})
    printLine("{0,-12}{1}", key, info[key].dump());
  cli::report("weight_sum  ", std::setprecision(15), info["weight_sum"].get<double>(),
              info["weighted"].get<bool>() ? "" : " (no weights, so 1 for each edge)");
  cli::report("self_loops  ", info["self_loops"], "\n");

  const char *columns = "{0,-12}{1,8} {2,7} {3,9:F1} {4,7} {5,7} {6,7}";
  cli::report("                 min  median      mean     p99     max   zeros");
  for (const char *key : {"in_degree", "out_degree"}) {
    const Json &degrees = info[key];
    printLine(columns, key, degrees["min"].dump(), degrees["median"].dump(),
              degrees["mean"].get<double>(), degrees["p99"].dump(), degrees["max"].dump(),
              degrees["zeros"].dump());
  }

  if (info.contains("relations"))
    cli::report("\n    type       edges    sources  destinations  max_in_degree  name");
  for (const Json &relation : info.value("relations", Json::array()))
    printLine("{0,8} {1,11} {2,10} {3,13} {4,14}{5}", relation["type"].dump(),
              relation["edges"].dump(), relation["sources"].dump(), relation["destinations"].dump(),
              relation["max_in_degree"].dump(),
              relation["name"].is_null() ? ""
                                         : "  " + io::excerpt(relation["name"].get<std::string>()));

  const Json &tiles = info["tiles"];
  printLine("\n{0,-30}     tiles  density  compression",
            concat("in tiles of ", tiles["rows"], " x ", tiles["columns"]));
  for (auto [key, label] :
       {std::pair("before", "before reshaping"), std::pair("condensed", "condensed"),
        std::pair("after", "after: clustered and condensed")})
    printLine("{0,-30}{1,10} {2,8:P2} {3,11:F1}x", label, tiles[key]["tiles"].dump(),
              tiles[key]["density"].get<double>(), tiles[key]["compression"].get<double>());

  const Json &schedule = info["schedule"];
  cli::report("\nfor ", sum.describe());
  cli::report("schedule    ", schedule["attribute"].get<std::string>());
  cli::report("on tiles    ", schedule["tiled_edges"], " edges");
  cli::report("why         ", schedule["reason"].get<std::string>());
}

} // namespace

void printInfo(const std::string &path, const io::GraphFile &file, const Sum &sum, bool asJson) {
  Json info = gatherInfo(path, file, sum);
  if (file.edges.typeCount)
    info["relations"] = describeRelations(file);
  if (asJson)
    cli::report(info.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
  else
    printText(info, sum);
}

} // namespace gnn::graph_tool
