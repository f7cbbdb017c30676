// RUN: gnn-opt %s --split-input-file --gnn-set-target=arch=sm_90a --gnn-fold-epilogues | FileCheck %s

// The chain sums the weight's gradient, so neither factor is stored.
// CHECK-LABEL: @weight_gradient
// CHECK-NEXT: gnn.fusion schedule
// CHECK:        %[[SUM:.+]] = gnn.aggregate
// CHECK:        %[[OUTER:.+]] = gnn.outer
// CHECK-NEXT:   gnn.output %[[SUM]], %[[OUTER]] :
!x = tensor<?x64xf32>
!w = tensor<64x64xf32>
func.func @weight_gradient(%g: !gnn.graph, %x: !x, %w: !w) -> (!x, !w) {
  %hidden = gnn.edge_map %g (%xj = source %x : !x, %xi = destination %x : !x) -> !x {
    %sum = arith.addf %xi, %xj : f32
    gnn.yield %sum
  }
  %product = gnn.combine %hidden, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%m = edge %product : !x) -> !x { gnn.yield %m }
  %gradient = gnn.outer %product, %hidden : !x, !x -> !w
  return %y, %gradient : !x, !w
}

// -----

// A gradient this large wouldn't fit in a warpgroup's registers.
// CHECK-LABEL: @wide_gradient
// CHECK:        gnn.output
// CHECK-NEXT: }
// CHECK-NEXT: gnn.outer
!x = tensor<?x128xf32>
!w = tensor<128x128xf32>
func.func @wide_gradient(%g: !gnn.graph, %e: !x, %w: !w) -> (!x, !w) {
  %product = gnn.combine %e, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%m = edge %product : !x) -> !x { gnn.yield %m }
  %gradient = gnn.outer %product, %e : !x, !x -> !w
  return %y, %gradient : !x, !w
}

// -----

// A map of rows that the chain loads anyway goes in it.
// CHECK-LABEL: @sibling
// CHECK-NEXT: gnn.fusion schedule
// CHECK:        gnn.map
// CHECK:        gnn.output
// CHECK-NEXT: }
// CHECK-NEXT: return
!x = tensor<?x64xf32>
func.func @sibling(%g: !gnn.graph, %e: !x, %w: tensor<64x64xf32>) -> (!x, !x) {
  %squares = gnn.map (%v = %e : !x) -> !x {
    %square = arith.mulf %v, %v : f32
    gnn.yield %square
  }
  %product = gnn.combine %e, %w : !x, tensor<64x64xf32> -> !x
  %y = gnn.aggregate max %g (%m = edge %product : !x) -> !x { gnn.yield %m }
  return %y, %squares : !x, !x
}

// -----

// The second chain needs the first one's whole sum. It gathers the nodes' rows again, which is
// quicker than to store and read a row for each edge.
// CHECK-LABEL: @gathers_again
// CHECK-NEXT: gnn.fusion schedule
// CHECK-NEXT:   gnn.edge_map
// CHECK:        gnn.output %{{[0-9]+}} :
// CHECK:      gnn.fusion schedule
// CHECK:        gnn.edge_map %arg0 (%{{.+}} = source %arg1
!x = tensor<?x64xf32>
!w = tensor<64x64xf32>
func.func @gathers_again(%g: !gnn.graph, %x: !x, %w: !w, %v: !w) -> !x {
  %hidden = gnn.edge_map %g (%xj = source %x : !x, %xi = destination %x : !x) -> !x {
    %sum = arith.addf %xi, %xj : f32
    gnn.yield %sum
  }
  %first = gnn.combine %hidden, %w : !x, !w -> !x
  %highest = gnn.aggregate max %g (%m = edge %first : !x) -> !x { gnn.yield %m }
  %gated = gnn.edge_map %g (%h = edge %hidden : !x, %top = source %highest : !x) -> !x {
    %product = arith.mulf %h, %top : f32
    gnn.yield %product
  }
  %second = gnn.combine %gated, %v : !x, !w -> !x
  %y = gnn.aggregate sum %g (%m = edge %second : !x) -> !x { gnn.yield %m }
  return %y : !x
}
