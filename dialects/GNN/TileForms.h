// What Tensor Core tiles can compute.
#ifndef GNN_DIALECTS_GNN_TILEFORMS_H
#define GNN_DIALECTS_GNN_TILEFORMS_H

#include "dialects/GNN/Formula.h"

namespace gnn {

/// GAT's score: `leaky_relu(source + destination)`, of two inputs.
struct AdditiveScore {
  mlir::BlockArgument source, destination;
  /// A constant from 0 to 1, or a parameter of one value, which may be anything. Null means 1.
  mlir::Value slope;
};

/// Attention, an edge map or a sum with computed weights, as tiles compute it. A formula's whole
/// rows may appear only in the dot product `head_sum(query * key)` and as the `value` in messages,
/// each times any per-head factors. All else is evaluated on one head of one edge at a time.
struct ScoreForm {
  /// Nothing for a sparse product, or for a reducer that is no softmax, sum or mean.
  static std::optional<ScoreForm> match(EdgeOp op);

  mlir::Value tensorOf(mlir::BlockArgument input) const;
  Endpoint endpointOf(mlir::BlockArgument input) const;
  /// The inputs in use that have one value, or one for each head.
  llvm::SmallVector<mlir::BlockArgument> narrowInputs(Endpoint endpoint) const;
  /// The sources' tensors that a stage holds rows of: the keys first, and the values last.
  llvm::SmallVector<mlir::Value> stagedTensors() const;
  /// The type of the queries, keys and values.
  mlir::Type element() const;
  /// Whether the formula has edge inputs or random numbers.
  bool needsEdgeIds() const;
  /// Whether any message is more than the value itself.
  bool hasFactor() const { return llvm::count(messages, value) < std::ssize(messages); }

  EdgeOp op;
  FormulaShape shape;
  /// Why tiles can't compute the op; if it isn't empty, nothing below may be used.
  llvm::StringRef obstacle;
  /// What an edge map yields, or attention's score. A sum has none.
  mlir::Value score;
  /// Null without a dot product.
  mlir::BlockArgument query, key;
  /// What an aggregation adds up: each is the value times a factor, or has one value for each head.
  llvm::SmallVector<mlir::Value, 1> messages;
  /// Null unless a message is a whole row.
  mlir::BlockArgument value;
  /// Set if attention has such a score, and nothing else in its formula.
  std::optional<AdditiveScore> additive;

private:
  explicit ScoreForm(EdgeOp op) : op(op), shape(op) {}
  llvm::StringRef analyze();
  llvm::StringRef analyzeMessages();
  bool isSlope(mlir::Value factor) const;
  std::optional<AdditiveScore> matchAdditive() const;
};

/// Why a ScoreForm can't visit only its tiles' edges; empty if it can.
llvm::StringRef getSkippingObstacle(const ScoreForm &form);

/// Why tiles can't compute an op; empty if they can.
llvm::StringRef getTilingObstacle(EdgeOp op);

/// Whether a formula's value is computed from one that `matches`, or is one.
bool dependsOn(mlir::Value value, llvm::function_ref<bool(mlir::Value)> matches);

} // namespace gnn

#endif
