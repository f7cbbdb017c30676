#ifndef GNN_LIB_DRIVER_TENSORS_CHECK_H
#define GNN_LIB_DRIVER_TENSORS_CHECK_H

#include "runtime/Support/Tensor.h"

#include <functional>
#include <random>

namespace gnn::driver {

/// The distance from 1 to the next number of a float type.
double lastPlaceOf(runtime::ElementType type);

/// The largest relative error that `checkResult` passes.
double toleranceOf(runtime::ElementType precision, bool allowsTf32);

/// The norms are of the finite elements.
struct Difference {
  double errorNorm;
  double expectedNorm;
  int64_t nonFinite;
  /// Its value, its position and what was expected.
  std::string worstElement;
};

/// Rejects a result with another shape, or with NaNs or infinities in other places.
Difference compare(const std::string &name, const runtime::TensorView &found,
                   const runtime::TensorView &expected);

/// Reports `norm(found - expected) / norm(expected)` over the finite elements, and rejects one that
/// is above the tolerance of `precision`, which `allowsTf32` widens for float32.
/// NaNs and infinities must be in the same places.
///
/// A result whose terms cancel, such as the gradient of attention's key bias, is mostly rounding
/// noise. `expectedIfNudged` samples that noise, which then bounds the error instead. Its
/// probes are asked for in order. Without it, no noise is excused.
void checkResult(const std::string &name, const runtime::TensorView &found,
                 const runtime::TensorView &expected, runtime::ElementType precision,
                 bool allowsTf32,
                 const std::function<runtime::TensorView(size_t probe)> &expectedIfNudged);

/// Moves each element up or down by about a unit in its last place. A lone element
/// may be a seed, and stays.
void nudge(runtime::HostTensor &tensor, std::mt19937 &directions);

} // namespace gnn::driver

#endif
