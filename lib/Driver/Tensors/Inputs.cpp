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

void checkShape(const HostTensor &tensor, const Port &port, const GraphSizes &sizes) {
  Shape wanted = port.shapeFor(sizes);
  bool isWeight = wanted.size() == 2 && std::holds_alternative<int64_t>(port.shape.front());
  if (isWeight && tensor.shape != wanted && tensor.shape == Shape{wanted[1], wanted[0]})
    reject("'", port.name, "' has shape ", describe(tensor.shape), ", but the model needs ",
           describe(wanted), "; a weight is [out, in], so transpose it");
  port.check({nullptr, isFloat(tensor.type) ? port.type : tensor.type, tensor.shape}, sizes);
}

/// Whether the port is a parameter vector of as many elements, or has a matrix in each row. PyG
/// stores those as [1, heads, features] and [types, in, out].
bool flattensTo(const Shape &shape, const Port &port, const GraphSizes &sizes) {
  if (Shape wanted = port.shapeFor(sizes);
      shape.size() > 2 && wanted.size() == 2 &&
      std::holds_alternative<Extent>(port.shape.front()) &&
      std::get<Extent>(port.shape.front()).count == Count::Types)
    return shape.front() == wanted.front() && elementCount(shape) == elementCount(wanted);
  return port.shape.size() == 1 && port.shape.front() == Port::Dimension(elementCount(shape));
}

/// Gives a tensor of floats the port's type.
HostTensor fitToPort(GivenTensor given, const Port &port, const GraphSizes &sizes) {
  HostTensor &tensor = given.tensor;
  if (flattensTo(tensor.shape, port, sizes))
    tensor.shape = port.shapeFor(sizes);
  io::withOrigin(given.path, [&] { checkShape(tensor, port, sizes); });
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

void offerGraphWeights(const std::string &path, const Signature &signature,
                       const GraphFiles &graphs, int index, GivenTensors &given) {
  const std::vector<double> &values = graphs.files[index].weights;
  if (values.size() != graphs.edges[index].sources.size())
    return;
  std::string name =
      concat(graphs.files.size() > 1 ? signature.graphs[index] + "." : "", "edge_weight");
  auto port = std::ranges::find_if(signature.inputs, [&](const Port &input) {
    return input.name == name && !input.shape.empty() &&
           input.shape.front() == Port::Dimension(Extent(Count::Edges, {index})) &&
           elementCount(input.shapeFor(graphs.sizes)) == std::ssize(values);
  });
  bool isWanted = port != signature.inputs.end();
  if (isWanted && !given.contains(name)) {
    HostTensor weights(ElementType::F64, port->shapeFor(graphs.sizes));
    fromDoubles(values, weights.view());
    given[name] = {path, std::move(weights)};
  } else if (std::ranges::any_of(values, [](double weight) { return weight != 1; })) {
    cli::note(path, ": its weights are unused, as ",
              isWanted ? concat(given.at(name).path, " gives '", name, "'")
                       : concat("the model has no input '", name, "' with a value per edge"));
  }
}

} // namespace

std::vector<HostTensor> gatherInputs(const Options &options, const Signature &signature,
                                     const GraphFiles &graphs) {
  GivenTensors given;
  for (const InputFile &file : options.inputs)
    readInputFile(file, signature, given);
  for (int index = 0; index < std::ssize(graphs.files); ++index)
    offerGraphWeights(options.graphs[index], signature, graphs, index, given);

  std::vector<std::string> missing;
  for (const Port &port : signature.inputs)
    if (!given.contains(port.name))
      missing.push_back(port.name);
  if (!missing.empty() && !options.seed)
    reject(options.model, ": no file gives ", cli::listNames(missing),
           "; add --inputs, or --random-inputs");
  if (!missing.empty() && !given.empty())
    cli::note("using random values for ", cli::listNames(missing));

  const GraphSizes &sizes = graphs.sizes;
  std::vector<HostTensor> inputs;
  inputs.reserve(signature.inputs.size());
  for (const Port &port : signature.inputs) {
    auto found = given.find(port.name);
    inputs.push_back(found == given.end() ? makeRandomInput(port, sizes, options.seed.value_or(0))
                                          : fitToPort(std::move(found->second), port, sizes));
  }
  return inputs;
}

std::vector<TensorView> viewsOf(const std::vector<HostTensor> &tensors) {
  std::vector<TensorView> views;
  std::ranges::transform(tensors, std::back_inserter(views), &HostTensor::view);
  return views;
}

} // namespace gnn::driver
