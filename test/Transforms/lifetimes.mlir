// RUN: gnn-opt %s --split-input-file --gnn-set-techniques=techniques=no-chains --gnn-fold-epilogues \
// RUN:   | FileCheck %s

// A weight's gradient follows its factors at once, so that their memory is free sooner.
// CHECK-LABEL: @early_outer
// CHECK-NEXT: gnn.combine
// CHECK-NEXT: gnn.outer
// CHECK-NEXT: gnn.aggregate
!x = tensor<?x64xf16>
!w = tensor<64x64xf16>
func.func @early_outer(%g: !gnn.graph, %x: !x, %w: !w) -> (!x, !w) {
  %product = gnn.combine %x, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %gradient = gnn.outer %product, %x : !x, !x -> !w
  return %y, %gradient : !x, !w
}

// -----

// The product of four features is computed again for its late reader.
// CHECK-LABEL: @repeated_product
// CHECK-NEXT: gnn.combine %arg2, %arg3
// CHECK-COUNT-5: gnn.aggregate
// CHECK:      %[[AGAIN:.+]] = gnn.combine %arg2, %arg3
// CHECK-NEXT: gnn.aggregate mean %arg0 (%{{.+}} = edge %[[AGAIN]]
!x = tensor<?x64xf16>
func.func @repeated_product(%g: !gnn.graph, %x: !x, %e: tensor<?x4xf16>, %w: tensor<64x4xf16>) -> !x {
  %filter = gnn.combine %e, %w : tensor<?x4xf16>, tensor<64x4xf16> -> !x
  %a = gnn.aggregate mean %g (%f = edge %filter : !x) -> !x { gnn.yield %f }
  %b = gnn.aggregate max %g (%j = source %a : !x) -> !x { gnn.yield %j }
  %c = gnn.aggregate max %g (%j = source %b : !x) -> !x { gnn.yield %j }
  %d = gnn.aggregate max %g (%j = source %c : !x) -> !x { gnn.yield %j }
  %h = gnn.aggregate max %g (%j = source %d : !x) -> !x { gnn.yield %j }
  %y = gnn.aggregate mean %g (%f = edge %filter : !x, %j = source %h : !x) -> !x {
    %message = arith.mulf %f, %j : f32
    gnn.yield %message
  }
  return %y : !x
}
