// A map reads a sum's second result, whose heads have one feature each, on rows that are split
// among blocks. A thread that joins their parts then has several heads.

// RUN: %run %s --graph %examples/communities.mtx --random-inputs --check

!x = tensor<?x4xf32>
func.func @model(%graph: !gnn.graph, %x: !x, %q: !x) -> (!x, !x) {
  %rows, %dots = gnn.aggregate sum %graph (%xj = source %x : !x, %qi = destination %q : !x)
      schedule #gnn.gather<lanes = 4, features = 4, unroll = 2, warps = 1, piece = 4, split = 16,
                           sort_span = 64> -> !x, !x {
    %product = arith.mulf %qi, %xj : f32
    %dot = gnn.head_sum %product heads 4 x 1
    gnn.yield %xj, %dot
  }
  %y = gnn.map (%row = %rows : !x, %dot = %dots : !x) -> !x {
    %total = arith.addf %row, %dot : f32
    gnn.yield %total
  }
  return %y, %dots : !x, !x
}
