#include "test/Soak/Reference.h"

#include "lib/Driver/Tensors/Check.h"
#include "lib/Driver/Tensors/Inputs.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gnn::soak {
namespace {

using namespace driver;
using namespace runtime;

/// float32 kernels also round each step of a sum, and use approximate functions.
constexpr double kFloatPlaces = 8;
/// A probe moves values about five times as far as rounding does. So a result whose noise is this
/// many times its bound should be off by half the bound.
constexpr double kMostNoise = 2.5;
/// Puts the rounding inside formulas, which isn't exaggerated, on the probes' scale.
constexpr double kFormulaWeight = 5;
constexpr double kMostErrorPerNoise = 2;
constexpr int kLeastProbes = 4;
constexpr int kMostProbes = 16;

/// float16 has no finer step than this, even at zero. The other types' steps are too small to
/// matter.
double leastStepOf(ElementType type) { return type == ElementType::F16 ? 0x1p-24 : 0; }

/// Moves every element of a run's tensors up or down, by more than rounding would.
class Shaker {
public:
  /// Starts another run. Every second one moves each float32 the opposite way to the run before,
  /// so that one of the two crosses any kink nearby.
  void restart() {
    mirrors = !mirrors && !ups.empty();
    if (!mirrors)
      ups.clear();
    next = 0;
  }

  void operator()(HostTensor &tensor) {
    bool isSingle = tensor.type == ElementType::F32;
    // It may be a seed.
    if (isSingle && elementCount(tensor.shape) == 1)
      return;
    double share = lastPlaceOf(tensor.type) * (isSingle ? kFloatPlaces : 1);
    double leastStep = leastStepOf(tensor.type);
    uint64_t salt = salts();
    std::vector<double> values = toDoubles(tensor.view());
    for (double &value : values) {
      // Equal values move alike, as they round alike: ties stay, and repeated edges' errors add up.
      bool isUp = mix(std::bit_cast<uint64_t>(value) ^ salt) >> 63;
      if (isSingle && mirrors)
        isUp = !ups[next++];
      else if (isSingle)
        ups.push_back(isUp);
      if (value != 0 && std::isfinite(value))
        value += std::max(std::abs(value) * share, leastStep) * (isUp ? 1 : -1);
    }
    fromDoubles(values, tensor.view());
  }

private:
  /// SplitMix64's finalizer.
  static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    return (bits ^ bits >> 27) * 0x94D049BB133111EB;
  }

  std::mt19937_64 salts;
  std::vector<char> ups;
  size_t next = 0;
  bool mirrors = false;
};

/// Infinite if they differ in which elements are finite.
double distance(const HostTensor &moved, const HostTensor &expected) {
  try {
    return compare("", moved.view(), expected.view()).errorNorm;
  } catch (const Error &) {
    return INFINITY;
  }
}

/// A step for each element that underflowed, which no probe moves if it became zero. An element
/// that is rightly zero adds nothing.
double underflowNoise(const HostTensor &expected, const HostTensor &widened) {
  constexpr double kLeastNormal = 0x1p-14;
  int64_t count = 0;
  for (auto [value, wide] : llvm::zip_equal(toDoubles(expected.view()), toDoubles(widened.view())))
    count += std::abs(wide) < kLeastNormal && value != wide;
  return leastStepOf(expected.type) * std::sqrt(count);
}

} // namespace

Reference::Reference(ModelFile &model, std::span<const EdgeList> graphs,
                     const std::vector<HostTensor> &inputs) {
  std::vector<HostTensor> exact = model.interpret(graphs, viewsOf(inputs));
  // With a disturbance, even one that does nothing, formulas compute in float32.
  std::vector<HostTensor> rounded = model.interpret(graphs, viewsOf(inputs), [](HostTensor &) {});
  std::vector<HostTensor> widened;
  if (std::ranges::any_of(exact, leastStepOf, &HostTensor::type))
    widened = model.interpretWidened(graphs, viewsOf(inputs));
  for (auto [index, expected] : llvm::enumerate(exact)) {
    double norm = compare("", expected.view(), expected.view()).expectedNorm;
    double noise = std::max(kFormulaWeight * distance(rounded[index], expected),
                            widened.empty() ? 0 : underflowNoise(expected, widened[index]));
    results.push_back({.name = model.signature().outputs[index].name,
                       .expected = std::move(expected),
                       .bound = norm * toleranceOf(model.precisionOf(index), model.allowsTf32()),
                       .noise = noise,
                       .leastNoise = INFINITY});
  }

  Shaker shake;
  for (int probe = 0; probe < kMostProbes; ++probe) {
    if (probe >= kLeastProbes && std::ranges::none_of(results, &Result::needsMoreProbes))
      break;
    shake.restart();
    std::vector<HostTensor> others = inputs;
    std::ranges::for_each(others, std::ref(shake));
    std::vector<HostTensor> moved = model.interpret(graphs, viewsOf(others), shake);
    for (auto [result, tensor] : llvm::zip_equal(results, moved)) {
      double noise = distance(tensor, result.expected);
      result.noise = std::max(result.noise, noise);
      result.leastNoise = std::min(result.leastNoise, noise);
    }
  }
}

bool Reference::Result::isWellConditioned() const { return noise <= kMostNoise * bound; }

// Where a few roundings decide the error, a few probes may all be lucky.
bool Reference::Result::needsMoreProbes() const {
  return noise > std::max(bound / 2, 2 * leastNoise);
}

bool Reference::isWellConditioned() const {
  return std::ranges::all_of(results, &Result::isWellConditioned);
}

bool Reference::check(const std::vector<HostTensor> &found) const {
  bool meetsBounds = true;
  for (auto [result, tensor] : llvm::zip_equal(results, found)) {
    // Rounding decides where its infinities are, so only its shape is known.
    if (std::isinf(result.noise) && tensor.shape == result.expected.shape) {
      meetsBounds = false;
      continue;
    }
    Difference difference = compare(result.name, tensor.view(), result.expected.view());
    bool isStrict = result.isWellConditioned();
    double bound = isStrict ? result.bound : kMostErrorPerNoise * result.noise;
    if (difference.errorNorm > bound)
      reject("check failed: '", result.name, "', which is ", isStrict ? "well" : "ill",
             "-conditioned, has norm ", difference.expectedNorm, " and noise ", result.noise,
             ". Its error is ", difference.errorNorm, ", but may be ", bound,
             "; the worst element is ", difference.worstElement);
    meetsBounds &= difference.errorNorm <= result.bound;
  }
  return meetsBounds;
}

} // namespace gnn::soak
