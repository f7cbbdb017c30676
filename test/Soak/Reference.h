#ifndef GNN_TEST_SOAK_REFERENCE_H
#define GNN_TEST_SOAK_REFERENCE_H

#include "lib/Driver/Model/ModelFile.h"

namespace gnn::soak {

/// The interpreter's results for a case, and how far rounding alone can move them. No kernel has a
/// say in either.
class Reference {
public:
  Reference(driver::ModelFile &model, std::span<const runtime::EdgeList> graphs,
            const std::vector<runtime::HostTensor> &inputs);

  /// Whether every result is held to the bound of `--check`.
  bool isWellConditioned() const;
  /// Rejects a wrong result. An ill-conditioned one has a wider bound, in proportion to its noise.
  /// Returns whether all are within the bound of `--check` even so.
  bool check(const std::vector<runtime::HostTensor> &found) const;

private:
  struct Result {
    bool isWellConditioned() const;
    bool needsMoreProbes() const;

    std::string name;
    runtime::HostTensor expected;
    /// Norms: the error that `--check` allows, and the most and least that a probe moved it.
    double bound;
    double noise;
    double leastNoise;
  };

  std::vector<Result> results;
};

} // namespace gnn::soak

#endif
