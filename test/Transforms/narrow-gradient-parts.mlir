// Two parts of x's gradient are made from a value for each head. They are computed where they are
// added, so no kernel stores one in 16 bits first.

// RUN: gnn-opt %s --gnn-differentiate="wrt=x stage=backward" --gnn-pipeline=arch=sm_90a \
// RUN:   | FileCheck %s --implicit-check-not gnn_host.launch
// CHECK: gnn_host.launch @gather(
// CHECK: gnn_host.launch @join(

!x = tensor<?x32xbf16>
!a = tensor<?x2xf32>
!w = tensor<32xf32>
func.func @model(%graph: !gnn.graph, %x: !x {gnn.name = "x"}, %left: !w, %right: !w)
    -> (!x, !a, !a) {
  %first = gnn.map (%v = %x : !x, %w = %left : !w) -> !a {
    %product = arith.mulf %v, %w : f32
    %sum = gnn.head_sum %product heads 2 x 16
    gnn.yield %sum
  }
  %second = gnn.map (%v = %x : !x, %w = %right : !w) -> !a {
    %product = arith.mulf %v, %w : f32
    %sum = gnn.head_sum %product heads 2 x 16
    gnn.yield %sum
  }
  %y = gnn.aggregate sum %graph (%v = source %x : !x) -> !x {
    gnn.yield %v
  }
  return %y, %first, %second : !x, !a, !a
}
