// One step of a MeshGraphNet, which runs a small network on every edge:
//
//   e'[j,i]   = e[j,i] + rms_norm(W2 relu(W1 [e[j,i], n[j], n[i]] + b1)),  where n = encode(x)
//   logits[i] = decode([n[i], sum over edges j>i of e'[j,i]])
//
// `--gnn-fuse` moves two thirds of W1 to the nodes. `--gnn-fold-epilogues` then makes the rest of
// the network and the sum into one kernel, which stores nothing for the edges.
!rows = tensor<?x32xf32>
!hidden = tensor<?x64xf32>
func.func @meshgraphnet(%graph: !gnn.graph,
                        %x: tensor<?x1433xf32> {gnn.name = "x"},
                        %e: !rows {gnn.name = "edge_attr"},
                        %encode: tensor<32x1433xf32> {gnn.name = "encode.weight"},
                        %w1: tensor<64x96xf32> {gnn.name = "update.0.weight"},
                        %b1: tensor<64xf32> {gnn.name = "update.0.bias"},
                        %w2: tensor<32x64xf32> {gnn.name = "update.2.weight"},
                        %gain: tensor<32xf32> {gnn.name = "update.3.weight"},
                        %wo: tensor<7x64xf32> {gnn.name = "decode.weight"},
                        %bo: tensor<7xf32> {gnn.name = "decode.bias"})
    -> (tensor<?x7xf32> {gnn.name = "logits"}) {
  %n = gnn.combine %x, %encode : tensor<?x1433xf32>, tensor<32x1433xf32> -> !rows
  %nj = gnn.edge_map %graph (%v = source %n : !rows) -> !rows { gnn.yield %v }
  %ni = gnn.edge_map %graph (%v = destination %n : !rows) -> !rows { gnn.yield %v }
  %joined = gnn.concat %e[0:32], %nj[0:32], %ni[0:32] : !rows, !rows, !rows -> tensor<?x96xf32>
  %first = gnn.combine %joined, %w1 : tensor<?x96xf32>, tensor<64x96xf32> -> !hidden
  %biased = gnn.bias %first, %b1 : !hidden, tensor<64xf32>
  %active = gnn.activate relu %biased : !hidden
  %second = gnn.combine %active, %w2 : !hidden, tensor<32x64xf32> -> !rows
  %updated = gnn.map (%old = %e : !rows, %v = %second : !rows, %g = %gain : tensor<32xf32>) -> !rows {
    %share = arith.constant 0.03125 : f32
    %epsilon = arith.constant 1.0e-5 : f32
    %square = arith.mulf %v, %v : f32
    %squares = gnn.head_sum %square heads 1 x 32
    %mean = arith.mulf %squares, %share : f32
    %padded = arith.addf %mean, %epsilon : f32
    %factor = math.rsqrt %padded : f32
    %normal = arith.mulf %v, %factor : f32
    %change = arith.mulf %normal, %g : f32
    %new = arith.addf %old, %change : f32
    gnn.yield %new
  }
  %sums = gnn.aggregate sum %graph (%m = edge %updated : !rows) -> !rows { gnn.yield %m }
  %both = gnn.concat %n[0:32], %sums[0:32] : !rows, !rows -> !hidden
  %po = gnn.combine %both, %wo : !hidden, tensor<7x64xf32> -> tensor<?x7xf32>
  %logits = gnn.bias %po, %bo : tensor<?x7xf32>, tensor<7xf32>
  return %logits : tensor<?x7xf32>
}
