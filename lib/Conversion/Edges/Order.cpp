#include "lib/Conversion/Lowerings.h"
#include "lib/Conversion/Rows/Chunks.h"
#include "lib/Conversion/Tile/Evaluation.h"

namespace gnn {

Value listDestinations(ProgramBuilder &program, Value graph, Value edges) {
  Value &list = program.edgeDestinations[program.plan(graph, "csr")];
  if (list)
    return list;
  list = program.allocate(edges, 1, program.getBuilder().getI32Type()).data;
  list.getDefiningOp<host::AllocOp>().setKept(true);
  KernelBuilder kernel(program, "destinations", kChunkThreads, "Finds each edge's destination.");
  Expr out = parameter("out", list);
  forEachChunk(edges, 1, 1,
               [&](Expr edge, Expr) { out.store(edge, findDestination(graph, edge)); });
  return list;
}

Buffer orderEdgeValues(ProgramBuilder &program, Value values, Value graph, Value plan) {
  // Adjacent lanes take adjacent edges, whose values are often in one cache line.
  constexpr int kPerThread = 8, kPerBlock = kPerThread * kChunkThreads;
  bool isTiled = isa<TilesType>(graph.getType());
  Value total = program.count(plan, isTiled ? "tile_edges" : "edge_ids");
  // A loop's value may not fit 16 bits. Only Tensor Cores need it in those.
  AddedLoops loops(graph);
  Buffer ordered = program.allocate(
      total, 1, loops.exist() && !isTiled ? nullptr : getElementTypeOrSelf(values));
  ordered.data.getDefiningOp<host::AllocOp>().setKept(program.isKept(values));
  KernelBuilder kernel(program, "order_edges", kChunkThreads,
                       "Copies the edges' values into the order of a plan.");
  Expr edgeIds = planArray(plan, isTiled ? "bit_edge_ids" : "edge_ids");
  Expr in = pointerTo("in", values), out = parameter("out", ordered.data);
  Expr first = let("first", blockIndex() * kPerBlock + threadIndex());
  Expr left = let("left", parameter("count", total) - first);
  auto placeOf = [&](Expr i) { return first + minimum(i * kChunkThreads, left - 1); };
  Array ids = words("ids", kPerThread).fill([&](Expr i) { return edgeIdAt(edgeIds, placeOf(i)); });
  Array found("found", in.elementType(), kPerThread);
  for (Expr i : unrolled("i", kPerThread))
    found.part(i, 1).fetch(in + ids[i], loops.hasRow(ids[i]));
  for (Expr i : unrolled("i", kPerThread))
    when(i * kChunkThreads < left, [&] { out.store(placeOf(i), loops.orFill(ids[i], found(i))); });
  kernel.launch(total, kPerBlock);
  return ordered;
}

} // namespace gnn
