#ifndef GNN_LIB_CONVERSION_EDGES_EDGELOOP_H
#define GNN_LIB_CONVERSION_EDGES_EDGELOOP_H

#include "lib/Conversion/Edges/Lanes.h"
#include "lib/Conversion/Tile/Sums.h"

namespace gnn {

/// A group of lanes works through a run of edges, in batches. Each lane loads the indices and
/// single values of its own *slots* in a batch, a batch ahead, and shuffles hand them round. A
/// batch is taken in *steps* of `unroll` edges, whose loads all start before any is used. A step
/// has *rounds* of `dealt` edges, of which each of a head's lanes loads one's narrow values.
class EdgeLoop {
public:
  EdgeLoop(const LanePlace &place, int unroll, Value graph)
      : place(place), loops(graph), unroll(unroll), batch(std::max(place.lanes, unroll)),
        slots(batch / place.lanes) {}

  /// With a `lookup`, the rows are those of its table.
  void addInput(Endpoint endpoint, const Matrix &rows, LookupOp lookup = nullptr) {
    inputs.push_back({endpoint, rows, lookup,
                      lookup            ? Matrix("indices", lookup.getIndices())
                      : rows.width == 1 ? rows
                                        : Matrix()});
  }
  /// One value for each edge, in the order of the plan, and so with no use for the edge's id.
  void addOrderedInput(const Matrix &values) {
    addInput(Endpoint::Edge, values);
    inputs.back().isOrdered = true;
  }
  /// A source's value for each head, as number `position` of the `packed` that `rows` has for each.
  void addPackedInput(const Matrix &rows, int position, int packed) {
    addInput(Endpoint::Source, rows);
    inputs.back().position = position;
    inputs.back().packed = packed;
  }
  void build(Body consumeStep, Body finishBatch = nullptr);

  // Within a step, whose edges are counted from 0.
  Expr isValid(Expr edge) const { return edge < left; }
  /// The edges before the step.
  Expr taken() const { return done + step; }
  int rounds() const { return unroll / dealt; }
  Expr dealtEdge(Expr round) const {
    return dealt == 1 ? round : round * dealt + place.lane % dealt;
  }
  /// Single values are shuffled, so the whole warp must ask for them together. If edges are dealt,
  /// only wide inputs have an element for every edge.
  Expr elementOf(unsigned index, Expr edge, Expr i) const;
  LaneFormula formulaOn(const FormulaShape &formula, Expr edge) const;
  /// The same two for the edge that the lane is dealt.
  Expr dealtElementOf(unsigned index, Expr round, Expr i) const;
  LaneFormula formulaOnDealt(const FormulaShape &formula, Expr round) const;
  /// Whether the edge is in one of this lane's slots, and in which.
  Expr isMine(Expr edge) const { return (step + edge) % place.lanes == place.lane; }
  Expr slotOf(Expr edge) const { return slots == 1 ? 0 : edge / place.lanes; }

  // Within a batch.
  Expr isFilled(Expr slot) const { return done + slot * place.lanes + place.lane < count; }

  /// The plan's sources or edge ids. The ids are null at run time if the edges are in order.
  struct Indices {
    Expr global;
    bool isWanted() const { return wantsOwn || wantsAll || wantsDealt; }

    /// Whether each lane needs those of its own slots, all of a step's, or those that it is dealt.
    bool wantsOwn = false, wantsAll = false, wantsDealt = false;
    Array next, own, all, dealt;
  } sources, ids;

  const LanePlace &place;
  AddedLoops loops;
  int unroll, batch, slots, dealt = 1;
  Expr begin, count;
  /// Any valid row, if `count` is 0.
  Expr destination;
  /// ptxas keeps a skipped load's registers reserved from the kernel's start, unless they were
  /// zeroed. That costs instructions, but a kernel with several loops would otherwise spill.
  bool zeroesRegisters = false;

private:
  struct Input {
    bool isPerEdge() const { return endpoint == Endpoint::Source || endpoint == Endpoint::Edge; }

    Endpoint endpoint;
    Matrix matrix;
    LookupOp lookup;
    /// Set if it has one value for each edge to load: its own, or an index.
    Matrix single;
    Array singles;
    HeldRows rows;
    bool isOrdered = false;
    int position = 0, packed = 1;
  };

  bool isWide(const Input &input) const { return input.matrix.width > place.heads * input.packed; }
  const Indices &indicesOf(const Input &input) const {
    return input.endpoint == Endpoint::Source ? sources : ids;
  }
  AddedLoops loopsOf(const Input &input) const {
    return input.endpoint == Endpoint::Edge ? loops : AddedLoops();
  }
  /// Where the single value of one of the lane's slots is.
  Expr indexOf(const Input &input, Expr slot) const;
  Expr singleOf(const Input &input, Expr edge) const;
  void prefetchIndices(Expr first);
  void startBatch();
  void fetchStep();

  SmallVector<Input, 2> inputs;
  /// The edges before this batch, those of it before this step, and those from this step on.
  Expr done, step, left;
};

/// How a run's messages are added. Longer runs need the later ways, which cost more.
enum class Summation : uint8_t { Plain, StepSubtotals, CompensatedSubtotals };

/// A lane's sums, to which an edge loop adds a step at a time.
struct RunningSums {
  /// Calls `add` with each of the step's rounds, and the array to add its messages to.
  void addStep(const EdgeLoop &edges, function_ref<void(Expr round, Array total)> add) const;
  /// The sums take the factors in turn.
  void scale(Array factors) const;

  Array sums;
  Summation summation;
  Array errors =
      summation == Summation::CompensatedSubtotals ? zeros("errors", sums.size) : Array();
};

} // namespace gnn

#endif
