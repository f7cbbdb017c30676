#include "lib/Conversion/Recompute.h"

#include "mlir/Dialect/Math/IR/Math.h"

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

Recompute::Recompute(KernelBuilder &kernel, PipelineOp op) : kernel(kernel), graph(op.getTiles()) {
  SparseProduct product = op.getProduct();
  Value csr = kernel.getProgram().plan(graph, "csr");
  offsets = kernel.planArray(csr, "offsets");
  columns = kernel.planArray(csr, "columns", "csr_");
  if (product.weights)
    edgeIds = kernel.planArray(csr, "edge_ids");
  features = {kernel.tensor("features", product.features), widthOf(product.features)};
  weights = kernel.tensor("weights", product.weights);
  columnScales = kernel.tensor("column_scales", op.getLoadRows().getColumnScale());
}

void Recompute::unlessFinite(Expr row, Expr feature, Expr sums, int count) {
  Expr total = sums[0];
  for (int i = 1; i < count; ++i)
    total = total + sums[i];
  kernel.comment("0 x NaN is NaN, so such a sum may have come from a node that is no neighbour.");
  kernel.when(kernel.call<math::IsFiniteOp>(total) ^ 1, [&] {
    kernel.unrolled("i", count, [&](Expr i) { sums.store(i, 0); });
    Expr errors = kernel.array("errors", kernel.f32(), count, /*zeroed=*/true);
    Expr begin = offsets[row];
    kernel.loop("edge", begin, kernel.let("edge_end", offsets[row + 1]), 1, /*unroll=*/1,
                [&](Expr edge) { addEdge(edge, feature, sums, errors, count); });
  });
}

void Recompute::addEdge(Expr edge, Expr feature, Expr sums, Expr errors, int count) {
  Expr source = kernel.let("source", columns[edge]);
  Expr exact = kernel.array("exact", features.data.elementType(), count, /*zeroed=*/true);
  features.read(kernel, exact, source, feature, count);
  Expr weight;
  if (weights.isSet()) {
    Expr id = kernel.variable("id", edge);
    kernel.when(kernel.call<kernel::IsNullOp>(edgeIds) ^ 1, [&] { id.store(0, edgeIds[edge]); });
    weight = loadWeight(kernel, weights, id[0], graph);
  }
  kernel.unrolled("i", count, [&](Expr i) {
    Expr value = toFloat(exact[i]);
    if (weight.isSet())
      value = weight * value;
    if (columnScales.isSet())
      value = toFloat(columnScales[source]) * value;
    addCompensated(kernel, sums, errors, i, value);
  });
}

} // namespace gnn
