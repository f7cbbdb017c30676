#include "lib/Driver/Tensors/Print.h"

#include "lib/CommandLine/Console.h"

#include <algorithm>
#include <cmath>

namespace gnn::driver {

using runtime::concat;

std::string describePosition(int64_t flatIndex, const runtime::Shape &shape) {
  runtime::Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flatIndex /= shape[axis])
    position[axis] = flatIndex % shape[axis];
  return runtime::describe(position);
}

void printTensor(const std::string &name, const runtime::TensorView &tensor) {
  constexpr int64_t kMostRows = 8;
  constexpr int64_t kMostColumns = 8;
  cli::report(name, ": ", nameOf(tensor.type), " ", runtime::describe(tensor.shape));
  int64_t rows = tensor.shape.empty() ? 1 : tensor.shape.front();
  int64_t width = rows == 0 ? 0 : runtime::elementCount(tensor.shape) / rows;
  for (int64_t row = 0; row < std::min(rows, kMostRows); ++row) {
    runtime::TensorView shown{static_cast<std::byte *>(tensor.data) +
                                  row * width * sizeOf(tensor.type),
                              tensor.type,
                              {std::min(width, kMostColumns)}};
    std::string line;
    for (double value : toDoubles(shown))
      line += concat(line.empty() ? "" : ", ", std::isnan(value) ? std::abs(value) : value);
    cli::report("  [", line, width > kMostColumns ? ", ...]" : "]");
  }
  if (rows > kMostRows)
    cli::report("  ...");
}

} // namespace gnn::driver
