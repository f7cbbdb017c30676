#include "lib/Driver/Tensors/Check.h"

#include "lib/CommandLine/Console.h"
#include "lib/Driver/Tensors/Print.h"

#include <cmath>
#include <iomanip>
#include <numeric>

namespace gnn::driver {
namespace {

using namespace runtime;

constexpr double kTf32Tolerance = 1e-4;
/// A result that magnifies its tensors' last bits this much is ill-conditioned.
constexpr double kLeastMagnification = 64;
/// Kernels round inside a formula too, where the interpreter rounds only each op's result.
constexpr double kMostNoiseRatio = 16;
/// An error this large is excused only if the noise is as large.
constexpr double kGrossError = 0.2;
/// One sample says little of a short vector's noise.
constexpr size_t kProbes = 3;

std::string scientific(double value, int decimals) {
  return concat(std::scientific, std::setprecision(decimals), value);
}

double distance(std::span<const double> a, std::span<const double> b) {
  return std::sqrt(std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                                         [](double x, double y) { return (x - y) * (x - y); }));
}

} // namespace

double lastPlaceOf(ElementType type) {
  if (type == ElementType::BF16)
    return 0x1p-7;
  return type == ElementType::F16 ? 0x1p-10 : 0x1p-23;
}

double toleranceOf(ElementType precision, bool allowsTf32) {
  if (precision == ElementType::F32)
    return allowsTf32 ? kTf32Tolerance : 1e-5;
  return precision == ElementType::F16 ? 3e-3 : 2e-2;
}

void nudge(HostTensor &tensor, std::mt19937 &directions) {
  std::vector<double> values = toDoubles(tensor.view());
  for (double &value : values)
    value += (directions() % 2 ? value : -value) * lastPlaceOf(tensor.type);
  if (values.size() > 1)
    fromDoubles(values, tensor.view());
}

Difference compare(const std::string &name, const TensorView &found, const TensorView &expected) {
  std::string failure = concat("check failed: '", name, "' ");
  if (found.shape != expected.shape)
    reject(failure, "has shape ", describe(found.shape), ", but the interpreter gives ",
           describe(expected.shape));
  std::vector<double> values = toDoubles(found);
  std::vector<double> reference = toDoubles(expected);
  auto describeElement = [&](int64_t i) {
    return concat(values[i], " at ", describePosition(i, found.shape),
                  ", where the interpreter gives ", reference[i]);
  };

  double squaredError = 0;
  double squaredNorm = 0;
  double largestDifference = 0;
  int64_t worst = 0;
  int64_t nonFinite = 0;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (!std::isfinite(values[i]) || !std::isfinite(reference[i])) {
      if (values[i] != reference[i] && !(std::isnan(values[i]) && std::isnan(reference[i])))
        reject(failure, "has ", describeElement(i));
      ++nonFinite;
      continue;
    }
    double difference = std::abs(values[i] - reference[i]);
    squaredError += difference * difference;
    squaredNorm += reference[i] * reference[i];
    if (difference > largestDifference) {
      largestDifference = difference;
      worst = i;
    }
  }
  return {std::sqrt(squaredError), std::sqrt(squaredNorm), nonFinite,
          values.empty() ? "" : describeElement(worst)};
}

void checkResult(const std::string &name, const TensorView &found, const TensorView &expected,
                 ElementType precision, bool allowsTf32,
                 const std::function<TensorView(size_t)> &expectedIfNudged) {
  const auto [absolute, norm, nonFinite, worst] = compare(name, found, expected);
  double error = absolute == 0 ? 0 : absolute / norm;
  bool isTf32 = allowsTf32 && precision == ElementType::F32;
  double tolerance = toleranceOf(precision, allowsTf32);
  std::string measure =
      concat("has relative error ", scientific(error, 2), " (", isTf32 ? "tf32" : nameOf(precision),
             " allows ", scientific(tolerance, 0), ")");
  const char *verdict = "passed";
  if (error > tolerance) {
    auto fail = [&] {
      reject("check failed: '", name, "' ", measure, "; the worst element is ", worst);
    };
    if (!expectedIfNudged)
      fail();
    verdict = "inconclusive";
    std::vector<double> reference = toDoubles(expected);
    double noise = 0;
    for (size_t probe = 0; probe < kProbes; ++probe)
      noise = std::max(noise, distance(toDoubles(expectedIfNudged(probe)), reference));
    // Not as ratios, since the reference may be exactly zero.
    if (!std::isfinite(noise) || noise < kLeastMagnification * lastPlaceOf(precision) * norm ||
        absolute > kMostNoiseRatio * noise || (error > kGrossError && noise < kGrossError * norm))
      fail();
    measure = concat("has relative error ", scientific(error, 2),
                     ", but is ill-conditioned: ", "rounding alone changes it by ",
                     scientific(noise / norm, 2));
  }
  cli::report("check ", verdict, ": '", name, "' ", measure);
  if (nonFinite > 0)
    cli::note("'", name, "' is NaN or infinite in ", nonFinite, " of its ",
              elementCount(found.shape), " elements, as it is in the interpreter");
}

} // namespace gnn::driver
