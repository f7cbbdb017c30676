// Two layers of PyG's RGCNConv, for a graph with a type on each edge:
//
//   out[i] = x[i] root + bias + sum over types r of the mean over r's edges j>i of x[j] weight[r]
//
// The model multiplies on every edge. `--gnn-order-products` then multiplies only once for each
// pair of a node and a type, if the graph's profile says that saves work.
!x = tensor<?x1433xf32>
!hidden = tensor<?x16xf32>
!logits = tensor<?x7xf32>
// A row for each type, which holds a whole matrix: 1433 by 16, and 16 by 7.
!weight1 = tensor<?x22928xf32>
!weight2 = tensor<?x112xf32>
func.func @rgcn(%graph: !gnn.graph,
                %x: !x {gnn.name = "x"},
                %w1: !weight1 {gnn.name = "conv1.weight"},
                %root1: tensor<1433x16xf32> {gnn.name = "conv1.root"},
                %b1: tensor<16xf32> {gnn.name = "conv1.bias"},
                %w2: !weight2 {gnn.name = "conv2.weight"},
                %root2: tensor<16x7xf32> {gnn.name = "conv2.root"},
                %b2: tensor<7xf32> {gnn.name = "conv2.bias"})
    -> (!logits {gnn.name = "logits"}) {
  %types = gnn.by_type %graph

  // Each edge's share of the mean over its destination's edges of the same type.
  %into = gnn.into_pairs %graph
  %count = gnn.degree %into : tensor<?xf32>
  %share = gnn.edge_map %into (%n = destination %count : tensor<?xf32>) -> tensor<?xf32> {
    %one = arith.constant 1.0 : f32
    %part = arith.divf %one, %n : f32
    gnn.yield %part
  }

  %sent1 = gnn.typed_combine %types, source %x, %w1 transposed : !x, !weight1 -> !hidden
  %sum1 = gnn.aggregate sum %graph (%m = edge %sent1 : !hidden, %s = edge %share : tensor<?xf32>)
      -> !hidden {
    %message = arith.mulf %m, %s : f32
    gnn.yield %message
  }
  %own1 = gnn.combine %x, %root1 transposed : !x, tensor<1433x16xf32> -> !hidden
  %out1 = gnn.map (%sum = %sum1 : !hidden, %own = %own1 : !hidden, %b = %b1 : tensor<16xf32>)
      -> !hidden {
    %both = arith.addf %sum, %own : f32
    %total = arith.addf %both, %b : f32
    gnn.yield %total
  }
  %h = gnn.activate relu %out1 : !hidden

  %sent2 = gnn.typed_combine %types, source %h, %w2 transposed : !hidden, !weight2 -> !logits
  %sum2 = gnn.aggregate sum %graph (%m = edge %sent2 : !logits, %s = edge %share : tensor<?xf32>)
      -> !logits {
    %message = arith.mulf %m, %s : f32
    gnn.yield %message
  }
  %own2 = gnn.combine %h, %root2 transposed : !hidden, tensor<16x7xf32> -> !logits
  %logits = gnn.map (%sum = %sum2 : !logits, %own = %own2 : !logits, %b = %b2 : tensor<7xf32>)
      -> !logits {
    %both = arith.addf %sum, %own : f32
    %total = arith.addf %both, %b : f32
    gnn.yield %total
  }
  return %logits : !logits
}
