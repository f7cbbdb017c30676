// A two-layer GCN for Cora, in float32:
//
//   logits = Â relu(Â x W1ᵀ + b1) W2ᵀ + b2,   where Â = D^-½ (A + I) D^-½
//
// Each `gnn.name` is a tensor's name in files. The parameters' are the keys of PyG's state_dict.
func.func @gcn(%graph: !gnn.graph,
               %x: tensor<?x1433xf32> {gnn.name = "x"},
               %w1: tensor<128x1433xf32> {gnn.name = "conv1.lin.weight"},
               %b1: tensor<128xf32> {gnn.name = "conv1.bias"},
               %w2: tensor<7x128xf32> {gnn.name = "conv2.lin.weight"},
               %b2: tensor<7xf32> {gnn.name = "conv2.bias"})
    -> (tensor<?x7xf32> {gnn.name = "logits"}) {
  %conv1 = gnn.gcn %graph, %x weight(%w1 : tensor<128x1433xf32>) bias(%b1 : tensor<128xf32>)
      : tensor<?x1433xf32> -> tensor<?x128xf32>
  %hidden = gnn.activate relu %conv1 : tensor<?x128xf32>
  %logits = gnn.gcn %graph, %hidden weight(%w2 : tensor<7x128xf32>) bias(%b2 : tensor<7xf32>)
      : tensor<?x128xf32> -> tensor<?x7xf32>
  return %logits : tensor<?x7xf32>
}
