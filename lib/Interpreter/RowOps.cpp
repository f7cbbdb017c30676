// The ops that don't read a graph.

#include "lib/Interpreter/Arithmetic.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <cmath>

namespace gnn::reference {

using runtime::toDoubles;

static void checkRows(const TensorView &tensor, int64_t rows) {
  if (tensor.shape[0] != rows)
    runtime::reject("one input has ", rows, " rows, but another has ", tensor.shape[0]);
}

TensorView rowOf(const TensorView &tensor, int64_t row) {
  int64_t width = tensor.shape[1];
  return {static_cast<std::byte *>(tensor.data) + row * width * sizeOf(tensor.type),
          tensor.type,
          {width}};
}

HostTensor map(const std::vector<Input> &inputs, Formula formula, int64_t rows, ElementType type) {
  if (auto first = std::ranges::find(inputs, Axis::Row, &Input::axis); first != inputs.end())
    rows = first->tensor.shape[0];
  std::vector<std::vector<double>> values(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].axis == Axis::Parameter)
      values[i] = toDoubles(inputs[i].tensor);
    else
      checkRows(inputs[i].tensor, rows);
  }
  return collectRows(type, rows, formula.result().size(), [&](int64_t row) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].axis == Axis::Row)
        values[i] = toDoubles(rowOf(inputs[i].tensor, row));
      formula.bindInput(i, values[i].data());
    }
    formula.evaluate();
    return formula.result();
  });
}

HostTensor combine(const TensorView &features, const TensorView &weight, bool transposed,
                   ElementType type) {
  size_t in = features.shape[1];
  size_t out = weight.shape[transposed ? 1 : 0];
  std::vector<double> stored = toDoubles(weight);
  std::vector<double> inByOut = stored;
  for (size_t i = 0; !transposed && i < stored.size(); ++i)
    inByOut[i % in * out + i / in] = stored[i];
  return collectRows(type, features.shape[0], out, [&](int64_t row) {
    std::vector<double> sum(out);
    std::vector<double> values = toDoubles(rowOf(features, row));
    for (size_t k = 0; k < in; ++k)
      addScaled(sum, values[k], &inByOut[k * out]);
    return sum;
  });
}

HostTensor outer(const TensorView &left, const TensorView &right, ElementType type) {
  checkRows(right, left.shape[0]);
  std::vector sums(left.shape[1], std::vector<double>(right.shape[1]));
  for (int64_t row = 0; row < left.shape[0]; ++row) {
    std::vector<double> factors = toDoubles(rowOf(left, row));
    std::vector<double> values = toDoubles(rowOf(right, row));
    for (size_t i = 0; i < sums.size(); ++i)
      addScaled(sums[i], factors[i], values.data());
  }
  return collectRows(type, left.shape[1], right.shape[1], [&](int64_t row) { return sums[row]; });
}

static std::optional<int64_t> findTableRow(const TensorView &indices, int64_t row, int64_t count) {
  double index = toDoubles(rowOf(indices, row)).front();
  bool isRow = index >= 0 && index < static_cast<double>(count) && index == std::floor(index);
  return isRow ? std::optional(static_cast<int64_t>(index)) : std::nullopt;
}

HostTensor lookUp(const TensorView &table, const TensorView &indices) {
  return collectRows(table.type, indices.shape[0], table.shape[1], [&](int64_t row) {
    std::optional<int64_t> found = findTableRow(indices, row, table.shape[0]);
    return found ? toDoubles(rowOf(table, *found)) : std::vector<double>(table.shape[1], NAN);
  });
}

HostTensor sumBy(const TensorView &input, const TensorView &indices, int64_t tableRows) {
  checkRows(indices, input.shape[0]);
  std::vector sums(tableRows, std::vector<double>(input.shape[1]));
  for (int64_t row = 0; row < input.shape[0]; ++row)
    if (std::optional<int64_t> found = findTableRow(indices, row, tableRows))
      addScaled(sums[*found], 1, toDoubles(rowOf(input, row)).data());
  return collectRows(input.type, tableRows, input.shape[1], [&](int64_t row) { return sums[row]; });
}

HostTensor sumRows(const TensorView &input, ElementType type) {
  std::vector<double> sum(input.shape[1]);
  for (int64_t row = 0; row < input.shape[0]; ++row)
    addScaled(sum, 1, toDoubles(rowOf(input, row)).data());
  return collectRows(type, 1, sum.size(), [&](int64_t /*row*/) { return sum; });
}

HostTensor joinColumns(const std::vector<Columns> &pieces, size_t width, ElementType type) {
  auto hasTensor = [](const Columns &piece) { return piece.tensor.has_value(); };
  int64_t rows = std::ranges::find_if(pieces, hasTensor)->tensor->shape[0];
  return collectRows(type, rows, width, [&](int64_t row) {
    std::vector<double> joined;
    for (auto [tensor, start, count] : pieces) {
      if (tensor)
        checkRows(*tensor, rows);
      auto values = tensor ? toDoubles(rowOf(*tensor, row)) : std::vector<double>(count);
      joined.insert(joined.end(), values.begin() + start, values.begin() + start + count);
    }
    return joined;
  });
}

HostTensor mergeHeads(const TensorView &input, size_t width, ElementType type) {
  return collectRows(type, input.shape[0], width, [&](int64_t row) {
    std::vector<double> sum(width);
    std::vector<double> values = toDoubles(rowOf(input, row));
    for (size_t first = 0; first < values.size(); first += width)
      addScaled(sum, 1, &values[first]);
    return sum;
  });
}

HostTensor repeatHeads(const TensorView &input, size_t width, ElementType type) {
  return collectRows(type, input.shape[0], width, [&](int64_t row) {
    std::vector<double> head = toDoubles(rowOf(input, row));
    std::vector<double> repeated(width);
    for (size_t i = 0; i < width; ++i)
      repeated[i] = head[i % head.size()];
    return repeated;
  });
}

} // namespace gnn::reference
