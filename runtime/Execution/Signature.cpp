#include "runtime/Execution/Signature.h"

#include "runtime/Support/Error.h"

#include <algorithm>

namespace gnn::runtime {
namespace {

int64_t sizeFor(const Port::Dimension &dimension, const GraphSizes &graphs) {
  const auto *extent = std::get_if<Extent>(&dimension);
  return extent ? graphs[*extent] : std::get<int64_t>(dimension);
}

/// " (the graph has 4 sources)", if that is what the tensor's rows disagree with.
std::string explainRows(const Port &port, const TensorView &tensor, const GraphSizes &graphs) {
  const auto *extent = port.shape.empty() ? nullptr : std::get_if<Extent>(&port.shape.front());
  if (!extent || tensor.shape.empty() || tensor.shape.front() == graphs[*extent])
    return "";
  return concat(" (", graphs.describe(*extent), ")");
}

void checkAll(const std::vector<Port> &ports, std::span<const TensorView> tensors,
              const GraphSizes &graphs, std::string_view role) {
  if (tensors.size() != ports.size())
    reject("the model has ", ports.size(), " ", role, ports.size() == 1 ? "" : "s",
           ", but was given ", tensors.size());
  for (size_t i = 0; i < ports.size(); ++i)
    ports[i].check(tensors[i], graphs);
}

} // namespace

int64_t GraphSizes::operator[](const Extent &extent) const {
  return (extent.graph.isFirst() ? first : others.at(extent.graph))[extent.count];
}

std::string GraphSizes::describe(const Extent &extent) const {
  return concat(names.empty() ? "the graph" : concat("graph '", names[extent.graph.given], "'"),
                " has ", (*this)[extent], " ",
                extent.graph.steps.empty() ? nameOf(extent.count) : "pairs of a node and a type");
}

Shape Port::shapeFor(const GraphSizes &graphs) const {
  Shape sizes;
  sizes.reserve(shape.size());
  for (const Dimension &dimension : shape)
    sizes.push_back(sizeFor(dimension, graphs));
  auto bytes = static_cast<int64_t>(sizeOf(type));
  for (int64_t size : sizes)
    if (__builtin_mul_overflow(bytes, size, &bytes))
      reject("'", name, "' would have the impossible shape ", describe(sizes));
  return sizes;
}

void Port::check(const TensorView &tensor, const GraphSizes &graphs) const {
  if (tensor.type != type)
    reject("'", name, "' is ", nameOf(tensor.type), ", but the model needs ", nameOf(type));
  auto fits = [&](const Dimension &wanted, int64_t size) {
    return sizeFor(wanted, graphs) == size;
  };
  if (!std::ranges::equal(shape, tensor.shape, fits))
    reject("'", name, "' has shape ", describe(tensor.shape), ", but the model needs ",
           describe(shapeFor(graphs)), explainRows(*this, tensor, graphs));
}

void Signature::checkGraphCount(size_t count) const {
  if (count != graphs.size())
    reject("the model takes ", graphs.size(), graphs.size() == 1 ? " graph" : " graphs",
           ", but was given ", count);
}

GraphSizes Signature::measure(const std::function<GraphSize(const GraphPath &)> &sizeOf) const {
  GraphSizes sizes = sizeOf({});
  if (graphs.size() > 1)
    sizes.names = graphs;
  if (needsSquareGraph && sizes.first.sources != sizes.first.destinations)
    reject("the model needs a square graph, but ",
           graphs.size() > 1 ? concat("'", graphs.front(), "'") : "this one", " has ",
           sizes.first.sources, " sources and ", sizes.first.destinations, " destinations");
  auto count = [&](const Extent &extent) {
    if (!extent.graph.isFirst() && !sizes.others.contains(extent.graph))
      sizes.others[extent.graph] = sizeOf(extent.graph);
    return sizes[extent];
  };
  for (const auto *ports : {&inputs, &outputs})
    for (const Port &port : *ports)
      for (const Port::Dimension &dimension : port.shape)
        if (const auto *extent = std::get_if<Extent>(&dimension))
          count(*extent);
  for (const auto &[one, other] : equalCounts)
    if (count(one) != count(other))
      reject(sizes.describe(one), " and ", sizes.describe(other),
             ", but the model needs as many of each");
  return sizes;
}

void Signature::check(const GraphSizes &graphs, std::span<const TensorView> inputs) const {
  checkAll(this->inputs, inputs, graphs, "input");
}

void Signature::check(const GraphSizes &graphs, std::span<const TensorView> inputs,
                      std::span<const TensorView> outputs) const {
  check(graphs, inputs);
  checkAll(this->outputs, outputs, graphs, "output");
}

} // namespace gnn::runtime
