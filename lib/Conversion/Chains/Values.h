// The values of a chain's rows: reading them, computing them, and holding them between sweeps.
#ifndef GNN_LIB_CONVERSION_CHAINS_VALUES_H
#define GNN_LIB_CONVERSION_CHAINS_VALUES_H

#include "lib/Conversion/Chains/Producers.h"
#include "lib/Conversion/Tile/RegisterTile.h"

namespace gnn {

/// What a lane keeps for a whole turn.
class TurnValues {
public:
  /// Copies the parameters into shared memory. A barrier for the whole block must follow.
  explicit TurnValues(const Walk &walk);

  /// A value that has one element in each of the lane's two rows. It is computed on first use.
  Array scalarOf(Value value);
  void setScalar(Value value, Array halves) { scalars[value] = halves; }
  Array findScalar(Value value) const { return scalars.lookup(value); }

  /// A run of a tensor from outside the chain, or of one that an earlier sweep has computed.
  Run read(RowInput input, Expr run, Expr half, Run::Load load = Run::Load::Constant) const;
  /// A run of any row of a tensor in memory.
  Run readAt(Value tensor, Expr row, Expr run, Run::Load load) const;
  void hold(Value tensor, Expr run, Expr half, const Run &values) const;
  /// `count` blocks of a tensor's rows, from number `block` on, as a product's left operand.
  Fragments readOperand(Value tensor, Expr block, int count) const;
  /// The same, of the runs that `runOf` gives.
  Fragments toOperand(Value tensor, int blocks, function_ref<Run(Expr run, Expr half)> runOf) const;

  const Walk &walk;
  const ChainPlan &plan;
  std::optional<Producers> producers;

private:
  llvm::DenseMap<Value, Array> scalars;
  llvm::DenseMap<Value, Expr> parameters;
  llvm::DenseMap<Value, OwnArrays> held;
};

/// For each run, those of the lane's distinct rows.
using LoadedRows = llvm::MapVector<RowInput, Run>;

/// What a sweep has ready for one chunk, whose runs are counted from its start.
struct ChunkValues {
  llvm::DenseMap<Value, RegisterTile> products;
  LoadedRows loaded;
};

/// Computes values for one run of one row, each tensor's only once.
struct RunValues {
  /// A tensor's elements, or those of a value in a formula.
  Run of(Value value);
  /// A product's sums, even if it has only one column.
  Run sumsOf(Value product) const;
  /// Whether the run's element `i` is one of the row's features, and not padding.
  Expr isInRow(Expr i) const {
    return layout.width == layout.padded ? 1 : turn.walk.featureOf(layout, run) + i < layout.width;
  }

  TurnValues &turn;
  const ChunkValues &chunk;
  const RowLayout &layout;
  int sweep;
  /// The run's number in the row and in the chunk.
  Expr run, runInChunk, half;
  llvm::DenseMap<RowInput, Run> known = llvm::DenseMap<RowInput, Run>();

private:
  Run ofTensor(RowInput input);
  Run compute(Value tensor);
};

} // namespace gnn

#endif
