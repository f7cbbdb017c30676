#include "lib/Conversion/Output/Redo.h"

#include "lib/Conversion/Windows/ScoreFormula.h"

namespace gnn {

Redo::Redo(AggregateOp op, Value result)
    : form(ScoreForm::match(op)), isAttention(isSoftmax(op)), loops(op.getGraph()) {
  SmallVector<Value> results = getYieldedResults(op);
  message = op.getBody()->back().getOperand(llvm::find(results, result) - results.begin());
  Value graph = op.getGraph();
  SparseProduct product =
      form ? SparseProduct{form->tensorOf(form->value), nullptr} : op.matchProduct();
  offsets = csrArray(graph, "offsets");
  columns = csrArray(graph, "columns", "csr_");
  if (product.weights || (form && form->needsEdgeIds()))
    edgeIds = csrArray(graph, "edge_ids", form ? "csr_" : "");
  features = {form ? "values" : "features", product.features};
  weights = pointerTo("weights", product.weights);
  columnScales = pointerTo("column_scales", op.getColumnScale());
}

void Redo::unlessFinite(Expr row, Expr feature, Array sums, Expr divisor) const {
  when(hasNonFinite(sums), [&] {
    EdgeRange edges = edgesOf(row);
    Array part = addEdges(row, edges, feature, sums.size);
    Expr scale;
    if (isAttention)
      scale = let("scale", select(edges.first < edges.second,
                                  (divisor.isSet() ? divisor : 1) / part[sums.size], 0));
    sums.fill([&](Expr i) { return times(part[i], scale); });
  });
}

Array Redo::startPart(int count) const {
  Array part = zeros("exact_sums", partSize(count));
  if (isAttention)
    part.store(count + 1, identityOf(Reducer::Softmax));
  return part;
}

Array Redo::addEdges(Expr row, EdgeRange edges, Expr feature, int count) const {
  Array part = startPart(count);
  if (form)
    sumMessages(row, edges, feature, part.part(0, count));
  else
    sum(edges, feature, part);
  return part;
}

Array Redo::addParts(Expr first, int partCount, int stride, int count) const {
  CompensatedSums whole{startPart(count)};
  for (Expr index : Loop("share", 0, partCount)) {
    Array part(let("part", first + index * stride), partSize(count));
    if (isAttention)
      mergeSoftmax(whole.sums + (count + 1), whole.sums.part(0, count + 1), part[count + 1], part);
    else
      whole.addAll(part, count);
  }
  return whole.sums;
}

Expr Redo::weightOf(Expr edge) const {
  Expr id = edgeIdAt(edgeIds, edge),
       weight = variable("weight", loops.exist() ? loops.fill() : number(0));
  when(loops.hasRow(id), [&] { weight.set(toFloat(weights[id])); });
  return *weight;
}

Expr Redo::multiplyRows(const Edge &edge, Expr head) const {
  int64_t headWidth = form->shape.headWidth();
  Expr query =
      let("query",
          Matrix("queries", form->tensorOf(form->query)).at(edge.destination, head * headWidth));
  Expr key =
      let("key", Matrix("keys", form->tensorOf(form->key)).at(edge.source, head * headWidth));
  Expr dot = variable("dot", number(0));
  int piece = elementsPerAccess(form->element());
  for (Expr first : Loop("first", 0, headWidth, piece)) {
    Array left = Array("left", form->element(), piece).fetch(query + first);
    Array right = Array("right", form->element(), piece).fetch(key + first);
    for (Expr i : unrolled("i", piece))
      dot.add(0, left(i) * right(i));
  }
  return *dot;
}

/// Attention takes a softmax of its own, as the caller's scores are long gone.
void Redo::sumMessages(Expr row, EdgeRange edges, Expr feature, Array sums) const {
  int count = sums.size;
  Expr head = let("head", feature / form->shape.headWidth());
  CompensatedSums exact{sums};
  redoSums(sums, edges.first, edges.second, 1, [&](Expr edge) {
    ScoreFormula formula(*form, head, row);
    formula.edge.source = let("source", columns[edge]);
    formula.edge.id = edgeIds.isSet() ? edgeIdAt(edgeIds, edge) : Expr();
    formula.dot = isAttention && form->key ? multiplyRows(formula.edge, head) : Expr();
    Array values = features.read(formula.edge.source, feature, count, /*zeroed=*/true);
    Array messages = floats("messages", count + 1);
    messages.part(0, count).fill([&](Expr i) {
      ScoreFormula onValue = formula;
      onValue.known[form->value] = values(i);
      return onValue(message);
    });
    if (!isAttention)
      return exact.addAll(messages, count);
    messages.store(count, 1);
    mergeSoftmax(sums + (count + 1), sums.part(0, count + 1), formula(form->score), messages);
  });
}

/// Starts the loads of a batch of edges before it adds the first of them.
void Redo::sum(EdgeRange edges, Expr feature, Array sums) const {
  int count = sums.size, bytes = bytesOf(features.element());
  // More would take registers from the rest of the kernel, which has fewer if its rows are narrow.
  int batch = std::clamp((features.width * bytes >= 256 ? 64 : 32) / (count * bytes), 1, 8);
  CompensatedSums exact{sums};
  auto fillPadding = [&](double value) {
    if (features.width % count != 0)
      for (Expr i : unrolled("i", count))
        when(feature + i >= features.width, [&] { sums.store(i, number(value)); });
  };
  fillPadding(NAN); // Sums past the row's end must not keep the loop going.
  redoSums(sums, edges.first, edges.second, batch, [&](Expr first) {
    Expr last = let("last", edges.second - first - 1);
    Array rows("exact", features.element(), batch * count, /*zeroed=*/true);
    Array ownWeights = floats("own_weights", batch), ownScales = floats("own_scales", batch);
    for (Expr k : unrolled("k", batch)) {
      // Past the row's end, its last edge is read again, so that no load waits for a branch.
      Expr edge = let("edge", first + minimum(k, last)), source = let("source", columns[edge]);
      features.read(source, feature, rows.part(k, count));
      if (weights.isSet())
        ownWeights.store(k, weightOf(edge));
      if (columnScales.isSet())
        ownScales.store(k, toFloat(columnScales[source]));
    }
    for (Expr k : unrolled("k", batch)) {
      auto addend = [&](Expr i) {
        Expr value = times(weights.isSet() ? ownWeights[k] : Expr(), rows(k * count + i));
        return times(columnScales.isSet() ? ownScales[k] : Expr(), value);
      };
      when(last >= k, [&] { exact.addAll(addend, count); });
    }
  });
  fillPadding(0);
}

} // namespace gnn
