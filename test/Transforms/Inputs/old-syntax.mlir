// A scheduled model in the syntax of gnnc 0.1.
!x = tensor<?x32xf32>
!s = tensor<?xf32>
func.func @model(%g: !gnn.graph, %x: !x, %e: !s, %s: !s, %w: tensor<32x32xf32>)
    -> (!x, !x, tensor<32xf32>) {
  %tiles = gnn.condense %g <rows = 32, columns = 16, features = 32, task_tiles = 4>
  %mean = gnn.pipeline mean %tiles row_scale(%s : !s) stages 3 -> !x
  producer warps 2 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_rows %stage, %x column_scale(%s : !s) : !x
    gnn.load_weights %stage, %e : !s
  } consumer warps 2 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage skip_zeros tf32
  }
  %bent = gnn.map fused (%v = %mean : !x) -> !x {
    %tanh = math.tanh %v : f32
    gnn.yield %tanh
  }
  %sum = gnn.aggregate sum %g (%xj = source %bent : !x)
      schedule #gnn.gather<lanes = 8, features = 32, unroll = 2, warps = 2, piece = 8, split = 64,
                           sort_span = 64> -> !x { gnn.yield %xj }
  %y = gnn.combine fused %sum, %w : !x, tensor<32x32xf32> -> !x
  %squares = gnn.map (%v = %y : !x) -> !x {
    %square = arith.mulf %v, %v : f32
    gnn.yield %square
  }
  %total = gnn.sum_rows fused %squares : !x -> tensor<32xf32>
  return %mean, %y, %total : !x, !x, tensor<32xf32>
}
