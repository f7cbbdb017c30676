#include "lib/CommandLine/Console.h"
#include "lib/GraphTool/Commands.h"
#include "lib/GraphTool/Layout.h"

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
            {"kind", schedule.usesTiles ? "tiles" : "gather"},
            {"order", schedule.reorders ? "clustered" : "given"},
            {"tiled_edges", schedule.usesTiles ? Layout(*graph, schedule).tiledEdges() : 0},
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
  if (asJson)
    cli::report(info.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
  else
    printText(info, sum);
}

} // namespace gnn::graph_tool
