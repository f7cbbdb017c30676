// Slices, concatenations, peaks and lists of reducers, with two orders of gradients.

// RUN: %run %s --graph %examples/communities.mtx --random-inputs --check
// RUN: gnn-opt %s --gnn-differentiate=stage=gradients -o %t
// RUN: %run %t --graph %examples/communities.mtx --random-inputs --check
// RUN: gnn-opt %t --gnn-differentiate | %run - --graph %examples/communities.mtx --random-inputs --check

!x = tensor<?x16xf32>
!odd = tensor<?x11xf32>
!s = tensor<?xf32>
func.func @columns(%graph: !gnn.graph, %x: !x, %w: !s, %weight: tensor<16x32xf32>)
    -> (!odd, !x, !s, !x, !x, !x) {
  %odd = gnn.concat %x[3:8], zeros 2, %x[0:4] : !x, !x -> !odd
  %half = gnn.concat %weight[8:24] : tensor<16x32xf32> -> tensor<16x16xf32>
  %h = gnn.combine %x, %half : !x, tensor<16x16xf32> -> !x
  %soft = gnn.map (%v = %h : !x) -> !x {
    %peak = gnn.head_peak %v heads 2 x 8
    %shifted = arith.subf %v, %peak : f32
    %power = math.exp %shifted : f32
    %total = gnn.head_sum %power heads 2 x 8
    %share = arith.divf %power, %total : f32
    %fixed = gnn.detach %v
    %scaled = arith.mulf %share, %fixed : f32
    gnn.yield %scaled
  }
  // Its rows are split among groups and among blocks.
  %most, %mean, %least, %sum = gnn.aggregate max, mean, min, sum %graph
      (%xj = source %x : !x, %wji = edge %w : !s)
      schedule #gnn.gather<lanes = 4, features = 16, unroll = 2, warps = 1, piece = 4, split = 16,
                           sort_span = 64> -> !s, !x, !x, !x {
    %square = arith.mulf %xj, %xj : f32
    gnn.yield %wji, %xj, %xj, %square
  }
  return %odd, %soft, %most, %mean, %least, %sum : !odd, !x, !s, !x, !x, !x
}
