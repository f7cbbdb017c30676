// RUN: gnn-opt %s --split-input-file --gnn-differentiate=stage=backward | FileCheck %s

// The products are computed again, and so is their maximum: the saved one may differ in its last
// bit, and then no edge would equal it.
// CHECK-LABEL: @points
// CHECK-NOT:  saved
// CHECK:      %[[PRODUCT:.+]] = gnn.combine
// CHECK-NEXT: %[[HIGHEST:.+]] = gnn.aggregate max %arg0 (%edge = edge %[[PRODUCT]]
// CHECK:      gnn.aggregate sum {{.*}} destination %[[HIGHEST]]
!x = tensor<?x64xf32>
!w = tensor<64x64xf32>
func.func @points(%g: !gnn.graph, %x: !x, %w: !w) -> !x {
  %hidden = gnn.edge_map %g (%xj = source %x : !x, %xi = destination %x : !x) -> !x {
    %sum = arith.addf %xi, %xj : f32
    %bent = math.tanh %sum : f32
    gnn.yield %bent
  }
  %product = gnn.combine %hidden, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%m = edge %product : !x) -> !x { gnn.yield %m }
  return %y : !x
}

// -----

// Two wide products take long to compute again. Only their sum is saved.
// CHECK-LABEL: @added_products
// CHECK-SAME: "saved0"
// CHECK-NOT:  "saved1"
// CHECK-SAME: ->
!x = tensor<?x1024xf32>
!w = tensor<1024x1024xf32>
func.func @added_products(%g: !gnn.graph, %x: !x, %y: !x, %v: !w, %w: !w) -> !x {
  %left = gnn.combine %x, %v : !x, !w -> !x
  %right = gnn.combine %y, %w : !x, !w -> !x
  %out = gnn.map (%a = %left : !x, %b = %right : !x) -> !x {
    %sum = arith.addf %a, %b : f32
    %wave = math.sin %sum : f32
    gnn.yield %wave
  }
  return %out : !x
}

// -----

// The network on the edges takes far longer than the nodes' product, which is computed again too.
// CHECK-LABEL: @node_product
// CHECK-NOT:  saved
// CHECK:      gnn.combine %arg1, %arg2 :
!x = tensor<?x64xf16>
!w = tensor<64x64xf16>
func.func @node_product(%g: !gnn.graph, %x: !x, %u: !w, %v: !w, %w: !w) -> !x {
  %nodes = gnn.combine %x, %u : !x, !w -> !x
  %steps = gnn.edge_map %g (%j = source %nodes : !x, %i = destination %nodes : !x) -> !x {
    %product = arith.mulf %i, %j : f32
    gnn.yield %product
  }
  %first = gnn.combine %steps, %v : !x, !w -> !x
  %active = gnn.activate tanh %first : !x
  %second = gnn.combine %active, %w : !x, !w -> !x
  %messages = gnn.activate tanh %second : !x
  %y = gnn.aggregate sum %g (%m = edge %messages : !x) -> !x { gnn.yield %m }
  return %y : !x
}
