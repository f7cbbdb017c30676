// RUN: gnn-opt %s --split-input-file --gnn-set-techniques=techniques=no-chains --gnn-fold-epilogues \
// RUN:   | FileCheck %s

// The sum moves down, past what its map needs. A second reader doesn't stop the folding.
// CHECK-LABEL: @moves_down
// CHECK-NEXT: gnn.combine %
// CHECK-NEXT: %[[OUT:.*]]:2 = gnn.fusion
// CHECK-NEXT:   %[[SUM:.*]] = gnn.aggregate
// CHECK:        %[[Y:.*]] = gnn.map (%{{.*}} = %[[SUM]]
// CHECK:        gnn.output %[[SUM]], %[[Y]] :
// CHECK:      return %[[OUT]]#1, %[[OUT]]#0
!x = tensor<?x4xf32>
func.func @moves_down(%g: !gnn.graph, %x: !x, %w: tensor<4x4xf32>) -> (!x, !x) {
  %sum = gnn.aggregate max %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %root = gnn.combine %x, %w : !x, tensor<4x4xf32> -> !x
  %y = gnn.map (%a = %sum : !x, %b = %root : !x) -> !x {
    %total = arith.addf %a, %b : f32
    gnn.yield %total
  }
  return %y, %sum : !x, !x
}

// -----

// One map needs whole heads, and the other needs the first, which reads the sum.
// CHECK-LABEL: @stays
// CHECK-NOT: gnn.fusion
!x = tensor<?x4xf32>
func.func @stays(%g: !gnn.graph, %x: !x) -> !x {
  %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %length = gnn.map (%a = %sum : !x) -> tensor<?xf32> {
    %total = gnn.head_sum %a heads 1 x 4
    gnn.yield %total
  }
  %y = gnn.map (%a = %sum : !x, %l = %length : tensor<?xf32>) -> !x {
    %share = arith.divf %a, %l : f32
    gnn.yield %share
  }
  return %y : !x
}

// -----

// CHECK-LABEL: @square_weight
// CHECK-NEXT: gnn.fusion
// CHECK-NEXT:   %[[SUM:.*]] = gnn.aggregate
// CHECK:        %[[Y:.*]] = gnn.combine %[[SUM]]
// CHECK-NEXT:   gnn.output %[[Y]] :
!x = tensor<?x32xf16>
module attributes {gnn.techniques = {fuse_combine = true}} {
  func.func @square_weight(%g: !gnn.graph, %x: !x, %w: tensor<32x32xf16>) -> !x {
    %h = gnn.combine %x, %w : !x, tensor<32x32xf16> -> !x
    %y = gnn.aggregate sum %g (%hj = source %h : !x) -> !x { gnn.yield %hj }
    return %y : !x
  }
}

// -----

// CHECK-LABEL: @forced_off
// CHECK-NOT: gnn.fusion
!x = tensor<?x128xf32>
module attributes {gnn.techniques = {fuse_combine = false}} {
  func.func @forced_off(%g: !gnn.graph, %x: !x, %w: tensor<128x128xf32>) -> !x {
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    %y = gnn.combine %sum, %w : !x, tensor<128x128xf32> -> !x
    return %y : !x
  }
}

// -----

// The cost model takes the product for a large sparse graph, and leaves it for a small one.
// But on a small graph, a narrow product is quicker than the host's launch of another kernel.
// CHECK-LABEL: @large
// CHECK: gnn.fusion
// CHECK-LABEL: @small
// CHECK-NOT: gnn.fusion
// CHECK-LABEL: @narrow
// CHECK: gnn.fusion
!x = tensor<?x128xf32>
!narrow = tensor<?x32xf32>
#large = #gnn.profile<destinations = 1000000, sources = 1000000, edges = 3000000, max_degree = 9,
    window_columns = [2000000, 1500000, 1300000, 1200000, 1100000, 1000000, 1000000, 1000000],
    clustered_columns = [2000000, 1500000, 1300000, 1200000, 1100000, 1000000, 1000000, 1000000]>
#small = #gnn.profile<destinations = 1000, sources = 1000, edges = 3000, max_degree = 9,
    window_columns = [2000, 1500, 1300, 1200, 1100, 1000, 1000, 1000],
    clustered_columns = [2000, 1500, 1300, 1200, 1100, 1000, 1000, 1000]>
func.func @large(%g: !gnn.graph {gnn.profile = #large}, %x: !x, %w: tensor<128x128xf32>) -> !x {
  %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %y = gnn.combine %sum, %w : !x, tensor<128x128xf32> -> !x
  return %y : !x
}
func.func @small(%g: !gnn.graph {gnn.profile = #small}, %x: !x, %w: tensor<128x128xf32>) -> !x {
  %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %y = gnn.combine %sum, %w : !x, tensor<128x128xf32> -> !x
  return %y : !x
}
func.func @narrow(%g: !gnn.graph {gnn.profile = #small}, %x: !narrow, %w: tensor<32x32xf32>) {
  %sum = gnn.aggregate sum %g (%xj = source %x : !narrow) -> !narrow { gnn.yield %xj }
  %y = gnn.combine %sum, %w : !narrow, tensor<32x32xf32> -> !narrow
  return
}

// -----

// A fusion that is there already grows, and no longer outputs what only its new member reads.
// CHECK-LABEL: @grows
// CHECK-NEXT: gnn.fusion -> tensor<?x4xf32> {
// CHECK-NEXT:   gnn.aggregate
// CHECK:        math.tanh
// CHECK:        math.exp
// CHECK:        gnn.output
// CHECK-NEXT: }
// CHECK-NEXT: return
!x = tensor<?x4xf32>
func.func @grows(%g: !gnn.graph, %x: !x) -> !x {
  %first = gnn.fusion -> !x {
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    %bent = gnn.map (%s = %sum : !x) -> !x {
      %tanh = math.tanh %s : f32
      gnn.yield %tanh
    }
    gnn.output %bent : !x
  }
  %y = gnn.map (%v = %first : !x) -> !x {
    %exp = math.exp %v : f32
    gnn.yield %exp
  }
  return %y : !x
}

// -----

// Products that are only added share a kernel. A third has no room, and a factor rules it out.
// CHECK-LABEL: @added_products
// CHECK-NEXT: gnn.combine
// CHECK-NEXT: gnn.fusion
// CHECK-NEXT:   gnn.combine
// CHECK-NEXT:   gnn.combine
// CHECK-NEXT:   gnn.map
// CHECK:        gnn.output
// CHECK:      gnn.fusion
// CHECK-NEXT:   gnn.combine
// CHECK-NEXT:   gnn.map
!x = tensor<?x128xf32>
!w = tensor<128x128xf32>
module attributes {gnn.arch = "sm_90a"} {
  func.func @added_products(%g: !gnn.graph, %x: !x, %y: !x, %u: !w, %v: !w, %w: !w) -> (!x, !x) {
    %xu = gnn.combine %x, %u : !x, !w -> !x
    %yv = gnn.combine %y, %v : !x, !w -> !x
    %xw = gnn.combine %x, %w : !x, !w -> !x
    %sum = gnn.map (%a = %xu : !x, %b = %yv : !x, %c = %xw : !x) -> !x {
      %pair = arith.addf %a, %b : f32
      %total = arith.addf %pair, %c : f32
      gnn.yield %total
    }
    %yu = gnn.combine %y, %u : !x, !w -> !x
    %yw = gnn.combine %y, %w : !x, !w -> !x
    %gated = gnn.map (%a = %yu : !x, %b = %yw : !x) -> !x {
      %gate = math.tanh %a : f32
      %total = arith.addf %gate, %b : f32
      gnn.yield %total
    }
    return %sum, %gated : !x, !x
  }
}

// -----

// A column scale moves into the product, unless that is also used as it is.
// CHECK-LABEL: @column_scales
// CHECK-NEXT: %[[SCALED:.*]] = gnn.fusion
// CHECK-NEXT:   gnn.combine
// CHECK-NEXT:   gnn.map
// CHECK:      gnn.aggregate sum %{{.*}} (%{{.*}} = source %[[SCALED]] : tensor<?x64xf32>) ->
// CHECK:      gnn.aggregate {{.*}} column_scale
!x = tensor<?x64xf32>
!w = tensor<64x64xf32>
!s = tensor<?xf32>
module attributes {gnn.arch = "sm_90a"} {
  func.func @column_scales(%g: !gnn.graph, %x: !x, %v: !w, %w: !w, %s: !s) -> (!x, !x, !x) {
    %h = gnn.combine %x, %v : !x, !w -> !x
    %y = gnn.aggregate sum %g (%hj = source %h : !x) column_scale(%s : !s) -> !x { gnn.yield %hj }
    %k = gnn.combine %x, %w : !x, !w -> !x
    %z = gnn.aggregate sum %g (%kj = source %k : !x) column_scale(%s : !s) -> !x { gnn.yield %kj }
    return %y, %z, %k : !x, !x, !x
  }
}

// -----

// The edge map's rows go through a norm, and into a sum of rows, without being stored.
// CHECK-LABEL: @after_edge_map
// CHECK-NEXT: gnn.fusion
// CHECK-NEXT:   gnn.edge_map
// CHECK:        %[[SHARES:.+]] = gnn.map
// CHECK:        %[[TOTAL:.+]] = gnn.sum_rows %[[SHARES]]
// CHECK-NEXT:   gnn.output %[[SHARES]], %[[TOTAL]] :
!x = tensor<?x64xf32>
func.func @after_edge_map(%g: !gnn.graph, %x: !x) -> (!x, tensor<64xf32>) {
  %steps = gnn.edge_map %g (%xj = source %x : !x, %xi = destination %x : !x) -> !x {
    %step = arith.subf %xj, %xi : f32
    gnn.yield %step
  }
  %shares = gnn.map (%step = %steps : !x) -> !x {
    %sum = gnn.head_sum %step heads 1 x 64
    %share = arith.divf %step, %sum : f32
    gnn.yield %share
  }
  %total = gnn.sum_rows %shares : !x -> tensor<64xf32>
  return %shares, %total : !x, tensor<64xf32>
}

// -----

// CHECK-LABEL: @product_after_tiles
// CHECK-NEXT: gnn.fusion
// CHECK-NEXT:   %[[SUM:.*]] = gnn.aggregate
// CHECK:        %[[Y:.*]] = gnn.combine %[[SUM]]
// CHECK-NEXT:   gnn.output %[[Y]] :
!x = tensor<?x32xf16>
module attributes {gnn.techniques = {tiles = true, fuse_combine = true}} {
  func.func @product_after_tiles(%g: !gnn.graph, %x: !x, %w: tensor<32x32xf16>) -> !x {
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    %y = gnn.combine %sum, %w : !x, tensor<32x32xf16> -> !x
    return %y : !x
  }
}
