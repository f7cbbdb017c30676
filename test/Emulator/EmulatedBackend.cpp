#include "test/Emulator/EmulatedBackend.h"

#include "runtime/Support/Error.h"
#include "test/Emulator/KernelLibrary.h"
#include "test/Emulator/SharedMemory.h"

#include <cstdlib>
#include <limits>
#include <map>

namespace gnn::emulator {
namespace {

using namespace runtime;

class EmulatedLaunch : public Operation {
public:
  EmulatedLaunch(std::shared_ptr<KernelLibrary> library, KernelLibrary::Entry entry, Grid grid)
      : library(std::move(library)), entry(entry), grid(std::move(grid)) {}

  void enqueue(cudaStream_t, void **arguments) const override {
    launch(grid, [&] { entry(arguments); });
  }

private:
  std::shared_ptr<KernelLibrary> library;
  KernelLibrary::Entry entry;
  Grid grid;
};

TensorView operand(void *argument, ElementType type, Shape shape) {
  return {*static_cast<void **>(argument), type, std::move(shape)};
}

class HostMatmul : public Operation {
public:
  explicit HostMatmul(const MatmulShape &shape) : shape(shape) {}

  void enqueue(cudaStream_t, void **arguments) const override {
    const auto [type, rows, in, out, transposed] = shape;
    std::vector<double> features = toDoubles(operand(arguments[0], type, {rows, in}));
    std::vector<double> weight = toDoubles(operand(arguments[1], type, {out * in}));
    std::vector<double> result(rows * out);
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t o = 0; o < out; ++o)
        for (int64_t k = 0; k < in; ++k)
          result[row * out + o] +=
              features[row * in + k] * weight[transposed ? k * out + o : o * in + k];
    fromDoubles(result, operand(arguments[2], type, {rows, out}));
  }

private:
  MatmulShape shape;
};

class HostOuter : public Operation {
public:
  explicit HostOuter(const OuterShape &shape) : shape(shape) {}

  void enqueue(cudaStream_t, void **arguments) const override {
    const auto [type, height, width, firstRow, rowsPerPart, parts, accumulates] = shape;
    int64_t end = firstRow + parts * rowsPerPart;
    std::vector<double> left = toDoubles(operand(arguments[0], type, {end, height}));
    std::vector<double> right = toDoubles(operand(arguments[1], type, {end, width}));
    TensorView partials = operand(arguments[2], ElementType::F32, {parts, height, width});
    std::vector<double> sums =
        accumulates ? toDoubles(partials) : std::vector<double>(parts * height * width);
    for (int64_t row = firstRow; row < end; ++row) {
      double *sum = &sums[(row - firstRow) / rowsPerPart * height * width];
      for (int64_t o = 0; o < height; ++o)
        for (int64_t k = 0; k < width; ++k)
          sum[o * width + k] += left[row * height + o] * right[row * width + k];
    }
    fromDoubles(sums, partials);
  }

private:
  OuterShape shape;
};

void checkLimit(const Launch &launch, const char *what, int64_t count, int64_t limit) {
  if (count > limit)
    throw Error(ErrorKind::Device, concat(launch.kernel, " is launched with ", count, " ", what,
                                          ", but a GPU allows ", limit));
}

/// Spelled as KernelLibrary::Entry spells parameters.
std::string kindsOf(const Launch &launch) {
  std::string kinds;
  for (const Launch::Argument &argument : launch.arguments)
    kinds += std::holds_alternative<Size>(argument) ? 'i' : 'p';
  return kinds;
}

int mostSharedBytes(const std::string &arch) {
  const std::map<std::string, int> kibibytes = {{"sm_75", 64},  {"sm_80", 163}, {"sm_86", 99},
                                                {"sm_87", 163}, {"sm_89", 99},  {"sm_120", 99}};
  return kibibytes.contains(arch) ? kibibytes.at(arch) << 10 : SharedMemory::kMaxBytes;
}

class EmulatedBackend : public Backend {
public:
  EmulatedBackend(const Executable &executable, Order order)
      : library(std::make_shared<KernelLibrary>(executable)), order(order),
        maxSharedBytes(mostSharedBytes(executable.arch)) {}

  std::unique_ptr<Operation> prepareLaunch(const Launch &launch, int64_t blocks) override {
    checkLimit(launch, "threads", launch.threads, 1024);
    checkLimit(launch, "bytes of shared memory", launch.sharedBytes, maxSharedBytes);
    checkLimit(launch, "blocks", blocks, std::numeric_limits<int>::max());
    checkLimit(launch, "slabs", launch.slabs, 65535);
    KernelLibrary::Entry entry = library->entryOf(launch.kernel);
    if (std::string parameters = entry(nullptr); parameters != kindsOf(launch))
      throw Error(ErrorKind::Device,
                  concat(launch.kernel, " takes '", parameters, "', but is launched with '",
                         kindsOf(launch), "' (p is a pointer, i an int)"));
    return std::make_unique<EmulatedLaunch>(
        library, entry,
        Grid{.kernel = concat(launch.kernel, " of ", library->source().string()),
             .blocks = static_cast<int>(blocks),
             .slabs = launch.slabs,
             .threads = launch.threads,
             .sharedBytes = launch.sharedBytes,
             .order = order});
  }

  std::unique_ptr<Operation> prepareMatmul(const MatmulShape &shape) override {
    return std::make_unique<HostMatmul>(shape);
  }

  std::unique_ptr<Operation> prepareOuter(const OuterShape &shape) override {
    return std::make_unique<HostOuter>(shape);
  }

private:
  std::shared_ptr<KernelLibrary> library;
  Order order;
  int maxSharedBytes;
};

} // namespace

Order orderFromEnvironment() {
  const std::map<std::string_view, Order> orders = {{"forward", Order::Forward},
                                                    {"reverse", Order::Reverse},
                                                    {"shuffled", Order::Shuffled},
                                                    {"mixed", Order::Mixed}};
  const char *name = std::getenv("GNN_EMULATOR_ORDER");
  auto found = orders.find(name ? name : "mixed");
  if (found == orders.end())
    reject("GNN_EMULATOR_ORDER is '", name, "', but must be forward, reverse, shuffled or mixed");
  return found->second;
}

std::unique_ptr<Backend> createEmulatedBackend(const Executable &executable, Order order) {
  return std::make_unique<EmulatedBackend>(executable, order);
}

} // namespace gnn::emulator
