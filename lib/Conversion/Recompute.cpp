#include "lib/Conversion/Recompute.h"

#include "lib/Conversion/Epilogue.h"
#include "lib/Conversion/Softmax.h"
#include "lib/Conversion/TileFormula.h"

using namespace mlir;

namespace gnn {

/// An id of -1 is a self loop that `graph` added.
static Expr loadWeight(KernelBuilder &kernel, Expr weights, Expr id, Value graph) {
  SelfLoopsOp loops = getSelfLoops(graph);
  if (!loops)
    return kernel.let("weight", toFloat(weights[id]));
  Expr weight = kernel.variable("weight", kernel.number(loops.getFill()));
  kernel.when(id >= 0, [&] { weight.store(0, toFloat(weights[id])); });
  return weight[0];
}

Recompute::Recompute(KernelBuilder &kernel, Operation *op) : kernel(kernel) {
  auto pipeline = gnn::isSoftmax(op) ? nullptr : cast<AggregateOp>(op);
  if (!pipeline)
    attention = ScoreForm::match(cast<EdgeOp>(op));
  graph = cast<EdgeOp>(op).getGraph();
  SparseProduct product = attention ? SparseProduct{attention->tensorOf(attention->value), nullptr}
                                    : pipeline.matchProduct();
  Value csr = kernel.getProgram().plan(graph, "csr");
  offsets = kernel.planArray(csr, "offsets");
  columns = kernel.planArray(csr, "columns", "csr_");
  if (product.weights || (attention && attention->needsEdgeIds()))
    edgeIds = kernel.planArray(csr, "edge_ids", attention ? "csr_" : "");
  features = {kernel.tensor(attention ? "values" : "features", product.features),
              widthOf(product.features)};
  weights = kernel.tensor("weights", product.weights);
  if (pipeline)
    columnScales = kernel.tensor("column_scales", pipeline.getColumnScale());
}

void Recompute::unlessFinite(Expr row, Expr feature, Expr sums, int count, Expr divisor) {
  kernel.comment("0 x NaN is NaN, so such a sum may have come from a node that is no neighbour.");
  kernel.when(hasNonFinite(kernel, sums, count), [&] {
    EdgeRange edges = edgesOf(row);
    Expr part = addEdges(row, edges, feature, count);
    Expr scale;
    if (attention) {
      Expr hasEdges = edges.begin < edges.end;
      scale = (divisor.isSet() ? divisor : 1) / part[count];
      scale = kernel.let("scale", select(hasEdges, scale, 0));
    }
    kernel.unrolled("i", count,
                    [&](Expr i) { sums.store(i, attention ? part[i] * scale : part[i]); });
  });
}

Recompute::EdgeRange Recompute::edgesOf(Expr row) {
  return {kernel.let("edge_begin", offsets[row]), kernel.let("edge_end", offsets[row + 1])};
}

Expr Recompute::startPart(int count) {
  Expr part = kernel.array("exact_sums", kernel.f32(), partSize(count), /*zeroed=*/true);
  if (attention)
    part.store(count + 1, identityOf(kernel, Reducer::Softmax));
  return part;
}

Expr Recompute::addEdges(Expr row, EdgeRange edges, Expr feature, int count) {
  Expr part = startPart(count);
  if (attention)
    attend(row, edges, feature, part, count);
  else
    sum(edges, feature, part, count);
  return part;
}

Expr Recompute::addParts(Expr first, int partCount, int stride, int count) {
  Expr whole = startPart(count);
  Expr errors = attention ? Expr() : kernel.array("errors", kernel.f32(), count, /*zeroed=*/true);
  kernel.loop("share", 0, partCount, 1, /*unroll=*/1, [&](Expr index) {
    Expr part = kernel.let("part", first + index * stride);
    if (!attention)
      return kernel.unrolled("i", count,
                             [&](Expr i) { addCompensated(kernel, whole, errors, i, part[i]); });
    Expr peak = whole + (count + 1);
    mergeSoftmax(kernel, peak, whole, count + 1, part[count + 1], [&](Expr i) { return part[i]; });
  });
  return whole;
}

Expr Recompute::idOf(Expr edge) {
  Expr id = kernel.variable("id", edge);
  kernel.when(kernel.call<kernel::IsNullOp>(edgeIds) ^ 1, [&] { id.store(0, edgeIds[edge]); });
  return id[0];
}

Expr Recompute::multiplyRows(Expr destination, Expr source, Expr head) {
  int64_t headWidth = attention->shape.headWidth();
  auto rowOf = [&](StringRef name, BlockArgument input, Expr row) {
    Matrix rows{kernel.tensor(name, attention->tensorOf(input)), features.width};
    return kernel.let("row", rows.at(row, head * headWidth));
  };
  Expr query = rowOf("queries", attention->query, destination);
  Expr key = rowOf("keys", attention->key, source);
  Expr dot = kernel.variable("dot", kernel.number(APFloat(0.0F)));
  int piece = elementsPerAccess(attention->tensorOf(attention->key));
  kernel.loop("first", 0, headWidth, piece, /*unroll=*/1, [&](Expr first) {
    Expr pieces = kernel.array("pieces", attention->element(), 2 * piece);
    kernel.fetch(pieces, query + first, piece);
    Expr keyPiece = pieces + piece;
    kernel.fetch(keyPiece, key + first, piece);
    kernel.unrolled("i", piece, [&](Expr i) {
      Expr left = toFloat(pieces[i]);
      dot.add(0, left * toFloat(keyPiece[i]));
    });
  });
  return dot[0];
}

/// A softmax of its own, as the caller's scores are long gone.
void Recompute::attend(Expr row, EdgeRange edges, Expr feature, Expr part, int count) {
  Expr head = kernel.let("head", feature / attention->shape.headWidth());
  Expr peak = kernel.let("peak", part + (count + 1));
  loopUntilAllNaN(kernel, "edge", edges.begin, edges.end, 1, part, count, [&](Expr edge) {
    TileFormula formula(kernel, *attention);
    formula.head = head;
    formula.destination = row;
    formula.source = kernel.let("source", columns[edge]);
    if (edgeIds.isSet())
      formula.edgeId = idOf(edge);
    if (attention->key)
      formula.dot = multiplyRows(row, formula.source, head);
    Expr values = kernel.array("exact", features.data.elementType(), count, /*zeroed=*/true);
    features.read(kernel, values, formula.source, feature, count);
    Expr messages = kernel.array("messages", kernel.f32(), count + 1);
    kernel.unrolled("i", count, [&](Expr i) {
      TileFormula message = formula;
      message.feature = toFloat(values[i]);
      messages.store(i, message.evaluate(attention->message));
    });
    messages.store(count, 1);
    mergeSoftmax(kernel, peak, part, count + 1, formula.evaluate(attention->score),
                 [&](Expr i) { return messages[i]; });
  });
}

/// Starts the loads of a batch of edges before it adds the first of them.
void Recompute::sum(EdgeRange edges, Expr feature, Expr sums, int count) {
  constexpr int kLargestBatch = 8;
  Type element = features.data.elementType();
  // More would take registers from the rest of the kernel, which has fewer if its rows are narrow.
  int batchBytes = features.width * bytesOf(element) >= 256 ? 64 : 32;
  int batch = std::clamp(batchBytes / (count * bytesOf(element)), 1, kLargestBatch);
  Expr errors = kernel.array("errors", kernel.f32(), count, /*zeroed=*/true);
  auto fillPadding = [&](float value) {
    if (features.width % count != 0)
      kernel.unrolled("i", count, [&](Expr i) {
        kernel.when(feature + i >= features.width,
                    [&] { sums.store(i, kernel.number(APFloat(value))); });
      });
  };
  // Sums past the row's end must not keep the loop going.
  fillPadding(NAN);
  auto [begin, end] = edges;
  loopUntilAllNaN(kernel, "first_edge", begin, end, batch, sums, count, [&](Expr first) {
    Expr last = kernel.let("last", end - first - 1);
    Expr exact = kernel.array("exact", element, batch * count, /*zeroed=*/true);
    auto arrayFor = [&](Expr input, StringRef name) {
      return input.isSet() ? kernel.array(name, kernel.f32(), batch) : Expr();
    };
    Expr ownWeights = arrayFor(weights, "own_weights");
    Expr ownScales = arrayFor(columnScales, "own_scales");
    kernel.unrolled("k", batch, [&](Expr k) {
      // Past the row's end, its last edge is read again, so that no load waits for a branch.
      Expr edge = kernel.let("edge", first + minimum(k, last));
      Expr source = kernel.let("source", columns[edge]);
      features.read(kernel, exact + k * count, source, feature, count);
      if (weights.isSet())
        ownWeights.store(k, loadWeight(kernel, weights, idOf(edge), graph));
      if (columnScales.isSet())
        ownScales.store(k, toFloat(columnScales[source]));
    });
    kernel.unrolled("k", batch, [&](Expr k) {
      kernel.when(last >= k, [&] {
        kernel.unrolled("i", count, [&](Expr i) {
          Expr value = toFloat(exact[k * count + i]);
          for (Expr factors : {ownWeights, ownScales})
            if (factors.isSet())
              value = factors[k] * value;
          addCompensated(kernel, sums, errors, i, value);
        });
      });
    });
  });
  fillPadding(0);
}

} // namespace gnn
