// An edge tensor that is both stored and summed takes one pass over the edges.

// RUN: gnn-opt %s --gnn-fuse --gnn-fold-epilogues | FileCheck %s
// CHECK: gnn.fusion
// CHECK:   gnn.aggregate mean
// CHECK:   gnn.edge_map
// CHECK: gnn.fusion
// CHECK:   gnn.aggregate sum
// CHECK:   gnn.edge_map

// DEFINE: %{check} = --graph %examples/communities.mtx --random-inputs --check
// RUN: %run %s %{check}
// RUN: %run %s %{check} --quick
// RUN: gnn-opt %s --gnn-differentiate | %run - %{check}

!x = tensor<?x40xf32>
func.func @updates(%graph: !gnn.graph, %x: !x, %e: !x) -> (!x, !x, !x, !x) {
  %updated = gnn.edge_map %graph (%xj = source %x : !x, %old = edge %e : !x) -> !x {
    %new = arith.addf %xj, %old : f32
    gnn.yield %new
  }
  %reversed = gnn.reverse %graph
  %gated = gnn.aggregate mean %reversed (%xj = source %x : !x, %u = edge %updated : !x) -> !x {
    %gate = gnn.sigmoid %u
    %message = arith.mulf %gate, %xj : f32
    gnn.yield %message
  }
  %centred = gnn.map (%v = %e : !x) -> !x {
    %total = gnn.head_sum %v heads 1 x 40
    %shifted = arith.subf %v, %total : f32
    gnn.yield %shifted
  }
  %sum = gnn.aggregate sum %graph (%c = edge %centred : !x) -> !x {
    gnn.yield %c
  }
  return %updated, %gated, %centred, %sum : !x, !x, !x, !x
}
