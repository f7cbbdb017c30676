#ifndef GNN_RUNTIME_EXECUTION_SIGNATURE_H
#define GNN_RUNTIME_EXECUTION_SIGNATURE_H

#include "runtime/Graph/GraphPath.h"
#include "runtime/Support/Tensor.h"

#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace gnn::runtime {

/// The sizes of the graphs whose counts a signature names.
struct GraphSizes {
  GraphSizes() = default;
  GraphSizes(GraphSize only) : first(only) {} // NOLINT(google-explicit-constructor)

  int64_t operator[](const Extent &extent) const;
  /// Such as "the graph has 4 sources".
  std::string describe(const Extent &extent) const;

  GraphSize first;
  std::map<GraphPath, GraphSize> others;
  /// Empty if only one graph is given.
  std::vector<std::string> names;
};

/// One of a model's input or output tensors.
struct Port {
  using Dimension = std::variant<int64_t, Extent>;

  /// Rejects a shape whose bytes can't be counted in 64 bits.
  Shape shapeFor(const GraphSizes &graphs) const;
  /// Rejects a tensor of another type or shape, naming the port and both sides.
  void check(const TensorView &tensor, const GraphSizes &graphs) const;

  std::string name;
  ElementType type = ElementType::F32;
  std::vector<Dimension> shape;
};

/// What a model takes and gives.
struct Signature {
  /// Rejects any other number of graphs than the model takes.
  void checkGraphCount(size_t count) const;
  /// Asks for the size of each graph that it names, and rejects sizes that don't fit together.
  GraphSizes measure(const std::function<GraphSize(const GraphPath &)> &sizeOf) const;
  /// Checks the number of inputs, and each input.
  void check(const GraphSizes &graphs, std::span<const TensorView> inputs) const;
  /// Checks the outputs too.
  void check(const GraphSizes &graphs, std::span<const TensorView> inputs,
             std::span<const TensorView> outputs) const;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// Of the first graph.
  bool needsSquareGraph = false;
  /// A name for each graph that the model takes.
  std::vector<std::string> graphs = {"graph"};
  /// Any other counts that must be equal.
  std::vector<std::pair<Extent, Extent>> equalCounts = {};
};

} // namespace gnn::runtime

#endif
