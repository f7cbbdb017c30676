#include "lib/Conversion/EdgeLoop.h"

using namespace mlir;

namespace gnn {
namespace {

/// A group takes its edges in batches. Each lane loads the indices and single values of its own
/// slots in a batch, a batch ahead, and shuffles hand them round.
class EdgeLoop {
public:
  EdgeLoop(KernelBuilder &kernel, const Message &message, const GroupShape &shape,
           const EdgeRun &run, Expr sums)
      : kernel(kernel), message(message), shape(shape), run(run), sums(sums),
        batch(std::max(shape.lanes, shape.unroll)), slots(batch / shape.lanes),
        loaded(message.inputs.size()) {}

  void build() {
    declareIndices();
    prefetchIndices(0);
    loadDestination();
    if (run.summation == Summation::Compensated)
      errors = kernel.array("errors", kernel.f32(), shape.sumsPerLane(), /*zeroed=*/true);
    Expr longest = shape.lanes == kWarpSize
                       ? run.count
                       : kernel.let("longest", kernel.call<kernel::WarpMaxOp>(run.count));
    kernel.loop("done", 0, longest, batch, /*unroll=*/1, [&](Expr done) {
      takeIndices();
      loadSingleValues(done);
      prefetchIndices(done + batch);
      if (batch == shape.unroll)
        return sumStep(done, 0);
      Expr remaining = kernel.let("remaining", minimum(longest - done, batch));
      kernel.loop("step", 0, remaining, shape.unroll, /*unroll=*/1,
                  [&](Expr step) { sumStep(done, step); });
    });
  }

private:
  /// A lane's share of the batch's columns or edge ids.
  struct Indices {
    Expr current;
    Expr next;
  };

  bool uses(Endpoint endpoint) const {
    return llvm::any_of(message.inputs,
                        [&](const MessageInput &input) { return input.endpoint == endpoint; });
  }
  static bool isWide(const MessageInput &input) { return input.rows.width > 1; }
  const Indices &indicesOf(const MessageInput &input) const {
    return input.endpoint == Endpoint::Source ? columns : ids;
  }
  bool mayBeFilled(const MessageInput &input) const {
    return input.endpoint == Endpoint::Edge && message.loopFill;
  }
  Expr featureOf(Expr vector) const { return run.feature + vector * (shape.lanes * shape.vector); }
  Expr isInRow(Expr vector) const {
    return isWithin(featureOf(vector), run.width, shape.features());
  }

  void forEachInput(function_ref<void(const MessageInput &, Expr &)> visit) {
    for (auto [input, values] : llvm::zip(message.inputs, loaded))
      visit(input, values);
  }

  void declareIndices() {
    if (uses(Endpoint::Source))
      columns.next = kernel.array("next_columns", kernel.i32(), slots, run.zeroesRegisters);
    if (uses(Endpoint::Edge))
      ids.next = kernel.array("next_ids", kernel.i32(), slots, run.zeroesRegisters);
  }

  void prefetchIndices(Expr done) {
    kernel.unrolled("slot", slots, [&](Expr slot) {
      Expr first = done + slot * shape.lanes;
      Expr position = kernel.let("position", first + run.lane);
      Expr edge = run.begin + position;
      Expr isValid = position < run.count;
      auto fetch = [&](const Indices &indices, Expr array) {
        Expr to = indices.next + slot;
        kernel.fetch(to, array + edge, 1, isValid);
      };
      if (columns.next.isSet())
        fetch(columns, run.columns);
      if (ids.next.isSet())
        kernel.when(
            kernel.call<kernel::IsNullOp>(run.edgeIds), [&] { ids.next.store(slot, edge); },
            [&] { fetch(ids, run.edgeIds); });
    });
  }

  void takeIndices() {
    for (auto [indices, name] : {std::pair(&columns, "my_columns"), std::pair(&ids, "my_ids")}) {
      Indices &taken = *indices;
      if (!taken.next.isSet())
        continue;
      taken.current = kernel.array(name, kernel.i32(), slots);
      kernel.unrolled("slot", slots,
                      [&](Expr slot) { taken.current.store(slot, taken.next[slot]); });
    }
  }

  void loadDestination() {
    forEachInput([&](const MessageInput &input, Expr &values) {
      if (input.endpoint != Endpoint::Destination)
        return;
      if (!isWide(input)) {
        values = kernel.let("own_value", toFloat(input.rows.data[run.destination]));
        return;
      }
      values = kernel.array("own_row", input.rows.data.elementType(), shape.sumsPerLane());
      fetchRow(values, input, run.destination, 1);
    });
  }

  void loadSingleValues(Expr done) {
    forEachInput([&](const MessageInput &input, Expr &values) {
      if (input.endpoint == Endpoint::Destination || isWide(input))
        return;
      values = kernel.array("my_values", input.rows.data.elementType(), slots, run.zeroesRegisters);
      kernel.unrolled("slot", slots, [&](Expr slot) {
        Expr index = indicesOf(input).current[slot];
        Expr isValid = done + slot * shape.lanes + run.lane < run.count;
        if (mayBeFilled(input))
          isValid = both(isValid, index >= 0);
        Expr to = values + slot;
        kernel.fetch(to, input.rows.data + index, 1, isValid);
      });
    });
  }

  void fetchRow(Expr to, const MessageInput &input, Expr row, Expr isValid) {
    kernel.unrolled("v", shape.vectors, [&](Expr vector) {
      Expr target = to + vector * shape.vector;
      Expr source = input.rows.gatherAt(kernel, row, featureOf(vector));
      kernel.fetch(target, source, shape.vector, both(isValid, isInRow(vector)));
    });
  }

  Expr slotOf(Expr edge) const { return slots == 1 ? 0 : edge / shape.lanes; }

  Expr orFill(const MessageInput &input, Expr id, Expr value) {
    if (!message.loopFill || input.endpoint != Endpoint::Edge)
      return value;
    Expr isAdded = id < 0;
    return select(isAdded, kernel.number(*message.loopFill), value);
  }

  /// Starts every load of `unroll` edges, and only then uses them.
  void sumStep(Expr done, Expr step) {
    Expr left = kernel.let("left", run.count - done - step);
    SmallVector<Expr> rowIndices(message.inputs.size());
    for (auto [input, values, indices] : llvm::zip(message.inputs, loaded, rowIndices))
      if (input.endpoint != Endpoint::Destination && isWide(input)) {
        indices = kernel.array("picked", kernel.i32(), shape.unroll);
        values = kernel.array("rows", input.rows.data.elementType(),
                              shape.unroll * shape.sumsPerLane(), run.zeroesRegisters);
        fetchRows(input, step, left, indices, values);
      }
    Expr total = run.summation != Summation::Plain
                     ? kernel.array("subtotals", kernel.f32(), shape.sumsPerLane(), /*zeroed=*/true)
                     : sums;
    kernel.unrolled("edge", shape.unroll, [&](Expr edge) {
      SmallVector<Expr> singles = shareSingleValues(step, edge);
      kernel.when(edge < left, [&] {
        kernel.unrolled("i", shape.sumsPerLane(), [&](Expr i) {
          SmallVector<Expr> elements = singles;
          for (auto [input, values, indices, element] :
               llvm::zip(message.inputs, loaded, rowIndices, elements)) {
            if (indices.isSet()) {
              element = toFloat(values[edge * shape.sumsPerLane() + i]);
              element = orFill(input, indices[edge], element);
            } else if (isWide(input)) {
              element = toFloat(values[i]);
            }
          }
          total.add(i, message.compute(elements));
        });
      });
    });
    if (run.summation != Summation::Plain)
      addSubtotals(total);
  }

  void addSubtotals(Expr subtotals) {
    kernel.unrolled("i", shape.sumsPerLane(), [&](Expr i) {
      if (errors.isSet())
        addCompensated(kernel, sums, errors, i, subtotals[i]);
      else
        sums.add(i, subtotals[i]);
    });
  }

  void fetchRows(const MessageInput &input, Expr step, Expr left, Expr indices, Expr values) {
    kernel.unrolled("edge", shape.unroll, [&](Expr edge) {
      Expr mine = indicesOf(input).current[slotOf(edge)];
      indices.store(edge, kernel.shuffle(mine, step + edge, shape.lanes));
    });
    kernel.unrolled("edge", shape.unroll, [&](Expr edge) {
      Expr isValid = edge < left;
      if (mayBeFilled(input))
        isValid = both(isValid, indices[edge] >= 0);
      Expr row = kernel.let("row", indices[edge]);
      fetchRow(values + edge * shape.sumsPerLane(), input, row, isValid);
    });
  }

  /// Per input, its value on an edge, if it has one for all features.
  SmallVector<Expr> shareSingleValues(Expr step, Expr edge) {
    SmallVector<Expr> singles;
    forEachInput([&](const MessageInput &input, Expr &values) {
      Expr &single = singles.emplace_back();
      if (isWide(input))
        return;
      if (input.endpoint == Endpoint::Destination) {
        single = values;
        return;
      }
      Expr mine = toFloat(values[slotOf(edge)]);
      mine = orFill(input, indicesOf(input).current[slotOf(edge)], mine);
      single = kernel.let("value", kernel.shuffle(mine, step + edge, shape.lanes));
    });
    return singles;
  }

  KernelBuilder &kernel;
  const Message &message;
  const GroupShape &shape;
  const EdgeRun &run;
  Expr sums;
  Expr errors;
  int batch;
  int slots;
  Indices columns;
  Indices ids;
  /// Per input, what the lane holds of it.
  SmallVector<Expr> loaded;
};

} // namespace

Message describeProduct(const Matrix &features, Expr weights, Value graph) {
  Message message;
  message.inputs.push_back({Endpoint::Source, features});
  if (weights.isSet())
    message.inputs.push_back({Endpoint::Edge, {weights, 1}});
  message.compute = [](ArrayRef<Expr> elements) {
    return elements.size() == 1 ? elements[0] : elements[1] * elements[0];
  };
  if (SelfLoopsOp loops = getSelfLoops(graph))
    message.loopFill = loops.getFill();
  return message;
}

void sumEdges(KernelBuilder &kernel, const Message &message, const GroupShape &shape,
              const EdgeRun &run, Expr sums) {
  EdgeLoop(kernel, message, shape, run, sums).build();
}

} // namespace gnn
