// RUN: gnn-opt %s --gnn-order-products -o %t
// RUN: FileCheck %s --implicit-check-not gnn.combine --implicit-check-not gnn.map < %t
// RUN: gnn-opt %t --gnn-order-products | diff - %t

!wide = tensor<?x8xf32>
!narrow = tensor<?x2xf32>
!down = tensor<2x8xf32>
!up = tensor<8x2xf32>
!one = tensor<1xf32>

// CHECK-LABEL: @narrows_first
// CHECK: gnn.combine
// CHECK: gnn.aggregate mean {{.*}} -> tensor<?x2xf32>
// CHECK: %[[Y:.+]] = gnn.aggregate sum {{.*}} -> tensor<?x2xf32>
// CHECK: return %[[Y]]
func.func @narrows_first(%g: !gnn.graph, %x: !wide, %w: !down) -> !narrow {
  %a = gnn.aggregate mean %g (%xj = source %x : !wide) -> !wide { gnn.yield %xj }
  %b = gnn.aggregate sum %g (%xj = source %a : !wide) -> !wide { gnn.yield %xj }
  %y = gnn.combine %b, %w : !wide, !down -> !narrow
  return %y : !narrow
}

// CHECK-LABEL: @widens_last
// CHECK: %[[SUM:.+]] = gnn.aggregate sum {{.*}} -> tensor<?x2xf32>
// CHECK: %[[Y:.+]] = gnn.combine %[[SUM]], %{{.+}} transposed
// CHECK: return %[[Y]]
func.func @widens_last(%g: !gnn.graph, %x: !narrow, %w: !down) -> !wide {
  %h = gnn.combine %x, %w transposed : !narrow, !down -> !wide
  %y = gnn.aggregate sum %g (%xj = source %h : !wide) -> !wide { gnn.yield %xj }
  return %y : !wide
}

// Each product goes as far as it can before the next one moves.
// CHECK-LABEL: @two_products
// CHECK: gnn.aggregate sum {{.*}} -> tensor<?x2xf32>
// CHECK: gnn.aggregate mean {{.*}} -> tensor<?x2xf32>
// CHECK-COUNT-2: gnn.combine
func.func @two_products(%g: !gnn.graph, %x: !narrow, %u: !up, %d: !down) -> !narrow {
  %h = gnn.combine %x, %u : !narrow, !up -> !wide
  %a = gnn.aggregate sum %g (%xj = source %h : !wide) -> !wide { gnn.yield %xj }
  %b = gnn.aggregate mean %g (%xj = source %a : !wide) -> !wide { gnn.yield %xj }
  %y = gnn.combine %b, %d : !wide, !down -> !narrow
  return %y : !narrow
}

// The self term and the activation become one map.
// CHECK-LABEL: @self_term
// CHECK: %[[H:.+]] = gnn.combine
// CHECK: gnn.aggregate sum %{{.+}} (%source = source %[[H]] : tensor<?x2xf32>)
// CHECK: gnn.map {{.*}} = %[[H]] : {{.*}} -> tensor<?x2xf32>
// CHECK: math.tanh
func.func @self_term(%g: !gnn.graph, %x: !wide, %eps: !one, %w: !down) -> !narrow {
  %sum = gnn.aggregate sum %g (%xj = source %x : !wide) -> !wide { gnn.yield %xj }
  %both = gnn.map (%s = %sum : !wide, %v = %x : !wide, %e = %eps : !one) -> !wide {
    %0 = arith.mulf %e, %v : f32
    %1 = arith.addf %s, %0 : f32
    gnn.yield %1
  }
  %h = gnn.combine %both, %w : !wide, !down -> !narrow
  %y = gnn.map (%v = %h : !narrow) -> !narrow { %0 = math.tanh %v : f32  gnn.yield %0 }
  return %y : !narrow
}

// CHECK-LABEL: @widens_after_self_term
// CHECK: gnn.aggregate sum {{.*}} -> tensor<?x2xf32>
// CHECK: gnn.map {{.*}} -> tensor<?x2xf32>
// CHECK: gnn.combine
func.func @widens_after_self_term(%g: !gnn.graph, %x: !narrow, %w: !up) -> !wide {
  %h = gnn.combine %x, %w : !narrow, !up -> !wide
  %sum = gnn.aggregate sum %g (%xj = source %h : !wide) -> !wide { gnn.yield %xj }
  %y = gnn.map (%s = %sum : !wide, %v = %h : !wide) -> !wide { %0 = arith.subf %s, %v : f32  gnn.yield %0 }
  return %y : !wide
}

// CHECK-LABEL: @nonlinear_self_term
// CHECK: gnn.map
// CHECK: gnn.combine
func.func @nonlinear_self_term(%g: !gnn.graph, %x: !wide, %w: !down) -> !narrow {
  %sum = gnn.aggregate sum %g (%xj = source %x : !wide) -> !wide { gnn.yield %xj }
  %both = gnn.map (%s = %sum : !wide, %v = %x : !wide) -> !wide { %0 = arith.mulf %s, %v : f32  gnn.yield %0 }
  %y = gnn.combine %both, %w : !wide, !down -> !narrow
  return %y : !narrow
}

// CHECK-LABEL: @max
// CHECK: gnn.aggregate
// CHECK: gnn.combine
func.func @max(%g: !gnn.graph, %x: !wide, %w: !down) -> !narrow {
  %max = gnn.aggregate max %g (%xj = source %x : !wide) -> !wide { gnn.yield %xj }
  %y = gnn.combine %max, %w : !wide, !down -> !narrow
  return %y : !narrow
}

// CHECK-LABEL: @equal_widths
// CHECK: gnn.aggregate
// CHECK: gnn.combine
func.func @equal_widths(%g: !gnn.graph, %x: !wide, %w: tensor<8x8xf32>) -> !wide {
  %sum = gnn.aggregate sum %g (%xj = source %x : !wide) -> !wide { gnn.yield %xj }
  %y = gnn.combine %sum, %w : !wide, tensor<8x8xf32> -> !wide
  return %y : !wide
}

// CHECK-LABEL: @sum_is_needed
// CHECK: gnn.aggregate
// CHECK: gnn.combine
func.func @sum_is_needed(%g: !gnn.graph, %x: !wide, %w: !down) -> (!wide, !narrow) {
  %sum = gnn.aggregate sum %g (%xj = source %x : !wide) -> !wide { gnn.yield %xj }
  %y = gnn.combine %sum, %w : !wide, !down -> !narrow
  return %sum, %y : !wide, !narrow
}
