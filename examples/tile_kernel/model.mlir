// A two-layer network on each edge's source row, with an RMS norm between the layers.
func.func @edge_network(%graph: !gnn.graph, %x: tensor<?x64xf16>, %first: tensor<128x64xf16>,
                        %second: tensor<32x128xf16>) -> tensor<?x32xf16> {
  %y = gnn.fusion -> tensor<?x32xf16> {
    %rows = gnn.edge_map %graph (%xj = source %x : tensor<?x64xf16>) -> tensor<?x64xf16> {
      gnn.yield %xj
    }
    %hidden = gnn.combine %rows, %first : tensor<?x64xf16>, tensor<128x64xf16> -> tensor<?x128xf16>
    %normed = gnn.map (%h = %hidden : tensor<?x128xf16>) -> tensor<?x128xf16> {
      %features = arith.constant 128.0 : f32
      %epsilon = arith.constant 1.0e-5 : f32
      %square = arith.mulf %h, %h : f32
      %sum = gnn.head_sum %square heads 1 x 128
      %mean = arith.divf %sum, %features : f32
      %positive = arith.addf %mean, %epsilon : f32
      %scale = math.rsqrt %positive : f32
      %scaled = arith.mulf %h, %scale : f32
      gnn.yield %scaled
    }
    %out = gnn.combine %normed, %second : tensor<?x128xf16>, tensor<32x128xf16> -> tensor<?x32xf16>
    gnn.output %out : tensor<?x32xf16>
  }
  return %y : tensor<?x32xf16>
}
