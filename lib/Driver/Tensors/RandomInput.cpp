#include "lib/Driver/Tensors/Inputs.h"

#include <cmath>
#include <random>

namespace gnn::driver {
namespace {

struct Range {
  double center;
  double radius;
};

Range rangeFor(const runtime::Port &port) {
  bool isParameter = port.shape.empty() || std::holds_alternative<int64_t>(port.shape.front());
  bool isMatrix = port.shape.size() > 1;
  // A product with this weight keeps its input's variance, however many layers there are.
  if (isParameter && isMatrix)
    return {0, std::sqrt(3 / static_cast<double>(port.shapeFor({}).back()))};
  // Each row is a whole matrix, which is taken to be square.
  if (isMatrix && port.shape.front() == runtime::Port::Dimension(runtime::Count::Types))
    return {0, std::sqrt(3 / std::sqrt(static_cast<double>(std::get<int64_t>(port.shape.back()))))};
  // A large bias would hide an aggregation's errors from --check.
  if (isParameter)
    return {0, 1.0 / 16};
  // Edge weights and scales are positive, so that degrees have square roots.
  return isMatrix ? Range{0, 1} : Range{1, 0.5};
}

} // namespace

runtime::HostTensor makeRandomInput(const runtime::Port &port, const runtime::GraphSizes &sizes,
                                    uint32_t seed) {
  std::vector<uint32_t> key = {seed};
  for (char character : port.name)
    key.push_back(static_cast<unsigned char>(character));
  std::seed_seq seeds(key.begin(), key.end());
  std::mt19937 bits(seeds);

  runtime::HostTensor tensor(port.type, port.shapeFor(sizes));
  Range range = rangeFor(port);
  std::vector<double> values(runtime::elementCount(tensor.shape));
  // The standard fixes the engine's output, but not that of its distributions.
  for (double &value : values)
    value = range.center + range.radius * (static_cast<double>(bits()) * 0x1p-31 - 1);
  fromDoubles(values, tensor.view());
  return tensor;
}

} // namespace gnn::driver
