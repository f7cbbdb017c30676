// Negative zeros add up to +0, as in torch. The angle of a self loop's offset depends on that.

// DEFINE: %{check} = %run %s --graph %examples/communities.mtx --random-inputs --check
// RUN: %{check} --techniques chains 2>&1 | FileCheck %s
// RUN: %{check} --techniques no-chains 2>&1 | FileCheck %s
// CHECK: check passed

!x = tensor<?x32xf32>
!w = tensor<32x32xf32>
func.func @angle(%graph: !gnn.graph, %e: !x, %w: !w) -> !x {
  %product = gnn.combine %e, %w : !x, !w -> !x
  %y = gnn.aggregate sum %graph (%p = edge %product : !x) -> !x {
    %zero = arith.constant 0.0 : f32
    %size = math.absf %p : f32
    %offset = arith.subf %size, %size : f32
    %negative = arith.negf %size : f32
    %term = arith.mulf %offset, %negative : f32
    %dot = gnn.head_sum %term heads 1 x 32
    %angle = math.atan2 %zero, %dot : f32
    %message = arith.addf %p, %angle : f32
    gnn.yield %message
  }
  return %y : !x
}
