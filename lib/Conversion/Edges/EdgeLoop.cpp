#include "lib/Conversion/Edges/EdgeLoop.h"

#include "lib/Conversion/Rows/Tables.h"

namespace gnn {

void EdgeLoop::build(Body consumeStep, Body finishBatch) {
  for (const Input &input : inputs)
    if (input.isPerEdge() && !input.isOrdered) {
      Indices &indices = input.endpoint == Endpoint::Source ? sources : ids;
      (isWide(input)            ? indices.wantsAll
       : input.matrix.width > 1 ? indices.wantsDealt
                                : indices.wantsOwn) = true;
    }
  for (Indices *indices : {&sources, &ids})
    if (indices->isWanted())
      indices->next =
          Array(indices == &ids ? "next_ids" : "next_sources", i32(), slots, zeroesRegisters);
  prefetchIndices(0);
  for (Input &input : inputs)
    if (!input.isPerEdge())
      (input.rows = HeldRows(place, input.matrix))
          .fetch(0, input.endpoint == Endpoint::Parameter ? 0 : destination, 1);
  Expr longest = place.lanes == kWarpSize ? count : let("longest", emit<kernel::WarpMaxOp>(count));
  for (Expr before : Loop("done", 0, longest, batch)) {
    done = before;
    startBatch();
    prefetchIndices(done + batch);
    for (Expr first :
         batch == unroll
             ? unrolled("step", 1)
             : Loop("step", 0, let("remaining", minimum(longest - done, batch)), unroll)) {
      step = first;
      fetchStep();
      consumeStep();
    }
    if (finishBatch)
      finishBatch();
  }
}

void EdgeLoop::prefetchIndices(Expr first) {
  for (Expr slot : unrolled("slot", slots)) {
    Expr position = let("position", first + slot * place.lanes + place.lane);
    Expr edge = begin + position, isValid = position < count;
    if (sources.next.isSet())
      sources.next.part(slot, 1).fetch(sources.global + edge, isValid);
    if (ids.next.isSet())
      when(
          emit<kernel::IsNullOp>(ids.global), [&] { ids.next.store(slot, edge); },
          [&] { ids.next.part(slot, 1).fetch(ids.global + edge, isValid); });
  }
}

void EdgeLoop::startBatch() {
  for (Indices *indices : {&sources, &ids})
    if (indices->next.isSet())
      indices->own = words(indices == &ids ? "my_ids" : "my_sources", slots).fill([&](Expr slot) {
        return indices->next[slot];
      });
  for (Input &input : inputs) {
    if (!input.isPerEdge() || !input.single.isSet())
      continue;
    input.singles =
        Array("my_values", input.single.element(), slots, zeroesRegisters || input.lookup);
    for (Expr slot : unrolled("slot", slots)) {
      Expr index = indexOf(input, slot);
      input.singles.part(slot, 1).fetch(input.single.at(index),
                                        isFilled(slot) && loopsOf(input).hasRow(index));
    }
  }
}

void EdgeLoop::fetchStep() {
  left = let("left", count - done - step);
  for (Indices *indices : {&sources, &ids}) {
    auto pick = [&](Expr edge) {
      return shuffle(indices->own[slotOf(edge)], step + edge, place.lanes);
    };
    if (indices->wantsAll || (indices->wantsDealt && dealt == 1))
      indices->dealt = indices->all = words("picked", unroll).fill(pick);
    if (indices->wantsDealt && dealt > 1)
      indices->dealt =
          words("dealt", rounds()).fill([&](Expr round) { return pick(dealtEdge(round)); });
  }
  HeldRows packedRows;
  for (Input &input : inputs) {
    if (input.position > 0)
      input.rows = packedRows;
    if (!input.isPerEdge() || input.matrix.width == 1 || input.position > 0)
      continue;
    Array rows = isWide(input) ? indicesOf(input).all : indicesOf(input).dealt;
    input.rows = HeldRows(place, input.matrix, rows.size, zeroesRegisters, input.packed);
    packedRows = input.packed > 1 ? input.rows : packedRows;
    for (Expr slot : unrolled("edge", rows.size)) {
      Expr row = let("row", rows[slot]), edge = isWide(input) ? slot : dealtEdge(slot);
      input.rows.fetch(slot, input.lookup ? tableRowOf(input.lookup, singleOf(input, edge)) : row,
                       isValid(edge) && loopsOf(input).hasRow(row));
    }
  }
}

Expr EdgeLoop::elementOf(unsigned index, Expr edge, Expr i) const {
  const Input &input = inputs[index];
  if (!input.isPerEdge())
    return input.rows.element(0, i);
  if (isWide(input))
    return loopsOf(input).orFill(indicesOf(input).all[edge], input.rows.element(edge, i));
  assert(dealt == 1 && "only one lane has this value");
  return dealtElementOf(index, edge, i);
}

Expr EdgeLoop::dealtElementOf(unsigned index, Expr round, Expr i) const {
  const Input &input = inputs[index];
  if (!input.isPerEdge() || isWide(input))
    return elementOf(index, round, i);
  if (input.matrix.width == 1)
    return singleOf(input, dealtEdge(round));
  return loopsOf(input).orFill(indicesOf(input).dealt[round],
                               input.rows.element(round, input.position));
}

Expr EdgeLoop::indexOf(const Input &input, Expr slot) const {
  return input.isOrdered ? begin + done + slot * place.lanes + place.lane
                         : indicesOf(input).own[slot];
}

Expr EdgeLoop::singleOf(const Input &input, Expr edge) const {
  Expr mine = loopsOf(input).orFill(indexOf(input, slotOf(edge)), input.singles(slotOf(edge)));
  return let("value", shuffle(mine, step + edge, place.lanes));
}

LaneFormula EdgeLoop::formulaOn(const FormulaShape &formula, Expr edge) const {
  auto pick = [&](const Indices &indices) { return indices.wantsAll ? indices.all[edge] : Expr(); };
  return {formula,
          place,
          [this, edge](unsigned input, Expr i) { return elementOf(input, edge, i); },
          {pick(sources), destination, pick(ids), loops}};
}

LaneFormula EdgeLoop::formulaOnDealt(const FormulaShape &formula, Expr round) const {
  auto pick = [&](const Indices &indices) {
    return indices.wantsDealt || (indices.wantsAll && dealt == 1) ? indices.dealt[round] : Expr();
  };
  return {formula,
          place,
          [this, round](unsigned input, Expr i) { return dealtElementOf(input, round, i); },
          {pick(sources), destination, pick(ids), loops}};
}

void RunningSums::addStep(const EdgeLoop &edges, function_ref<void(Expr, Array)> add) const {
  Array total = summation == Summation::Plain ? sums : zeros("subtotals", sums.size);
  for (Expr round : unrolled(edges.dealt > 1 ? "round" : "edge", edges.rounds()))
    add(round, total);
  if (errors.isSet())
    CompensatedSums{sums, errors}.addAll(total, sums.size);
  else if (summation != Summation::Plain)
    sums.addAll(total);
}

void RunningSums::scale(Array factors) const {
  for (Expr i : unrolled("i", sums.size))
    for (const Array &array : {sums, errors})
      if (array.isSet())
        array.store(i, array[i] * factors[i % factors.size]);
}

} // namespace gnn
