#ifndef GNN_RUNTIME_EXECUTION_EXECUTABLE_H
#define GNN_RUNTIME_EXECUTION_EXECUTABLE_H

#include "runtime/Execution/Signature.h"
#include "runtime/Graph/Plan.h"

#include <string>
#include <variant>
#include <vector>

namespace gnn::runtime {

/// One of a plan's counts.
struct PlanCount {
  int plan = 0;
  std::string name;
};

/// One of a plan's arrays.
struct PlanArray {
  int plan = 0;
  std::string name;
};

/// How many parts a sum over rows is cut into: one for every `rows` of them, up to `most`.
struct Parts {
  Extent extent = Count::Sources;
  int rows = 1;
  int most = 1;
};

/// A number that is known once the graph is.
using Size = std::variant<int64_t, Extent, PlanCount, Parts>;

/// Buffers are numbered through the signature's inputs, then its outputs, then the scratch.
struct BufferRef {
  int index = 0;
};

struct ScratchBuffer {
  ElementType type = ElementType::F32;
  std::vector<Size> shape;
  /// Whether it lasts as long as the program. A launch whose buffers are all kept happens once.
  bool kept = false;
};

/// Launches ceil(items / itemsPerBlock) x slabs blocks; with no items, nothing.
struct Launch {
  /// A buffer or array is passed as a pointer, and a size as a 32-bit integer.
  using Argument = std::variant<BufferRef, PlanArray, Size>;

  std::string kernel;
  int threads = 0;
  int sharedBytes = 0;
  Size items;
  int itemsPerBlock = 1;
  int slabs = 1;
  std::vector<Argument> arguments;
  /// The kernel itself waits for the step before, so it may start while that one is running.
  bool startsEarly = false;
};

/// result[n, out] = features[n, in] * transpose(weight[out, in]), accumulated in float32.
struct Matmul {
  BufferRef features;
  BufferRef weight;
  BufferRef result;
  /// The weight is [in, out].
  bool transposed = false;
};

/// Fills partials[parts, a * b] with float32 rows that add up to transpose(left[n, a]) * right[n,
/// b].
struct Outer {
  BufferRef left;
  BufferRef right;
  BufferRef partials;
};

using Step = std::variant<Launch, Matmul, Outer>;

/// A compiled model: all that the runtime sees of it. It holds for any graph.
struct Executable {
  /// Covers the layout of each kind of plan too, since the kernels depend on it.
  static constexpr int kVersion = 1;
  /// Adds several graphs, and types. A model that needs neither is saved as the first version.
  static constexpr int kVersionWithGraphs = 2;

  /// Reads a saved executable, and rejects one that is malformed or of a later version.
  static Executable deserialize(std::string_view text);
  /// Whether a file's contents are meant as an executable, rather than as MLIR.
  static bool isSerialized(std::string_view text);
  std::string serialize() const;
  /// Rejects an index or a bound that is wrong for every graph. Binding checks the rest.
  void verify() const;

  std::string name;
  /// "sm_90a" runs on compute capability 9.0 alone; "sm_80" and the like, from there up.
  std::string arch;
  Signature signature;
  /// One standalone file: the device header, then the kernels.
  std::string cuda;
  /// The model as MLIR, for the reference interpreter. The runtime doesn't read it.
  std::string model;
  std::vector<PlanFormat> plans;
  std::vector<ScratchBuffer> scratch;
  std::vector<Step> steps;
};

} // namespace gnn::runtime

#endif
