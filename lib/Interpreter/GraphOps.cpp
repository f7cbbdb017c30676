// The ops that read a graph.

#include "lib/Interpreter/Arithmetic.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <cmath>

namespace gnn::reference {
namespace {

using runtime::fromDoubles;
using runtime::reject;
using runtime::toDoubles;

/// A row for each of a formula's results.
using Rows = std::vector<std::vector<double>>;

/// A tensor in float64, whose rows are found by edge.
class EdgeInput {
public:
  EdgeInput(const Adjacency &graph, const Input &input)
      : axis(input.axis), width(input.tensor.shape[1]), values(toDoubles(input.tensor)),
        loopRow(width, graph.loopFill) {
    auto check = [&](Axis counted, int64_t count, const char *what) {
      if (axis == counted && input.tensor.shape[0] != count)
        reject("a tensor has ", input.tensor.shape[0], " rows, but the graph has ", count, what);
    };
    check(Axis::Source, graph.sourceCount, " sources");
    check(Axis::Destination, graph.destinationCount, " destinations");
    check(Axis::Edge, graph.edgeRows, " edges");
  }

  const double *rowFor(InEdge edge, int64_t destination) const {
    if (axis == Axis::Source)
      return &values[edge.source * width];
    if (axis == Axis::Destination)
      return &values[destination * width];
    if (axis == Axis::Parameter)
      return values.data();
    return edge.id == InEdge::kAddedLoop ? loopRow.data() : &values[edge.id * width];
  }

private:
  Axis axis;
  int64_t width;
  std::vector<double> values;
  std::vector<double> loopRow;
};

/// A scale or an edge weight, which is 1 if it is absent.
class Factor {
public:
  Factor(const Adjacency &graph, const std::optional<TensorView> &tensor, Axis axis) {
    if (tensor)
      input.emplace(graph, Input{*tensor, axis});
  }
  double at(InEdge edge, int64_t destination) const {
    return input ? *input->rowFor(edge, destination) : 1;
  }

private:
  std::optional<EdgeInput> input;
};

class EdgeFormula {
public:
  EdgeFormula(const Adjacency &graph, const std::vector<Input> &tensors, Formula formula)
      : formula(std::move(formula)) {
    for (const Input &tensor : tensors)
      inputs.emplace_back(graph, tensor);
  }

  const Formula &evaluate(InEdge edge, int64_t destination) {
    for (size_t i = 0; i < inputs.size(); ++i)
      formula.bindInput(i, inputs[i].rowFor(edge, destination));
    formula.bindEdge(edge.id == InEdge::kAddedLoop ? ~edge.source : edge.id,
                     edge.source == destination);
    formula.evaluate();
    return formula;
  }

private:
  Formula formula;
  std::vector<EdgeInput> inputs;
};

/// The softmax of each column of scores over some edges, at least one.
class Softmax {
public:
  template <typename ScoresOf>
  Softmax(std::span<const InEdge> edges, size_t heads, ScoresOf scoresOf)
      : largest(heads, -INFINITY), total(heads) {
    for (InEdge edge : edges)
      std::transform(largest.begin(), largest.end(), scoresOf(edge), largest.begin(), maximum);
    for (InEdge edge : edges) {
      const double *scores = scoresOf(edge);
      for (size_t head = 0; head < heads; ++head)
        total[head] += std::exp(scores[head] - largest[head]);
    }
  }

  double weight(size_t head, double score) const {
    return std::exp(score - largest[head]) / total[head];
  }
  double logSum(size_t head) const {
    // If every score is minus infinity, the total is NaN, but the exponentials add up to 0.
    return largest[head] == -INFINITY ? largest[head] : largest[head] + std::log(total[head]);
  }

private:
  std::vector<double> largest;
  std::vector<double> total;
};

void attend(std::span<const InEdge> edges, int64_t destination, EdgeFormula &message, Rows &rows) {
  size_t heads = rows[1].size();
  Softmax softmax(edges, heads, [&](InEdge edge) {
    return message.evaluate(edge, destination).result(1).data();
  });
  for (InEdge edge : edges) {
    const Formula &values = message.evaluate(edge, destination);
    // The two statistics come between the first sum and the others.
    for (size_t sum = 0; sum < rows.size(); sum += sum == 0 ? 3 : 1)
      for (size_t head = 0, features = rows[sum].size() / heads; head < heads; ++head)
        addScaled(std::span(rows[sum]).subspan(head * features, features),
                  softmax.weight(head, values.result(1)[head]),
                  &values.result(sum - (sum > 0))[head * features]);
  }
  for (size_t head = 0; head < heads; ++head) {
    rows[1][head] = softmax.logSum(head);
    if (rows.size() > 2)
      rows[2][head] = softmax.weight(head, static_cast<float>(rows[1][head]));
  }
}

void reduce(std::span<const InEdge> edges, int64_t destination, EdgeFormula &message,
            Reduction reduction, const Factor &columnScale, Rows &rows) {
  bool isExtreme = reduction == Reduction::Max || reduction == Reduction::Min;
  auto *extreme = reduction == Reduction::Max ? maximum : minimum;
  if (isExtreme)
    for (std::vector<double> &row : rows)
      std::ranges::fill(row, -extreme(INFINITY, -INFINITY));
  for (InEdge edge : edges) {
    const Formula &values = message.evaluate(edge, destination);
    double scale = columnScale.at(edge, destination);
    for (size_t i = 0; i < rows.size(); ++i)
      if (isExtreme)
        std::ranges::transform(
            rows[i], values.result(i), rows[i].begin(),
            [&](double best, double next) { return extreme(best, scale * next); });
      else
        addScaled(rows[i], scale, values.result(i).data());
  }
}

/// Rounds what `computeRow` gives for each edge that has a row. The others' rows are 0.
template <typename ComputeRow>
void storeEdgeRows(std::span<const InEdge> edges, const TensorView &out, ComputeRow computeRow) {
  for (InEdge edge : edges)
    if (edge.id != InEdge::kAddedLoop)
      fromDoubles(computeRow(edge), rowOf(out, edge.id));
}

} // namespace

std::vector<HostTensor> aggregate(const Adjacency &graph, const Aggregation &aggregation,
                                  Formula formula, std::span<const ElementType> types) {
  std::vector<HostTensor> results;
  Rows withoutEdges;
  for (size_t i = 0; i < types.size(); ++i) {
    bool isSoftmax = aggregation.reduction == Reduction::Softmax;
    withoutEdges.emplace_back(formula.result(i - (isSoftmax && i >= 2)).size(),
                              isSoftmax && i == 2);
    results.emplace_back(types[i],
                         runtime::Shape{graph.destinationCount, std::ssize(withoutEdges[i])});
  }
  EdgeFormula message(graph, aggregation.inputs, std::move(formula));
  Factor rowScale(graph, aggregation.rowScale, Axis::Destination);
  Factor columnScale(graph, aggregation.columnScale, Axis::Source);

  for (int64_t destination = 0; destination < graph.destinationCount; ++destination) {
    std::span<const InEdge> edges = graph.into(destination);
    Rows rows = withoutEdges;
    if (!edges.empty() && aggregation.reduction == Reduction::Softmax)
      attend(edges, destination, message, rows);
    else if (!edges.empty())
      reduce(edges, destination, message, aggregation.reduction, columnScale, rows);
    bool averages = aggregation.reduction == Reduction::Mean && !edges.empty();
    double divisor = averages ? static_cast<double>(edges.size()) : 1;
    for (size_t i = 0; i < rows.size(); ++i) {
      for (double &value : rows[i])
        value = rowScale.at({}, destination) * (value / divisor);
      fromDoubles(rows[i], rowOf(results[i].view(), destination));
    }
  }
  return results;
}

HostTensor edgeMap(const Adjacency &graph, const std::vector<Input> &inputs, Formula formula,
                   ElementType type) {
  HostTensor result(type, {graph.edgeRows, std::ssize(formula.result())});
  EdgeFormula values(graph, inputs, std::move(formula));
  for (int64_t destination = 0; destination < graph.destinationCount; ++destination)
    storeEdgeRows(graph.into(destination), result.view(),
                  [&](InEdge edge) { return values.evaluate(edge, destination).result(); });
  return result;
}

HostTensor edgeSoftmax(const Adjacency &graph, const TensorView &scores) {
  HostTensor result(scores.type, scores.shape);
  EdgeInput input(graph, {scores, Axis::Edge});
  std::vector<double> weights(scores.shape[1]);
  for (int64_t destination = 0; destination < graph.destinationCount; ++destination) {
    auto scoresOf = [&](InEdge edge) { return input.rowFor(edge, destination); };
    Softmax softmax(graph.into(destination), weights.size(), scoresOf);
    storeEdgeRows(graph.into(destination), result.view(), [&](InEdge edge) {
      for (size_t head = 0; head < weights.size(); ++head)
        weights[head] = softmax.weight(head, scoresOf(edge)[head]);
      return std::span(weights);
    });
  }
  return result;
}

HostTensor degree(const Adjacency &graph, ElementType type) {
  return collectRows(type, graph.destinationCount, 1, [&](int64_t destination) {
    return std::array{static_cast<double>(graph.into(destination).size())};
  });
}

HostTensor convolve(const Adjacency &graph, const Convolution &layer, ElementType type) {
  if (layer.features.shape[0] != graph.sourceCount)
    reject("the features have ", layer.features.shape[0], " rows, but the graph has ",
           graph.sourceCount, " sources");
  if (layer.normalize && graph.sourceCount != graph.destinationCount)
    reject("normalizing needs a square graph, but this has ", graph.sourceCount, " sources and ",
           graph.destinationCount, " destinations");
  EdgeInput projected(
      graph, {combine(layer.features, layer.weight, false, ElementType::F64).view(), Axis::Source});
  Factor weight(graph, layer.edgeWeight, Axis::Edge);

  std::vector<double> factor(std::max(graph.sourceCount, graph.destinationCount), 1);
  for (int64_t node = 0; layer.normalize && node < graph.destinationCount; ++node) {
    double weightedDegree = 0;
    for (InEdge edge : graph.into(node))
      weightedDegree += weight.at(edge, node);
    factor[node] = weightedDegree == 0 ? 0 : 1 / std::sqrt(weightedDegree);
  }

  size_t width = layer.weight.shape[0];
  std::vector<double> bias = layer.bias ? toDoubles(*layer.bias) : std::vector<double>(width);
  return collectRows(type, graph.destinationCount, width, [&](int64_t node) {
    std::vector<double> sum = bias;
    for (InEdge edge : graph.into(node))
      addScaled(sum, factor[edge.source] * weight.at(edge, node) * factor[node],
                projected.rowFor(edge, node));
    return sum;
  });
}

} // namespace gnn::reference
