#include "runtime/Graph/GraphPath.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
#include <utility>

namespace gnn::runtime {
namespace {

constexpr std::array<std::string_view, 3> kKindNames = {"by_type", "into_pairs", "from_pairs"};
constexpr std::array<std::string_view, 5> kCountNames = {"sources", "destinations", "nodes",
                                                         "edges", "types"};

template <typename Enum, size_t Size>
std::optional<Enum> findName(const std::array<std::string_view, Size> &names,
                             std::string_view name) {
  const auto *found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional(static_cast<Enum>(found - names.begin()));
}

} // namespace

std::string GraphPath::text() const {
  std::string text = std::to_string(given);
  for (Derivation step : steps)
    text += concat(step.reversed ? ".reverse." : ".", kKindNames[static_cast<size_t>(step.kind)]);
  return text;
}

std::optional<GraphPath> GraphPath::parse(std::string_view text) {
  // A longer path would only name a graph that is made again and again.
  constexpr size_t kMostSteps = 16;
  GraphPath path;
  std::from_chars(text.begin(), text.end(), path.given);
  bool reversed = false;
  for (auto part : std::views::split(text, '.') | std::views::drop(1)) {
    std::string_view name(part.begin(), part.end());
    if (auto kind = findName<Derivation::Kind>(kKindNames, name))
      path.steps.push_back({*kind, reversed});
    reversed = name == "reverse";
  }
  bool isValid = path.given >= 0 && path.steps.size() <= kMostSteps && path.text() == text;
  return isValid ? std::optional(path) : std::nullopt;
}

std::string_view nameOf(Count count) { return kCountNames[static_cast<size_t>(count)]; }

std::string Extent::text() const {
  return concat(graph.isFirst() ? "" : graph.text() + ".", nameOf(count));
}

std::optional<Extent> Extent::parse(std::string_view text) {
  size_t dot = text.rfind('.');
  auto graph = dot == std::string_view::npos ? GraphPath() : GraphPath::parse(text.substr(0, dot));
  auto count = findName<Count>(kCountNames, text.substr(dot + 1));
  if (!graph || !count || (*count == Count::Nodes && !graph->isFirst()))
    return std::nullopt;
  return Extent(*count, *graph);
}

Extent Extent::simplified() const {
  using enum Derivation::Kind;
  if (graph.steps.empty())
    return *this;
  GraphPath parent = graph;
  parent.steps.pop_back();
  auto [kind, reversed] = graph.steps.back();
  if (count == Count::Types || (kind == ByType && count == Count::Destinations))
    return {Count::Types, {graph.given}};
  if ((kind == FromPairs) != (count == Count::Destinations)) {
    parent.steps.push_back({FromPairs, reversed});
    return {Count::Edges, parent};
  }
  if (count == Count::Edges)
    return Extent(count, parent).simplified();
  bool isSource = (count == Count::Sources) != reversed;
  return Extent(isSource ? Count::Sources : Count::Destinations, parent).simplified();
}

void rejectUntyped() {
  reject("the model needs a graph with a type on each edge, but this one has none");
}

int64_t GraphSize::operator[](Count count) const {
  if (count == Count::Types && !types)
    rejectUntyped();
  if (count == Count::Types)
    return *types;
  if (count == Count::Edges)
    return edges;
  return count == Count::Sources ? sources : destinations;
}

} // namespace gnn::runtime
