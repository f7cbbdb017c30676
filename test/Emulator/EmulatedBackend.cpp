#include "test/Emulator/EmulatedBackend.h"

#include "runtime/Support/Error.h"
#include "test/Emulator/KernelLibrary.h"
#include "test/Emulator/SharedMemory.h"

#include <limits>
#include <numeric>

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

class HostMatmul : public Operation {
public:
  explicit HostMatmul(const MatmulShape &shape) : shape(shape) {}

  void enqueue(cudaStream_t, void **arguments) const override {
    const auto [type, rows, in, out] = shape;
    auto operand = [&](int index, Shape dimensions) {
      return TensorView{*static_cast<void **>(arguments[index]), shape.type, std::move(dimensions)};
    };
    std::vector<double> features = toDoubles(operand(0, {rows, in}));
    std::vector<double> weight = toDoubles(operand(1, {out, in}));
    std::vector<double> result(rows * out);
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < out; ++column)
        result[row * out + column] =
            std::transform_reduce(features.begin() + row * in, features.begin() + (row + 1) * in,
                                  weight.begin() + column * in, 0.0);
    fromDoubles(result, operand(2, {rows, out}));
  }

private:
  MatmulShape shape;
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

class EmulatedBackend : public Backend {
public:
  EmulatedBackend(const Executable &executable, Order order)
      : library(std::make_shared<KernelLibrary>(executable)), order(order),
        maxSharedBytes(executable.arch == "sm_80" ? 163 << 10 : SharedMemory::kMaxBytes) {}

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

private:
  std::shared_ptr<KernelLibrary> library;
  Order order;
  int maxSharedBytes;
};

} // namespace

std::unique_ptr<Backend> createEmulatedBackend(const Executable &executable, Order order) {
  return std::make_unique<EmulatedBackend>(executable, order);
}

} // namespace gnn::emulator
