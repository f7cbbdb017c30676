// RUN: gnn-opt %s --gnn-fuse -o %t
// RUN: FileCheck %s --implicit-check-not gnn.map --implicit-check-not gnn.edge_ \
// RUN:   --implicit-check-not gnn.aggregate < %t
// RUN: gnn-opt %t --gnn-fuse | diff - %t

!x = tensor<?x8xf16>
!b = tensor<8xf16>
!s = tensor<?xf32>
!f = tensor<?x8xf32>
!h = tensor<?x2xf32>
#gather = #gnn.gather<lanes = 4, features = 8, unroll = 4, warps = 4, piece = 64, split = 1024,
                      sort_span = 1024>

// CHECK-LABEL: @chain
// CHECK-SAME: (%[[X:[^:]+]]: tensor<?x8xf16>, %[[B:[^:]+]]: tensor<8xf16>)
// CHECK: %[[Y:.+]] = gnn.map (%[[XI:[^ ]+]] = %[[X]] : tensor<?x8xf16>, %[[BI:[^ ]+]] = %[[B]] : tensor<8xf16>)
// CHECK-NEXT: %[[SUM:.+]] = arith.addf %[[XI]], %[[BI]]
// CHECK-NEXT: %[[TANH:.+]] = math.tanh %[[SUM]]
// CHECK-NEXT: %[[SQUARE:.+]] = arith.mulf %[[TANH]], %[[TANH]]
// CHECK-NEXT: %[[OUT:.+]] = arith.subf %[[SQUARE]], %[[XI]]
// CHECK-NEXT: gnn.yield %[[OUT]]
// CHECK: return %[[Y]]
func.func @chain(%x: !x, %b: !b) -> !x {
  %biased = gnn.map (%v = %x : !x, %c = %b : !b) -> !x {
    %sum = arith.addf %v, %c : f32
    gnn.yield %sum
  }
  %active = gnn.map (%v = %biased : !x) -> !x {
    %tanh = math.tanh %v : f32
    gnn.yield %tanh
  }
  %y = gnn.map (%u = %active : !x, %v = %active : !x, %skip = %x : !x) -> !x {
    %square = arith.mulf %u, %v : f32
    %out = arith.subf %square, %skip : f32
    gnn.yield %out
  }
  return %y : !x
}

// CHECK-LABEL: @used_elsewhere
// CHECK-COUNT-2: gnn.map
func.func @used_elsewhere(%x: !x) -> (!x, !x) {
  %a = gnn.map (%v = %x : !x) -> !x { %0 = math.sin %v : f32  gnn.yield %0 }
  %y = gnn.map (%v = %a : !x) -> !x { %0 = math.cos %v : f32  gnn.yield %0 }
  return %a, %y : !x, !x
}

// CHECK-LABEL: @cast
// CHECK-COUNT-2: gnn.map
func.func @cast(%s: !s) -> !s {
  %a = gnn.map (%v = %s : !s) -> tensor<?xf16> { gnn.yield %v }
  %y = gnn.map (%v = %a : tensor<?xf16>) -> !s { gnn.yield %v }
  return %y : !s
}

// CHECK-LABEL: @different_heads
// CHECK-COUNT-2: gnn.map
func.func @different_heads(%x: !f, %h: !h) -> !f {
  %a = gnn.map (%v = %x : !f) -> !s { %0 = gnn.head_sum %v heads 1 x 8  gnn.yield %0 }
  %y = gnn.map (%u = %a : !s, %v = %h : !h) -> !f { %0 = arith.mulf %u, %v : f32  gnn.yield %0 }
  return %y : !f
}

// An argument keeps its rows when it loses its last use.
// CHECK-LABEL: @tidy
// CHECK-SAME: tensor<?xf32> {gnn.rows = "edges"}
// CHECK-NEXT: %[[Y:.+]] = gnn.aggregate sum %{{[^ ]+}} (%source = source %{{[^,]+}}) -> tensor<?x8xf32> {
// CHECK-NEXT: gnn.yield %source
// CHECK: return %[[Y]], %[[Y]]
func.func @tidy(%g: !gnn.graph, %x: !f, %e: !s) -> (!f, !f) {
  %copy = gnn.map (%v = %x : !f) -> !f { gnn.yield %v }
  %y = gnn.aggregate sum %g (%xj = source %x : !f) -> !f { gnn.yield %xj }
  %z, %unused = gnn.aggregate sum %g (%w = edge %e : !s, %xj = source %copy : !f) -> !f, !s {
    gnn.yield %xj, %w
  }
  return %y, %z : !f, !f
}

// CHECK-LABEL: @edge_map_into_reversed_graph
// CHECK-SAME: %[[X:[^:]+]]: tensor<?x8xf32>, %[[D:[^:]+]]: tensor<?x8xf32>)
// CHECK: gnn.aggregate max %{{[^ ]+}} (%destination = destination %[[X]] : tensor<?x8xf32>, %source = source %[[D]] :
// CHECK-NEXT: arith.subf %destination, %source
// CHECK-NEXT: math.tanh
func.func @edge_map_into_reversed_graph(%g: !gnn.graph, %x: !f, %d: !f) -> !f {
  %e = gnn.edge_map %g (%xj = source %x : !f, %di = destination %d : !f) -> !f {
    %0 = arith.subf %xj, %di : f32
    gnn.yield %0
  }
  %t = gnn.map (%v = %e : !f) -> !f { %0 = math.tanh %v : f32  gnn.yield %0 }
  %r = gnn.reverse %g
  %y = gnn.aggregate max %r (%m = edge %t : !f) -> !f { gnn.yield %m }
  return %y : !f
}

// CHECK-LABEL: @added_loops
// CHECK: gnn.edge_map
// CHECK: gnn.aggregate
func.func @added_loops(%g: !gnn.graph, %x: !f) -> !f {
  %looped = gnn.self_loops %g
  %e = gnn.edge_map %looped (%xj = source %x : !f) -> !f { gnn.yield %xj }
  %y = gnn.aggregate sum %looped (%m = edge %e : !f) -> !f { gnn.yield %m }
  return %y : !f
}

// CHECK-LABEL: @scheduled
// CHECK: gnn.edge_map
// CHECK: gnn.aggregate
func.func @scheduled(%g: !gnn.graph, %x: !f) -> !f {
  %e = gnn.edge_map %g (%xj = source %x : !f) -> !f { gnn.yield %xj }
  %y = gnn.aggregate sum %g (%m = edge %e : !f) schedule #gather -> !f { gnn.yield %m }
  return %y : !f
}

// CHECK-LABEL: @shared_dot_products_are_stored
// CHECK: gnn.edge_map
// CHECK: gnn.aggregate max, min
func.func @shared_dot_products_are_stored(%g: !gnn.graph, %x: !f) -> (!h, !h) {
  %e = gnn.edge_map %g (%xj = source %x : !f, %xi = destination %x : !f) -> !h {
    %0 = arith.mulf %xj, %xi : f32
    %1 = gnn.head_sum %0 heads 2 x 4
    gnn.yield %1
  }
  %y = gnn.aggregate max %g (%m = edge %e : !h) -> !h { gnn.yield %m }
  %z = gnn.aggregate min %g (%m = edge %e : !h) -> !h { gnn.yield %m }
  return %y, %z : !h, !h
}

// CHECK-LABEL: @attention
// CHECK: gnn.aggregate softmax {{.*}} -> tensor<?x8xf32>, tensor<?x2xf32>
// CHECK: %[[MESSAGE:.+]] = arith.mulf %edge, %source
// CHECK: %[[SCORE:.+]] = gnn.head_sum
// CHECK: gnn.yield %[[MESSAGE]], %[[SCORE]]
func.func @attention(%g: !gnn.graph, %q: !f, %k: !f, %mask: !s) -> !f {
  %scores = gnn.edge_map %g (%qi = destination %q : !f, %kj = source %k : !f) -> !h {
    %0 = arith.mulf %qi, %kj : f32
    %1 = gnn.head_sum %0 heads 2 x 4
    gnn.yield %1
  }
  %alpha = gnn.edge_softmax %g, %scores : !h
  %kept = gnn.map (%a = %alpha : !h, %m = %mask : !s) -> !h { %0 = arith.mulf %a, %m : f32  gnn.yield %0 }
  %y = gnn.aggregate sum %g (%a = edge %kept : !h, %kj = source %k : !f) -> !f {
    %0 = arith.mulf %a, %kj : f32
    gnn.yield %0
  }
  return %y : !f
}

// CHECK-LABEL: @squared_softmax_is_expanded
// CHECK: gnn.aggregate max
// CHECK: gnn.aggregate sum
// CHECK: gnn.aggregate sum
// CHECK: %[[ALPHA:.+]] = arith.divf
// CHECK-NEXT: arith.mulf %[[ALPHA]], %[[ALPHA]]
func.func @squared_softmax_is_expanded(%g: !gnn.graph, %scores: !h) -> !h {
  %alpha = gnn.edge_softmax %g, %scores : !h
  %y = gnn.aggregate sum %g (%a = edge %alpha : !h) -> !h { %0 = arith.mulf %a, %a : f32  gnn.yield %0 }
  return %y : !h
}

// The plain product stays apart.
// CHECK-LABEL: @siblings
// CHECK: %[[BOTH:.+]]:2 = gnn.aggregate sum {{.*}} -> tensor<?x8xf32>, tensor<?x8xf32>
// CHECK: %[[PLAIN:.+]] = gnn.aggregate sum
// CHECK: %[[BETWEEN:.+]] = gnn.map (%{{.+}} = %[[BOTH]]#0
// CHECK: return %[[BETWEEN]], %[[BOTH]]#1, %[[PLAIN]]
func.func @siblings(%g: !gnn.graph, %x: !f) -> (!f, !f, !f) {
  %a = gnn.aggregate sum %g (%xj = source %x : !f) -> !f { %0 = math.sin %xj : f32  gnn.yield %0 }
  %b = gnn.map (%v = %a : !f) -> !f { %0 = math.exp %v : f32  gnn.yield %0 }
  %c = gnn.aggregate sum %g (%xj = source %x : !f) -> !f { %0 = math.cos %xj : f32  gnn.yield %0 }
  %d = gnn.aggregate sum %g (%xj = source %x : !f) -> !f { gnn.yield %xj }
  return %b, %c, %d : !f, !f, !f
}

// CHECK-LABEL: @dependent_sums
// CHECK-COUNT-2: gnn.aggregate
func.func @dependent_sums(%g: !gnn.graph, %x: !f) -> !f {
  %a = gnn.aggregate sum %g (%xj = source %x : !f) -> !f { %0 = math.sin %xj : f32  gnn.yield %0 }
  %b = gnn.aggregate sum %g (%xj = source %x : !f, %ai = destination %a : !f) -> !f {
    %0 = arith.maximumf %xj, %ai : f32
    gnn.yield %0
  }
  return %b : !f
}

// CHECK-LABEL: @sparse_product
// CHECK-SAME: %[[X:[^:]+]]: tensor<?x8xf32>, %[[W:[^:]+]]: tensor<?xf32>, %[[C:[^:]+]]: tensor<?xf32>, %[[R:[^:]+]]: tensor<?xf32>)
// CHECK: %[[WEIGHTS:.+]] = gnn.map (%{{[^ ]+}} = %[[W]] :
// CHECK: %[[SCALE:.+]] = gnn.map ({{.*}} = %[[R]] :
// CHECK: gnn.aggregate mean %{{[^ ]+}} (%source = source %[[X]] : tensor<?x8xf32>, %edge = edge %[[WEIGHTS]] : tensor<?xf32>)
// CHECK-SAME: row_scale(%[[SCALE]] : tensor<?xf32>) column_scale(%[[C]] :
func.func @sparse_product(%g: !gnn.graph, %x: !f, %w: !s, %c: !s, %r: !s) -> !f {
  %norm = gnn.edge_map %g (%wji = edge %w : !s, %cj = source %c : !s, %ri = destination %r : !s) -> !s {
    %0 = math.exp %wji : f32
    %1 = arith.mulf %0, %cj : f32
    %2 = arith.divf %1, %ri : f32
    gnn.yield %2
  }
  %y = gnn.aggregate mean %g (%n = edge %norm : !s, %xj = source %x : !f) -> !f {
    %0 = arith.mulf %n, %xj : f32
    gnn.yield %0
  }
  return %y : !f
}

// A destination with no edges gets 0, whatever its own row holds.
// CHECK-LABEL: @wide_factor
// CHECK: gnn.aggregate sum %{{[^ ]+}} (%source = source %{{[^,]+}}) -> tensor<?x8xf32>
// CHECK: gnn.degree
// CHECK: gnn.map {{.*}} -> tensor<?x8xf16>
// CHECK: arith.select
func.func @wide_factor(%g: !gnn.graph, %x: !x) -> !x {
  %y = gnn.aggregate sum %g (%xj = source %x : !x, %xi = destination %x : !x) -> !x {
    %0 = arith.mulf %xi, %xj : f32
    gnn.yield %0
  }
  return %y : !x
}

// CHECK-LABEL: @copied_edges
// CHECK-NEXT: gnn.combine %arg1
func.func @copied_edges(%g: !gnn.graph, %e: !x, %w: tensor<8x8xf16>) -> !x {
  %copy = gnn.edge_map %g (%eji = edge %e : !x) -> !x { gnn.yield %eji }
  %y = gnn.combine %copy, %w : !x, tensor<8x8xf16> -> !x
  return %y : !x
}

// Every lane of the sum would compute the cosine again.
// CHECK-LABEL: @costly_weight
// CHECK: gnn.map
// CHECK-NEXT: math.cos
// CHECK: gnn.aggregate sum
// CHECK-NOT: math.cos
func.func @costly_weight(%g: !gnn.graph, %x: !x, %e: !x, %length: !s) -> !x {
  %cutoff = gnn.map (%l = %length : !s) -> !s {
    %0 = math.cos %l : f32
    gnn.yield %0
  }
  %y = gnn.aggregate sum %g (%xj = source %x : !x, %eji = edge %e : !x, %c = edge %cutoff : !s) -> !x {
    %0 = arith.mulf %xj, %eji : f32
    %1 = arith.mulf %0, %c : f32
    gnn.yield %1
  }
  return %y : !x
}

// Two sums that are only added to each other become one.
// CHECK-LABEL: @added_sums
// CHECK:      %[[SUM:[0-9]+]] = gnn.aggregate sum
// CHECK:        math.tanh
// CHECK:        math.sin
// CHECK:        arith.addf
// CHECK:      gnn.map (%[[TOTAL:[^ ]+]] = %[[SUM]] : tensor<?x8xf32>)
// CHECK-NEXT:   math.exp %[[TOTAL]]
func.func @added_sums(%g: !gnn.graph, %x: !f, %y: !f) -> !f {
  %a, %b = gnn.aggregate sum %g (%xj = source %x : !f, %yi = destination %y : !f) -> !f, !f {
    %product = arith.mulf %xj, %yi : f32
    %bent = math.tanh %product : f32
    %wave = math.sin %product : f32
    gnn.yield %bent, %wave
  }
  %total = gnn.map (%p = %a : !f, %q = %b : !f) -> !f {
    %sum = arith.addf %p, %q : f32
    %power = math.exp %sum : f32
    gnn.yield %power
  }
  return %total : !f
}
