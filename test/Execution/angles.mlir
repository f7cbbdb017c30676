// Trigonometric and hyperbolic functions, in a sum and between products, with their gradients.

// DEFINE: %{check} = --graph %examples/communities.mtx --random-inputs --check
// RUN: gnn-opt %s --gnn-differentiate=stage=gradients -o %t
// RUN: %run %t %{check}
// RUN: %run %t %{check} --techniques chains
// RUN: gnn-run %t --graph %examples/communities.mtx --arch sm_90a --emit-cubin %t.cubin

!x = tensor<?x19xf32>
!w = tensor<19x19xf32>
func.func @angles(%graph: !gnn.graph, %x: !x, %w: !w) -> !x {
  %angles = gnn.edge_map %graph (%j = source %x : !x, %i = destination %x : !x) -> !x {
    %half = arith.constant 0.5 : f32
    %wave = math.sin %j : f32
    %small = arith.mulf %wave, %half : f32
    %0 = math.asin %small : f32
    %1 = math.atanh %0 : f32
    %2 = math.acos %1 : f32
    %3 = math.atan2 %i, %2 : f32
    gnn.yield %3
  }
  %product = gnn.combine %angles, %w : !x, !w -> !x
  %y = gnn.aggregate sum %graph (%p = edge %product : !x) -> !x {
    %two = arith.constant 2.0 : f32
    %0 = math.atan %p : f32
    %1 = math.cosh %0 : f32
    %large = arith.mulf %1, %two : f32
    %2 = math.acosh %large : f32
    %3 = math.asinh %2 : f32
    %less = arith.divf %3, %two : f32
    %4 = math.tan %less : f32
    %5 = math.sinh %4 : f32
    gnn.yield %5
  }
  return %y : !x
}
