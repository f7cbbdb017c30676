#ifndef GNN_LIB_AUDIT_METERS_ENERGY_H
#define GNN_LIB_AUDIT_METERS_ENERGY_H

#include <functional>
#include <span>

namespace gnn::audit {

/// The joules that a device has used since some fixed moment. It may advance in steps as far as
/// 100 ms apart. Throws an Error of kind Unavailable if it can't be read.
using EnergyCounter = std::function<double()>;

/// The time from one of a counter's steps to a later one, in seconds, and the energy between them.
struct EnergyWindow {
  double start = 0;
  double end = 0;
  double joules = 0;
};

/// Polls the counter: lets the device's power settle, and then spans at least a second. A window
/// that didn't start and end on steps could be off by a step at each end. Throws an Error of kind
/// Unavailable if the counter stalls or goes back.
EnergyWindow watchEnergy(const EnergyCounter &counter, const std::function<double()> &clock);

/// How many batches of work fall in the window, with the fractions of those at its ends. Batch i
/// lasted from `boundaries[i]` to `boundaries[i + 1]`.
double batchesWithin(const EnergyWindow &window, std::span<const double> boundaries);

struct EnergyUse {
  double joules = 0;
  double seconds = 0;
  double batches = 0;
};

/// Calls `runBatch`, which returns once its work is done, until a window has passed. Another thread
/// reads the counter, since that can take long enough to leave the device idle.
EnergyUse measureEnergy(const EnergyCounter &counter, const std::function<void()> &runBatch);

} // namespace gnn::audit

#endif
