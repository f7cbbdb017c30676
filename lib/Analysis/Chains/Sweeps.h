// Orders a chain's work on a row into sweeps. A sweep is one loop over the row's features. A
// product or a head sum needs its whole operand, so whatever uses it waits for a later sweep.
#ifndef GNN_LIB_ANALYSIS_CHAINS_SWEEPS_H
#define GNN_LIB_ANALYSIS_CHAINS_SWEEPS_H

#include "lib/Analysis/Chains/Legality.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace gnn {

/// What a sweep does with each element of `value`, which is a tensor or a value in a formula.
struct Task {
  enum class Kind : uint8_t {
    /// Only computes it, for a later sweep.
    Hold,
    Store,
    /// Reduces the row to the one value `result`: a head op's, or that of a product of width 1.
    Total,
    /// Adds it to the tensor `result`, of a `gnn.sum_rows` or a `gnn.aggregate`.
    SumRows,
    Aggregate,
    /// Puts it in shared memory, for the `gnn.outer`s that read it.
    Factor,
  };

  Kind kind;
  mlir::Value value, result;
  /// Set for a softmax.
  mlir::Value score = nullptr;

  llvm::SmallVector<mlir::Value> getValues() const {
    return score ? llvm::SmallVector<mlir::Value>{value, score} : llvm::SmallVector{value};
  }
};

struct Sweep {
  /// It has at most one aggregation, whose messages go straight to shared memory.
  bool aggregates() const {
    return llvm::any_of(tasks, [](const Task &task) { return task.kind == Task::Kind::Aggregate; });
  }

  int64_t width;
  llvm::SmallVector<Task> tasks;
  llvm::SmallVector<ProductOp> products;
  /// What it needs besides the products' operands: values that have one element in a row, the rows
  /// of tensors from outside the chain, and those that earlier sweeps have computed.
  llvm::SetVector<mlir::Value> scalars;
  llvm::SetVector<RowInput> loads;
  llvm::SetVector<mlir::Value> earlier;
  /// Every value that it computes or reads.
  llvm::SetVector<mlir::Value> used;
};

/// The sweeps that compute a tensor's row, and that last read it.
struct Lifetime {
  int first, last;
};

class Sweeps {
public:
  /// Whether products that no task needs together should still share a sweep.
  using Sharing = std::function<bool(llvm::ArrayRef<ProductOp>)>;

  /// `steps` are a chain's ops, in order, without those that rearrange parameters.
  Sweeps(llvm::ArrayRef<mlir::Operation *> steps, int mostProducts, Sharing paysToShare);

  /// Whether a step computes this tensor.
  bool isInside(mlir::Value tensor) const { return steps.contains(tensor.getDefiningOp()); }
  /// Whether anything but the steps reads it.
  bool isStored(mlir::Value tensor) const;
  /// The rows from outside the chain, in the order that they are first needed.
  llvm::SetVector<RowInput> findInputs() const;
  /// The elements in a row of a tensor or of a formula's value.
  int64_t widthOfValue(mlir::Value value) const;
  /// What a formula's argument stands for. Its ends are those of `graph`.
  RowInput inputOf(mlir::BlockArgument argument) const;
  /// Whether it is a float that is computed once for a whole row.
  bool isScalar(mlir::Value value) const;

  llvm::SetVector<mlir::Operation *> steps;
  /// The graph whose edges are the rows, in the direction of the aggregations. Null if none is
  /// read.
  mlir::Value graph;
  /// The aggregations' graph, if there are any. It is `graph`, unless the products are typed.
  mlir::Value segmentGraph;
  /// Whether the products are typed. The graph's destinations are then the types.
  bool isTyped = false;
  /// Which row each product's operand is read at.
  llvm::DenseMap<mlir::Value, Endpoint> operandRows;
  llvm::SmallVector<OuterOp> outers;
  llvm::SetVector<mlir::Value> factors;
  llvm::SmallVector<Sweep, 0> list;
  llvm::MapVector<mlir::Value, Lifetime> lifetimes;

private:
  void addTasksOf(mlir::Operation *step);
  void add(Task task, int64_t width);
  /// The first sweep that can have them.
  int findEarliest(llvm::ArrayRef<mlir::Value> values);
  /// Those that computing the values would add to a sweep.
  llvm::SmallVector<ProductOp> findNewProducts(llvm::ArrayRef<mlir::Value> values) const;
  void use(mlir::Value value, int sweep);
  void useProduct(ProductOp product, int sweep);
  /// The values of the same row and column that it is computed from.
  llvm::SmallVector<mlir::Value> partsOf(mlir::Value value) const;

  int mostProducts;
  Sharing paysToShare;
  llvm::DenseMap<mlir::Value, int64_t> formulaWidths;
  llvm::DenseMap<mlir::Value, int> totalSweeps;
};

} // namespace gnn

#endif
