#include "lib/Interpreter/Arithmetic.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <cmath>

namespace gnn::reference {
namespace {

using runtime::fromDoubles;
using runtime::reject;
using runtime::toDoubles;

int64_t rowWidth(const TensorView &tensor) { return tensor.shape.size() > 1 ? tensor.shape[1] : 1; }

TensorView rowOf(const TensorView &tensor, int64_t row) {
  int64_t width = rowWidth(tensor);
  return {static_cast<std::byte *>(tensor.data) + row * width * sizeOf(tensor.type),
          tensor.type,
          {width}};
}

/// Rounds the rows that `computeRow` gives into a new tensor.
template <typename ComputeRow>
HostTensor collectRows(ElementType type, int64_t rows, size_t width, ComputeRow computeRow) {
  HostTensor result(type, {rows, static_cast<int64_t>(width)});
  TensorView view = result.view();
  for (int64_t row = 0; row < rows; ++row)
    fromDoubles(computeRow(row), rowOf(view, row));
  return result;
}

/// Widens a tensor that must have a row for each source, destination or edge.
std::vector<double> load(const Adjacency &graph, const TensorView &tensor, Axis axis) {
  auto check = [&](int64_t count, const char *what) {
    if (tensor.shape[0] != count)
      reject("a tensor has ", tensor.shape[0], " rows, but the graph has ", count, " ", what);
  };
  if (axis == Axis::Source)
    check(graph.sourceCount, "sources");
  else if (axis == Axis::Destination)
    check(graph.destinationCount, "destinations");
  else
    check(graph.edgeRows, "edges");
  return toDoubles(tensor);
}

std::vector<double> loadScale(const Adjacency &graph, const std::optional<TensorView> &scale,
                              Axis axis) {
  if (scale)
    return load(graph, *scale, axis);
  std::vector<double> ones(axis == Axis::Source ? graph.sourceCount : graph.destinationCount, 1);
  return ones;
}

void addScaled(std::span<double> sum, double scale, const double *row) {
  for (size_t i = 0; i < sum.size(); ++i)
    sum[i] += scale * row[i];
}

/// Multiplies one row at a time by an [out, in] weight.
class Product {
public:
  explicit Product(const TensorView &weight)
      : transposed(runtime::elementCount(weight.shape)), sum(weight.shape[0]) {
    std::vector<double> values = toDoubles(weight);
    size_t inputs = weight.shape[1];
    for (size_t i = 0; i < values.size(); ++i)
      transposed[i % inputs * sum.size() + i / inputs] = values[i];
  }

  std::span<const double> operator()(const TensorView &row) {
    std::ranges::fill(sum, 0);
    const double *weights = transposed.data();
    for (double feature : toDoubles(row)) {
      addScaled(sum, feature, weights);
      weights += sum.size();
    }
    return sum;
  }

private:
  std::vector<double> transposed;
  std::vector<double> sum;
};

/// One input of a message, widened.
struct MessageInput {
  const double *rowFor(InEdge edge, int64_t destination) const {
    if (axis == Axis::Source)
      return &values[edge.source * width];
    if (axis == Axis::Destination)
      return &values[destination * width];
    return edge.id == InEdge::kAddedLoop ? loopRow.data() : &values[edge.id * width];
  }

  Axis axis;
  int64_t width;
  std::vector<double> values;
  std::vector<double> loopRow;
};

} // namespace

HostTensor aggregate(const Adjacency &graph, const Aggregation &aggregation, Formula message,
                     ElementType type) {
  std::vector<MessageInput> inputs;
  inputs.reserve(aggregation.inputs.size());
  for (const auto &[tensor, axis] : aggregation.inputs)
    inputs.push_back({axis, rowWidth(tensor), load(graph, tensor, axis),
                      std::vector<double>(rowWidth(tensor), graph.loopFill)});
  std::vector<double> rowScale = loadScale(graph, aggregation.rowScale, Axis::Destination);
  std::vector<double> columnScale = loadScale(graph, aggregation.columnScale, Axis::Source);

  std::vector<double> sum(message.width());
  return collectRows(type, graph.destinationCount, sum.size(), [&](int64_t destination) {
    std::ranges::fill(sum, 0);
    std::span<const InEdge> edges = graph.into(destination);
    for (InEdge edge : edges) {
      for (size_t i = 0; i < inputs.size(); ++i)
        message.bindInput(i, inputs[i].rowFor(edge, destination));
      addScaled(sum, columnScale[edge.source], message.evaluate().data());
    }
    double divisor = aggregation.mean && !edges.empty() ? static_cast<double>(edges.size()) : 1;
    for (double &value : sum)
      value = rowScale[destination] * (value / divisor);
    return std::span(sum);
  });
}

HostTensor map(const std::vector<Input> &inputs, Formula formula, ElementType type) {
  int64_t rows = std::ranges::find(inputs, Axis::Row, &Input::axis)->tensor.shape[0];
  std::vector<std::vector<double>> values(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto &[tensor, axis] = inputs[i];
    if (axis == Axis::Feature)
      values[i] = toDoubles(tensor);
    else if (tensor.shape[0] != rows)
      reject("one input has ", rows, " rows, but another has ", tensor.shape[0]);
  }
  return collectRows(type, rows, formula.width(), [&](int64_t row) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].axis == Axis::Row)
        values[i] = toDoubles(rowOf(inputs[i].tensor, row));
      formula.bindInput(i, values[i].data());
    }
    return formula.evaluate();
  });
}

HostTensor degree(const Adjacency &graph, ElementType type) {
  return collectRows(type, graph.destinationCount, 1, [&](int64_t destination) {
    return std::array{static_cast<double>(graph.into(destination).size())};
  });
}

HostTensor combine(const TensorView &features, const TensorView &weight, ElementType type) {
  Product product(weight);
  return collectRows(type, features.shape[0], weight.shape[0],
                     [&](int64_t row) { return product(rowOf(features, row)); });
}

HostTensor convolve(const Adjacency &graph, const Convolution &layer, ElementType type) {
  if (layer.features.shape[0] != graph.sourceCount)
    reject("the features have ", layer.features.shape[0], " rows, but the graph has ",
           graph.sourceCount, " sources");
  if (layer.normalize && graph.sourceCount != graph.destinationCount)
    reject("normalizing needs a square graph, but this has ", graph.sourceCount, " sources and ",
           graph.destinationCount, " destinations");

  size_t width = layer.weight.shape[0];
  Product product(layer.weight);
  std::vector<double> projected(graph.sourceCount * width);
  for (int64_t source = 0; source < graph.sourceCount; ++source)
    std::ranges::copy(product(rowOf(layer.features, source)), &projected[source * width]);

  std::vector<double> edgeWeights;
  if (layer.edgeWeight)
    edgeWeights = load(graph, *layer.edgeWeight, Axis::Edge);
  auto weightOf = [&](InEdge edge) {
    if (!layer.edgeWeight)
      return 1.0;
    return edge.id == InEdge::kAddedLoop ? graph.loopFill : edgeWeights[edge.id];
  };

  std::vector<double> factor(std::max(graph.sourceCount, graph.destinationCount), 1);
  for (int64_t node = 0; layer.normalize && node < graph.destinationCount; ++node) {
    double weightedDegree = 0;
    for (InEdge edge : graph.into(node))
      weightedDegree += weightOf(edge);
    factor[node] = weightedDegree == 0 ? 0 : 1 / std::sqrt(weightedDegree);
  }

  std::vector<double> bias = layer.bias ? toDoubles(*layer.bias) : std::vector<double>(width);
  std::vector<double> sum;
  return collectRows(type, graph.destinationCount, width, [&](int64_t destination) {
    sum = bias;
    for (InEdge edge : graph.into(destination))
      addScaled(sum, factor[edge.source] * weightOf(edge) * factor[destination],
                &projected[edge.source * width]);
    return std::span(sum);
  });
}

} // namespace gnn::reference
