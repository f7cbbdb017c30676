#ifndef GNN_LIB_INTERPRETER_ARITHMETIC_H
#define GNN_LIB_INTERPRETER_ARITHMETIC_H

#include "lib/Interpreter/Adjacency.h"
#include "lib/Interpreter/Formula.h"

#include <optional>

/// What the gnn ops compute, on host tensors whose widths the verifiers have checked. Each function
/// works in float64, rounds once to `type`, and rejects a tensor with the wrong number of rows.
/// Every tensor here has two dimensions: a `tensor<?>` is a column, and a `tensor<WIDTH>` a row.
namespace gnn::reference {

using runtime::ElementType;
using runtime::HostTensor;
using runtime::TensorView;

/// What a formula's input has a row for. A `Parameter` is one row that serves all.
enum class Axis : uint8_t { Source, Destination, Edge, Row, Parameter };

struct Input {
  TensorView tensor;
  Axis axis = Axis::Row;
};

enum class Reduction : uint8_t { Sum, Mean, Max, Min, Softmax };

struct Aggregation {
  std::vector<Input> inputs;
  Reduction reduction = Reduction::Sum;
  std::optional<TensorView> rowScale;
  std::optional<TensorView> columnScale;
};

struct Convolution {
  TensorView features;
  TensorView weight;
  std::optional<TensorView> bias;
  std::optional<TensorView> edgeWeight;
  bool normalize = true;
};

TensorView rowOf(const TensorView &tensor, int64_t row);

/// Rounds the rows that `computeRow` gives into a new tensor.
template <typename ComputeRow>
HostTensor collectRows(ElementType type, int64_t rows, size_t width, ComputeRow computeRow) {
  HostTensor result(type, {rows, static_cast<int64_t>(width)});
  TensorView view = result.view();
  for (int64_t row = 0; row < rows; ++row)
    runtime::fromDoubles(computeRow(row), rowOf(view, row));
  return result;
}

inline void addScaled(std::span<double> sum, double scale, const double *row) {
  for (size_t i = 0; i < sum.size(); ++i)
    sum[i] += scale * row[i];
}

/// `types` has one for each of the message's results.
std::vector<HostTensor> aggregate(const Adjacency &graph, const Aggregation &aggregation,
                                  Formula message, std::span<const ElementType> types);
HostTensor edgeMap(const Adjacency &graph, const std::vector<Input> &inputs, Formula formula,
                   ElementType type);
HostTensor edgeSoftmax(const Adjacency &graph, const TensorView &scores);
HostTensor degree(const Adjacency &graph, ElementType type);
/// `graph` has its self loops already.
HostTensor convolve(const Adjacency &graph, const Convolution &layer, ElementType type);

HostTensor typedCombine(const Adjacency &graph, const Input &features, const TensorView &weights,
                        bool transposed, size_t blocks, ElementType type);
HostTensor typedOuter(const Adjacency &graph, const Input &left, const Input &right, size_t blocks,
                      ElementType type);

/// With only parameters for inputs, the result has `rows` rows.
HostTensor map(const std::vector<Input> &inputs, Formula formula, int64_t rows, ElementType type);
HostTensor combine(const TensorView &features, const TensorView &weight, bool transposed,
                   ElementType type);
HostTensor outer(const TensorView &left, const TensorView &right, ElementType type);
HostTensor lookUp(const TensorView &table, const TensorView &indices);
HostTensor sumBy(const TensorView &input, const TensorView &indices, int64_t tableRows);
HostTensor sumRows(const TensorView &input, ElementType type);
/// `count` columns from `start` on, or zeros if there is no tensor.
struct Columns {
  std::optional<TensorView> tensor;
  int64_t start;
  int64_t count;
};
HostTensor joinColumns(const std::vector<Columns> &pieces, size_t width, ElementType type);
HostTensor mergeHeads(const TensorView &input, size_t width, ElementType type);
HostTensor repeatHeads(const TensorView &input, size_t width, ElementType type);

} // namespace gnn::reference

#endif
