// Two formulas add one bias to one product, as a second derivative's do. The bias's gradient then
// sums the product's gradient once, and not each of its parts.

// RUN: gnn-opt %s --gnn-differentiate=stage=gradients | FileCheck %s --implicit-check-not=gnn.sum_rows
// CHECK: %[[BIAS:.+]] = gnn.sum_rows %[[ROWS:[0-9]+]]
// CHECK: gnn.outer %[[ROWS]]
// CHECK: return {{.*}}%[[BIAS]] :

!x = tensor<?x8xf32>
!b = tensor<8xf32>
func.func @twice(%g: !gnn.graph, %x: !x, %w: tensor<8x8xf32>, %bias: !b) -> (!x, !x) {
  %z = gnn.combine %x, %w : !x, tensor<8x8xf32> -> !x
  %value = gnn.map (%v = %z : !x, %b = %bias : !b) -> !x {
    %biased = arith.addf %v, %b : f32
    %y = gnn.softplus %biased
    gnn.yield %y
  }
  %slope = gnn.map (%v = %z : !x, %b = %bias : !b) -> !x {
    %biased = arith.addf %v, %b : f32
    %y = gnn.sigmoid %biased
    gnn.yield %y
  }
  return %value, %slope : !x, !x
}
