// Two layers' networks meet in a sum of scores, and the second also waits for the first's nodes.
// Each chain computes its own score, so that no wide row is stored for the other.

// RUN: gnn-opt %s --gnn-set-target=arch=sm_90a --gnn-fuse --gnn-fold-epilogues | FileCheck %s
// CHECK: gnn.fusion schedule {{.*}} -> tensor<?xf32>, tensor<?x64xf16> {
// CHECK: gnn.fusion schedule {{.*}} -> tensor<?xf32> {

!x = tensor<?x64xf16>
!w = tensor<64x64xf16>
!s = tensor<?xf32>
module attributes {gnn.techniques = {chains = true}} {
  func.func @scores(%g: !gnn.graph, %x: !x, %e: !x, %v: !w, %w: !w) -> !s {
    %first = gnn.combine %e, %v : !x, !w -> !x
    %early = gnn.edge_map %g (%f = edge %first : !x, %xj = source %x : !x) -> !s {
      %product = arith.mulf %f, %xj : f32
      %dot = gnn.head_sum %product heads 1 x 64
      gnn.yield %dot
    }
    %h = gnn.aggregate max %g (%f = edge %first : !x) -> !x { gnn.yield %f }
    %second = gnn.combine %e, %w : !x, !w -> !x
    %late = gnn.edge_map %g (%f = edge %second : !x, %hj = source %h : !x) -> !s {
      %product = arith.mulf %f, %hj : f32
      %dot = gnn.head_sum %product heads 1 x 64
      gnn.yield %dot
    }
    %score = gnn.map (%a = %early : !s, %b = %late : !s) -> !s {
      %sum = arith.addf %a, %b : f32
      gnn.yield %sum
    }
    return %score : !s
  }
}
