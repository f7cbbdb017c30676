#ifndef GNN_LIB_INTERPRETER_ARITHMETIC_H
#define GNN_LIB_INTERPRETER_ARITHMETIC_H

#include "lib/Interpreter/Adjacency.h"
#include "lib/Interpreter/Formula.h"

#include <optional>

/// What the gnn ops compute, on host tensors whose widths the verifiers have checked. Each function
/// works in float64, rounds once to `type`, and rejects a tensor with the wrong number of rows.
namespace gnn::reference {

using runtime::ElementType;
using runtime::HostTensor;
using runtime::TensorView;

/// What a formula's input has a row for. `Feature` is one row that serves all.
enum class Axis : uint8_t { Source, Destination, Edge, Row, Feature };

struct Input {
  TensorView tensor;
  Axis axis = Axis::Row;
};

struct Aggregation {
  std::vector<Input> inputs;
  bool mean = false;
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

HostTensor aggregate(const Adjacency &graph, const Aggregation &aggregation, Formula message,
                     ElementType type);
HostTensor map(const std::vector<Input> &inputs, Formula formula, ElementType type);
HostTensor degree(const Adjacency &graph, ElementType type);
HostTensor combine(const TensorView &features, const TensorView &weight, ElementType type);
/// `graph` has its self loops already.
HostTensor convolve(const Adjacency &graph, const Convolution &layer, ElementType type);

} // namespace gnn::reference

#endif
