#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Evaluation.h"

namespace gnn {

void redoBlocks(ProgramBuilder &program, TypedCombineOp op) {
  KernelBuilder kernel(program, "redo_blocks", kChunkThreads,
                       "Multiplies each row that has a NaN again, block by block.");
  Value graph = op.getGraph();
  Matrix in("in", op.getFeatures()), weights("matrices", op.getWeight()),
      out("out", op.getResult());
  int64_t inputs = in.width / op.getBlocks(), outputs = out.width / op.getBlocks();
  auto redo = [&](Expr position, Expr edge) {
    Expr type = findDestination(graph, position);
    Expr row = op.getRows() == Endpoint::Source ? csrArray(graph, "columns")[position] : edge;
    Expr features = let("features", in.at(row)), matrix = let("matrix", weights.at(type));
    for (Expr output : Loop("output", 0, out.width)) {
      Expr sum = variable("sum", number(0));
      for (Expr i : Loop("i", 0, inputs)) {
        Expr input = let("input", output / outputs * inputs + i);
        Expr index = op.getTransposed() ? input * outputs + output % outputs : output * inputs + i;
        sum.add(0, toFloat(features[input]) * toFloat(matrix[index]));
      }
      out.at(edge, output).set(*sum);
    }
  };
  Expr count = countGoodEdges(graph);
  forEachChunk(program.rowsOf(op), 1, 1, [&](Expr position, Expr) {
    when(position < count, [&] {
      Expr edge = let("edge", edgeIdAt(csrArray(graph, "edge_ids"), position));
      // Whichever block it came from, it has reached the first or the last.
      Expr ends = let("ends", toFloat(*out.at(edge)) + toFloat(*out.at(edge, out.width - 1)));
      when(ends != ends, [&] { redo(position, edge); }); // NOLINT(misc-redundant-expression)
    });
  });
}

} // namespace gnn
