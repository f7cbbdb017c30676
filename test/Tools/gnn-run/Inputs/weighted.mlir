func.func @weighted(%graph: !gnn.graph, %x: tensor<?x2xf32> {gnn.name = "x"},
                    %w: tensor<?xf32> {gnn.name = "edge_weight"})
    -> (tensor<?x2xf32> {gnn.name = "y"}) {
  %y = gnn.aggregate sum %graph (%xj = source %x : tensor<?x2xf32>,
                                 %wji = edge %w : tensor<?xf32>) -> tensor<?x2xf32> {
    %message = arith.mulf %wji, %xj : f32
    gnn.yield %message
  }
  return %y : tensor<?x2xf32>
}
