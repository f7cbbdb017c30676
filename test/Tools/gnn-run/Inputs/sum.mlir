func.func @sum(%graph: !gnn.graph, %x: tensor<?x2xf16> {gnn.name = "x"})
    -> (tensor<?x2xf16> {gnn.name = "y"}) {
  %y = gnn.aggregate sum %graph (%xj = source %x : tensor<?x2xf16>) -> tensor<?x2xf16> {
    gnn.yield %xj
  }
  return %y : tensor<?x2xf16>
}
