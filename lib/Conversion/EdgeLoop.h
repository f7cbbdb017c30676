#ifndef GNN_LIB_CONVERSION_EDGELOOP_H
#define GNN_LIB_CONVERSION_EDGELOOP_H

#include "lib/Conversion/Rows.h"

namespace gnn {

/// One input of a message.
struct MessageInput {
  Endpoint endpoint;
  /// A width of 1 is one value for all features.
  Matrix rows;
};

/// What each edge adds to its destination.
struct Message {
  llvm::SmallVector<MessageInput> inputs;
  /// From an element of each input, in f32.
  std::function<Expr(llvm::ArrayRef<Expr>)> compute;
  /// The value of every edge input on an added self loop, if the graph has those.
  std::optional<llvm::APFloat> loopFill;
};

/// The message of a sparse matrix product, whose `weights` may be unset.
Message describeProduct(const Matrix &features, Expr weights, mlir::Value graph);

/// How a group of lanes covers a row. Lane l's vector v starts `(v * lanes + l) * vector` features
/// into the group's.
struct GroupShape {
  int sumsPerLane() const { return vectors * vector; }
  int features() const { return lanes * sumsPerLane(); }

  int lanes;
  int vectors;
  int vector;
  /// Edges whose loads are in flight together.
  int unroll;
};

/// How a run's messages are added. Longer runs need the later ways, which cost more.
enum class Summation : uint8_t {
  Plain,
  /// Each step's edges are summed apart first.
  Subtotals,
  /// And those subtotals are added with compensation.
  Compensated,
};

/// One lane's place in a group that sums a run of edges. Every lane of a warp must have one.
struct EdgeRun {
  Expr columns;
  /// Needed only by edge inputs. Null at run time if the edges are in the user's order.
  Expr edgeIds;
  Expr begin;
  Expr count;
  /// Any valid row, if `count` is 0.
  Expr destination;
  Expr lane;
  /// Where the lane's first vector starts, in a row of `width` features.
  Expr feature;
  int64_t width;
  /// ptxas keeps a skipped load's registers reserved from the kernel's start, unless they were
  /// zeroed. That costs instructions, but a kernel with several loops would otherwise spill.
  bool zeroesRegisters = false;
  Summation summation = Summation::Plain;
};

/// Adds the run's messages to the lane's `sums`, in the edges' order.
void sumEdges(KernelBuilder &kernel, const Message &message, const GroupShape &shape,
              const EdgeRun &run, Expr sums);

} // namespace gnn

#endif
