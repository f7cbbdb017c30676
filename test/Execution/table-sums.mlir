// Tables' gradients, with skewed indices: one table so large that a warp takes several rounds of
// rows, and narrow, odd and wide ones. Some indices are negative, too large, or not whole.

// RUN: %run %s --graph %examples/communities.mtx --random-inputs --check 2>&1 | FileCheck %s
// CHECK-COUNT-4: check passed

!s = tensor<?xf32>
func.func @sums(%graph: !gnn.graph, %large: tensor<?x64xf32> {gnn.rows = "edges"},
                %one: tensor<?x1xf32> {gnn.rows = "edges"},
                %odd: tensor<?x7xbf16> {gnn.rows = "edges"},
                %wide: tensor<?x132xf16> {gnn.rows = "edges"})
    -> (tensor<4096x64xf32>, tensor<40x1xf32>, tensor<5x7xbf16>, tensor<11x132xf16>) {
  %degrees = gnn.degree %graph : !s
  %kinds = gnn.edge_map %graph (%j = source %degrees : !s, %i = destination %degrees : !s) -> !s {
    %middle = arith.constant 50.0 : f32
    %half = arith.constant 0.5 : f32
    %gap = arith.subf %j, %i : f32
    %excess = arith.subf %j, %middle : f32
    %square = arith.mulf %gap, %gap : f32
    %product = arith.mulf %square, %excess : f32
    %kind = arith.mulf %product, %half : f32
    gnn.yield %kind
  }
  %a = gnn.sum_by %large[%kinds] : tensor<?x64xf32>, !s -> tensor<4096x64xf32>
  %b = gnn.sum_by %one[%kinds] : tensor<?x1xf32>, !s -> tensor<40x1xf32>
  %c = gnn.sum_by %odd[%kinds] : tensor<?x7xbf16>, !s -> tensor<5x7xbf16>
  %d = gnn.sum_by %wide[%kinds] : tensor<?x132xf16>, !s -> tensor<11x132xf16>
  return %a, %b, %c, %d : tensor<4096x64xf32>, tensor<40x1xf32>, tensor<5x7xbf16>, tensor<11x132xf16>
}
