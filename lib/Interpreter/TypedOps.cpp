// The products whose matrices are chosen by each edge's destination.

#include "lib/Interpreter/Arithmetic.h"
#include "runtime/Support/Error.h"

namespace gnn::reference {

using runtime::toDoubles;

static void checkRows(const TensorView &tensor, int64_t rows, const char *counted) {
  if (tensor.shape[0] != rows)
    runtime::reject("an input has ", tensor.shape[0], " rows, but the graph has ", rows, " ",
                    counted);
}

static void checkRows(const Adjacency &graph, const Input &input) {
  bool isSource = input.axis == Axis::Source;
  checkRows(input.tensor, isSource ? graph.sourceCount : graph.edgeRows,
            isSource ? "sources" : "edges");
}

static std::vector<double> read(const Input &input, InEdge edge) {
  return toDoubles(rowOf(input.tensor, input.axis == Axis::Source ? edge.source : edge.id));
}

HostTensor typedCombine(const Adjacency &graph, const Input &features, const TensorView &weights,
                        bool transposed, size_t blocks, ElementType type) {
  checkRows(graph, features);
  checkRows(weights, graph.destinationCount, "types");
  size_t in = features.tensor.shape[1] / blocks;
  size_t out = weights.shape[1] / blocks / in;
  HostTensor result(type, {graph.edgeRows, static_cast<int64_t>(blocks * out)});
  for (int64_t row = 0; row < graph.destinationCount; ++row) {
    std::vector<double> stored = toDoubles(rowOf(weights, row));
    std::vector<double> inByOut = stored;
    for (size_t i = 0; !transposed && i < stored.size(); ++i)
      inByOut[(i / in / out * in + i % in) * out + i / in % out] = stored[i];
    for (InEdge edge : graph.into(row)) {
      std::vector<double> values = read(features, edge);
      std::vector<double> sum(blocks * out);
      for (size_t k = 0; k < values.size(); ++k)
        addScaled(std::span(sum).subspan(k / in * out, out), values[k], &inByOut[k * out]);
      runtime::fromDoubles(sum, rowOf(result.view(), edge.id));
    }
  }
  return result;
}

HostTensor typedOuter(const Adjacency &graph, const Input &left, const Input &right, size_t blocks,
                      ElementType type) {
  checkRows(graph, left);
  checkRows(graph, right);
  size_t rows = left.tensor.shape[1] / blocks;
  size_t columns = right.tensor.shape[1] / blocks;
  return collectRows(type, graph.destinationCount, blocks * rows * columns, [&](int64_t row) {
    std::vector<double> sum(blocks * rows * columns);
    for (InEdge edge : graph.into(row)) {
      std::vector<double> factors = read(left, edge);
      std::vector<double> values = read(right, edge);
      for (size_t i = 0; i < factors.size(); ++i)
        addScaled(std::span(sum).subspan(i * columns, columns), factors[i],
                  &values[i / rows * columns]);
    }
    return sum;
  });
}

} // namespace gnn::reference
