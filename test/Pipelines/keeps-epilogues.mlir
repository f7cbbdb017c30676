// A fusion keeps its members, so the rewrites may run again.
// RUN: gnn-opt %s --split-input-file --gnn-fuse --gnn-order-products | FileCheck %s

// Equal sums aren't merged, in fusions or outside one.
// CHECK-LABEL: @twins
// CHECK-NEXT: gnn.aggregate
// CHECK:      gnn.fusion
// CHECK-NEXT:   gnn.aggregate
// CHECK:      gnn.fusion
// CHECK-NEXT:   gnn.aggregate
!x = tensor<?x64xf16>
!w = tensor<64x64xf16>
func.func @twins(%g: !gnn.graph, %x: !x, %w1: !w, %w2: !w) -> (!x, !x, !x) {
  %alone = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %a = gnn.fusion -> !x {
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    %product = gnn.combine %sum, %w1 : !x, !w -> !x
    gnn.output %product : !x
  }
  %b = gnn.fusion -> !x {
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    %product = gnn.combine %sum, %w2 : !x, !w -> !x
    gnn.output %product : !x
  }
  return %alone, %a, %b : !x, !x, !x
}

// -----

// A weight that widens doesn't come between them.
// CHECK-LABEL: @widens
// CHECK-NEXT: gnn.combine
// CHECK-NEXT: gnn.fusion
// CHECK-NEXT:   gnn.aggregate
!x = tensor<?x8xf32>
!y = tensor<?x16xf32>
func.func @widens(%g: !gnn.graph, %x: !x, %w: tensor<16x8xf32>) -> !y {
  %h = gnn.combine %x, %w : !x, tensor<16x8xf32> -> !y
  %y = gnn.fusion -> !y {
    %sum = gnn.aggregate sum %g (%hj = source %h : !y) -> !y { gnn.yield %hj }
    %mapped = gnn.map (%s = %sum : !y) -> !y {
      %bent = math.tanh %s : f32
      gnn.yield %bent
    }
    gnn.output %mapped : !y
  }
  return %y : !y
}

// -----

// Members that nothing needs go. So does a fusion that is left with one.
// CHECK-LABEL: @trimmed
// CHECK-NEXT: gnn.aggregate
// CHECK-NOT: gnn.map
!x = tensor<?x8xf32>
func.func @trimmed(%g: !gnn.graph, %x: !x) -> !x {
  %both:2 = gnn.fusion -> !x, !x {
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    %mapped = gnn.map (%s = %sum : !x) -> !x {
      %bent = math.tanh %s : f32
      gnn.yield %bent
    }
    gnn.output %sum, %mapped : !x, !x
  }
  return %both#0 : !x
}

// -----

// Two sums of the same rows stay apart if one needs the other through a fusion.
// CHECK-LABEL: @dependent
// CHECK-NEXT: %{{[0-9]+}} = gnn.aggregate
// CHECK:      gnn.fusion
// CHECK:      gnn.output
// CHECK:      gnn.aggregate
!x = tensor<?x8xf32>
func.func @dependent(%g: !gnn.graph, %x: !x) -> !x {
  %first = gnn.aggregate sum %g (%xj = source %x : !x) -> !x {
    %exp = math.exp %xj : f32
    gnn.yield %exp
  }
  %between = gnn.fusion -> !x {
    %peak = gnn.aggregate max %g (%fj = source %first : !x) -> !x { gnn.yield %fj }
    gnn.output %peak : !x
  }
  %second = gnn.aggregate sum %g (%xj = source %x : !x, %bi = destination %between : !x) -> !x {
    %power = math.powf %xj, %bi : f32
    gnn.yield %power
  }
  return %second : !x
}
