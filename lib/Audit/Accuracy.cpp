#include "lib/Audit/Accuracy.h"

#include "lib/Audit/ReportFile.h"
#include "runtime/Support/Error.h"

#include "llvm/ADT/STLExtras.h"

#include <nlohmann/json.hpp>

#include <bit>
#include <cmath>

namespace gnn::audit {
namespace {

using namespace runtime;

using Row = std::span<const double>;

/// The first of the largest scores, or the sign of a lone one. A row with a NaN predicts nothing.
int64_t predictionOf(Row scores) {
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); }))
    return -1;
  return scores.size() == 1 ? scores[0] > 0 : std::ranges::max_element(scores) - scores.begin();
}

/// The errors of some rows.
struct Tally {
  void add(Row found, Row reference) {
    ++rows;
    changedPredictions += predictionOf(found) != predictionOf(reference);
    for (auto [value, wanted] : llvm::zip_equal(found, reference)) {
      if (!std::isfinite(value) || !std::isfinite(wanted)) {
        nonFinite += value != wanted && !(std::isnan(value) && std::isnan(wanted));
        continue;
      }
      squaredError += (value - wanted) * (value - wanted);
      squaredNorm += wanted * wanted;
      largestError = std::max(largestError, std::abs(value - wanted));
    }
  }

  void writeTo(Json &json, bool hasPredictions) const {
    json["rows"] = rows;
    json["relative_error"] = squaredError == 0 ? 0 : std::sqrt(squaredError / squaredNorm);
    json["largest_error"] = largestError;
    json["non_finite_mismatches"] = nonFinite;
    json["changed_predictions"] = hasPredictions ? Json(changedPredictions) : Json();
  }

  int64_t rows = 0;
  int64_t changedPredictions = 0;
  int64_t nonFinite = 0;
  double squaredError = 0;
  double squaredNorm = 0;
  double largestError = 0;
};

/// For each row: a destination's incoming edges, a source's outgoing ones, or those that come into
/// an edge's destination.
std::vector<uint32_t> degreesOf(Count rows, const EdgeList &graph) {
  bool isSources = rows == Count::Sources;
  std::vector<uint32_t> degrees(isSources ? graph.sourceCount : graph.destinationCount);
  for (int32_t node : isSources ? graph.sources : graph.destinations)
    ++degrees[node];
  if (rows != Count::Edges)
    return degrees;
  std::vector<uint32_t> ofEdges(graph.destinations.size());
  std::ranges::transform(graph.destinations, ofEdges.begin(),
                         [&](int32_t node) { return degrees[node]; });
  return ofEdges;
}

} // namespace

Json measureAccuracy(const Port &port, std::span<const EdgeList> graphs, const TensorView &found,
                     const TensorView &reference) {
  if (found.shape != reference.shape)
    reject("'", port.name, "' has shape ", describe(found.shape), ", but the interpreter gives ",
           describe(reference.shape));
  const Extent *extent = port.shape.empty() ? nullptr : std::get_if<Extent>(&port.shape.front());
  if (extent && (extent->count == Count::Types || !extent->graph.steps.empty()))
    extent = nullptr;
  std::vector<uint32_t> degrees =
      extent ? degreesOf(extent->count, graphs[extent->graph.given]) : std::vector<uint32_t>();
  std::vector<double> values = toDoubles(found);
  std::vector<double> wanted = toDoubles(reference);
  size_t rows = found.shape.empty() ? 1 : found.shape.front();

  Tally overall;
  // By the number of bits in the degree: 0, 1, 2 to 3, 4 to 7 and so on.
  std::map<int, Tally> groups;
  for (size_t row = 0; row < rows; ++row) {
    size_t width = values.size() / rows;
    Row own = Row(values).subspan(row * width, width);
    Row other = Row(wanted).subspan(row * width, width);
    overall.add(own, other);
    if (extent)
      groups[std::bit_width(degrees[row])].add(own, other);
  }

  Json accuracy = {{"name", encodeText(port.name)}};
  overall.writeTo(accuracy, extent != nullptr);
  accuracy["by_degree"] = Json::array();
  for (const auto &[bits, tally] : groups) {
    int64_t end = int64_t{1} << bits;
    Json group = {{"least_degree", end / 2}, {"most_degree", end - 1}};
    tally.writeTo(group, true);
    accuracy["by_degree"].push_back(group);
  }
  return accuracy;
}

} // namespace gnn::audit
