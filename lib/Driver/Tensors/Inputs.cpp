#include "lib/Driver/Tensors/Inputs.h"

#include "lib/CommandLine/Console.h"
#include "lib/Driver/Tensors/Print.h"
#include "lib/IO/File.h"
#include "lib/IO/Tensors/TensorFile.h"

#include <algorithm>
#include <cmath>

namespace gnn::driver {
namespace {

using namespace runtime;

constexpr std::string_view kEdgeWeight = "edge_weight";

struct GivenTensor {
  std::string path;
  HostTensor tensor;
};

using GivenTensors = std::map<std::string, GivenTensor>;

bool hasInput(const Signature &signature, const std::string &name) {
  return std::ranges::find(signature.inputs, name, &Port::name) != signature.inputs.end();
}

std::string listInputs(const Signature &signature) {
  std::vector<std::string> names;
  std::ranges::transform(signature.inputs, std::back_inserter(names), &Port::name);
  return names.empty() ? "none" : cli::listNames(names);
}

void readInputFile(const InputFile &file, const Signature &signature, GivenTensors &given) {
  std::map<std::string, HostTensor> tensors = io::readTensorFile(file.path);
  if (file.name.empty() && tensors.contains(""))
    reject(file.path, ": its tensor has no name; give it as --inputs NAME=", file.path,
           ". The model's inputs are ", listInputs(signature));
  if (!file.name.empty() && !hasInput(signature, file.name))
    reject(file.path, ": the model has no input '", file.name, "'; its inputs are ",
           listInputs(signature));
  if (!file.name.empty() && tensors.size() != 1)
    reject(file.path, ": NAME=FILE needs a file of one tensor, but this has ", tensors.size());

  std::vector<std::string> unused;
  for (auto &[storedName, tensor] : tensors) {
    const std::string &name = file.name.empty() ? storedName : file.name;
    if (!hasInput(signature, name)) {
      unused.push_back(name);
      continue;
    }
    if (auto earlier = given.find(name); earlier != given.end())
      cli::note(file.path, ": '", name, "' replaces the one in ", earlier->second.path);
    given[name] = {file.path, std::move(tensor)};
  }
  if (!unused.empty())
    cli::note(file.path, ": the model doesn't use ", cli::listNames(unused));
}

void checkShape(const HostTensor &tensor, const Port &port, const GraphSize &graph) {
  Shape wanted = port.shapeFor(graph);
  bool isWeight = wanted.size() == 2 && std::holds_alternative<int64_t>(port.shape.front());
  if (isWeight && tensor.shape != wanted && tensor.shape == Shape{wanted[1], wanted[0]})
    reject("'", port.name, "' has shape ", describe(tensor.shape), ", but the model needs ",
           describe(wanted), "; a weight is [out, in], so transpose it");
  port.check({nullptr, isFloat(tensor.type) ? port.type : tensor.type, tensor.shape}, graph);
}

/// Whether the port is a parameter vector of as many elements: PyG stores [1, heads, features].
bool flattensTo(const Shape &shape, const Port &port) {
  return port.shape.size() == 1 && port.shape.front() == Port::Dimension(elementCount(shape));
}

/// Gives a tensor of floats the port's type.
HostTensor fitToPort(GivenTensor given, const Port &port, const GraphSize &graph) {
  HostTensor &tensor = given.tensor;
  if (flattensTo(tensor.shape, port))
    tensor.shape = port.shapeFor(graph);
  io::withOrigin(given.path, [&] { checkShape(tensor, port, graph); });
  if (tensor.type == port.type)
    return std::move(tensor);

  std::vector<double> values = toDoubles(tensor.view());
  HostTensor converted(port.type, tensor.shape);
  fromDoubles(values, converted.view());
  std::vector<double> rounded = toDoubles(converted.view());
  bool narrowed = false;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (std::isinf(rounded[i]) && std::isfinite(values[i]))
      reject(given.path, ": '", port.name, "' has ", values[i], " at ",
             describePosition(i, tensor.shape), ", which is too large for the model's ",
             nameOf(port.type));
    narrowed |= std::islessgreater(rounded[i], values[i]);
  }
  if (narrowed)
    cli::note(given.path, ": '", port.name, "' was narrowed from ", nameOf(tensor.type), " to ",
              nameOf(port.type));
  return converted;
}

void offerGraphWeights(const Options &options, const Signature &signature,
                       const io::GraphFile &graph, GivenTensors &given) {
  if (graph.weights.size() != graph.edges.sources.size())
    return;
  GraphSize size = sizeOf(graph.edges);
  auto port = std::ranges::find_if(signature.inputs, [&](const Port &input) {
    return input.name == kEdgeWeight && !input.shape.empty() &&
           input.shape.front() == Port::Dimension(Extent::Edges) &&
           elementCount(input.shapeFor(size)) == size.edges;
  });
  bool isWanted = port != signature.inputs.end();
  if (isWanted && !given.contains(port->name)) {
    HostTensor weights(ElementType::F64, port->shapeFor(size));
    fromDoubles(graph.weights, weights.view());
    given[port->name] = {options.graph, std::move(weights)};
  } else if (std::ranges::any_of(graph.weights, [](double weight) { return weight != 1; })) {
    cli::note(options.graph, ": its weights are unused, as ",
              isWanted
                  ? concat(given.at(port->name).path, " gives '", kEdgeWeight, "'")
                  : concat("the model has no input '", kEdgeWeight, "' with a value per edge"));
  }
}

} // namespace

GraphSize sizeOf(const EdgeList &graph) {
  return {graph.sourceCount, graph.destinationCount, std::ssize(graph.sources)};
}

std::vector<HostTensor> gatherInputs(const Options &options, const Signature &signature,
                                     const io::GraphFile &graph) {
  GivenTensors given;
  for (const InputFile &file : options.inputs)
    readInputFile(file, signature, given);
  offerGraphWeights(options, signature, graph, given);

  std::vector<std::string> missing;
  for (const Port &port : signature.inputs)
    if (!given.contains(port.name))
      missing.push_back(port.name);
  if (!missing.empty() && !options.seed)
    reject(options.model, ": no file gives ", cli::listNames(missing),
           "; add --inputs, or --random-inputs");
  if (!missing.empty() && !given.empty())
    cli::note("using random values for ", cli::listNames(missing));

  GraphSize size = sizeOf(graph.edges);
  std::vector<HostTensor> inputs;
  inputs.reserve(signature.inputs.size());
  for (const Port &port : signature.inputs) {
    auto found = given.find(port.name);
    inputs.push_back(found == given.end() ? makeRandomInput(port, size, options.seed.value_or(0))
                                          : fitToPort(std::move(found->second), port, size));
  }
  return inputs;
}

} // namespace gnn::driver
