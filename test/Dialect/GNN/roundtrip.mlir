// RUN: gnn-opt %s | gnn-opt | FileCheck %s
// RUN: gnn-opt %s --mlir-print-op-generic | gnn-opt | FileCheck %s
// RUN: gnn-opt %s --emit-bytecode | gnn-opt | FileCheck %s

!x = tensor<?x16xf16>
!s = tensor<?xf32>

// CHECK-LABEL: module @target
// CHECK-SAME: {gnn.arch = "sm_90a", gnn.techniques = {reorder = false, tiles = true}}
module @target attributes {gnn.arch = "sm_90a", gnn.techniques = {tiles = true, reorder = false}} {}

// CHECK-LABEL: @signature
// CHECK-SAME: !gnn.graph {gnn.profile = #gnn.profile<destinations = 4, sources = 5, edges = 6000000000, max_degree = 2,
// CHECK-SAME: window_columns = [8, 7, 6, 5, 4, 3, 2, 1], clustered_columns = [7, 6, 5, 4, 3, 2, 1, 0]>}
// CHECK-SAME: {gnn.name = "x"}) -> (tensor<?x16xf16> {gnn.name = "y"})
func.func private @signature(
    !gnn.graph {gnn.profile = #gnn.profile<
        destinations = 4, sources = 5, edges = 6000000000, max_degree = 2,
        window_columns = [8, 7, 6, 5, 4, 3, 2, 1], clustered_columns = [7, 6, 5, 4, 3, 2, 1, 0]>},
    !x {gnn.name = "x"}) -> (!x {gnn.name = "y"})

// CHECK-LABEL: @layers
// CHECK-SAME: (%[[G:.+]]: !gnn.graph, %[[X:.+]]: tensor<?x16xf16>, %[[W:.+]]: tensor<8x16xf16>, %[[B:.+]]: tensor<8xf16>, %[[E:.+]]: tensor<?xf32>)
func.func @layers(%g: !gnn.graph, %x: !x, %w: tensor<8x16xf16>, %b: tensor<8xf16>, %e: !s) {
  // CHECK-NEXT: %[[Y:.+]] = gnn.gcn %[[G]], %[[X]] weight(%[[W]] : tensor<8x16xf16>) : tensor<?x16xf16> -> tensor<?x8xf16>
  %y = gnn.gcn %g, %x weight(%w : tensor<8x16xf16>) : !x -> tensor<?x8xf16>
  // CHECK-NEXT: bias(%[[B]] : tensor<8xf16>) edge_weight(%[[E]] : tensor<?xf32>) {improved, self_loops = false} :
  gnn.gcn %g, %x weight(%w : tensor<8x16xf16>) bias(%b : tensor<8xf16>) edge_weight(%e : !s)
      {improved, self_loops = false} : !x -> tensor<?x8xf16>
  // CHECK-NEXT: tensor<8x16xf16>) edge_weight(%[[E]] : tensor<?xf32>) {normalize = false} :
  gnn.gcn %g, %x weight(%w : tensor<8x16xf16>) edge_weight(%e : !s) {normalize = false}
      : !x -> tensor<?x8xf16>
  // CHECK-NEXT: gnn.bias %[[Y]], %[[B]] : tensor<?x8xf16>, tensor<8xf16>
  gnn.bias %y, %b : tensor<?x8xf16>, tensor<8xf16>
  // CHECK-NEXT: gnn.activate relu %[[X]] : tensor<?x16xf16>
  gnn.activate relu %x : !x
  // CHECK-NEXT: gnn.activate elu %[[E]] alpha 2.5{{0*}}e-01 : tensor<?xf32>
  gnn.activate elu %e alpha 0.25 : !s
  // CHECK-NEXT: gnn.combine %[[X]], %[[W]] : tensor<?x16xf16>, tensor<8x16xf16> -> tensor<?x8xf16>
  gnn.combine %x, %w : !x, tensor<8x16xf16> -> tensor<?x8xf16>
  return
}

// CHECK-LABEL: @graphs
// CHECK-SAME: (%[[G:.+]]: !gnn.graph)
func.func @graphs(%g: !gnn.graph) {
  // CHECK-NEXT: %[[LOOPED:.+]] = gnn.self_loops %[[G]]{{$}}
  %looped = gnn.self_loops %g
  // CHECK-NEXT: gnn.self_loops %[[G]] fill 2.0
  gnn.self_loops %g fill 2.0
  // CHECK-NEXT: gnn.degree %[[LOOPED]] : tensor<?xbf16>
  gnn.degree %looped : tensor<?xbf16>
  // CHECK-NEXT: gnn.condense %[[G]] <rows = 16, columns = 32, features = 64, task_tiles = 0>
  gnn.condense %g <rows = 16, columns = 32, features = 64, task_tiles = 0, order = given,
                   min_edges = 1, sparse = false>
  // CHECK-NEXT: task_tiles = 8, merge_tiles = 2, order = rcm, min_edges = 2, sparse = true>
  gnn.condense %g <rows = 16, columns = 32, features = 64, task_tiles = 8, merge_tiles = 2,
                   order = rcm, min_edges = 2, sparse = true>
  return
}

// CHECK-LABEL: @formulas
// CHECK-SAME: (%[[G:.+]]: !gnn.graph, %[[X:.+]]: tensor<?x16xf16>, %[[E:.+]]: tensor<?xf32>, %[[R:.+]]: tensor<?xf32>, %[[C:.+]]: tensor<?xf32>, %[[B:.+]]: tensor<16xf32>)
func.func @formulas(%g: !gnn.graph, %x: !x, %e: !s, %r: !s, %c: !s, %b: tensor<16xf32>) {
  // CHECK-NEXT: gnn.aggregate mean %[[G]] (%source = source %[[X]] : tensor<?x16xf16>,
  // CHECK-SAME: %destination = destination %[[X]] : tensor<?x16xf16>, %edge = edge %[[E]] : tensor<?xf32>)
  // CHECK-SAME: row_scale(%[[R]] : tensor<?xf32>) column_scale(%[[C]] : tensor<?xf32>) {other.note} -> tensor<?x16xf32> {
  // CHECK-NEXT: %[[MESSAGE:.+]] = math.fma %source, %edge, %destination
  // CHECK-NEXT: gnn.yield %[[MESSAGE]]
  gnn.aggregate mean %g (%xj = source %x : !x, %xi = destination %x : !x, %w = edge %e : !s)
      row_scale(%r : !s) column_scale(%c : !s) {other.note} -> tensor<?x16xf32> {
    %message = math.fma %xj, %w, %xi : f32
    gnn.yield %message
  }
  // CHECK: gnn.aggregate sum %[[G]] () column_scale(%[[C]] : tensor<?xf32>) -> tensor<?xf32> {
  gnn.aggregate sum %g () column_scale(%c : !s) -> !s {
    %one = arith.constant 1.0 : f32
    gnn.yield %one
  }
  // CHECK: gnn.map (%{{.+}} = %[[X]] : tensor<?x16xf16>, %[[BIAS:.+]] = %[[B]] : tensor<16xf32>) -> tensor<?x16xbf16> {
  // CHECK-NEXT: gnn.yield %[[BIAS]]
  gnn.map (%v = %x : !x, %bias = %b : tensor<16xf32>) -> tensor<?x16xbf16> { gnn.yield %bias }
  return
}

// CHECK-LABEL: @schedules
func.func @schedules(%g: !gnn.graph, %tiles: !gnn.tiles, %x: !x) {
  // CHECK: schedule #gnn.gather<lanes = 2, features = 16, unroll = 4, warps = 8, piece = 5, split = 6, sort_span = 7, pad = true, order = clustered> ->
  gnn.aggregate sum %g (%xj = source %x : !x)
      schedule #gnn.gather<lanes = 2, features = 16, unroll = 4, warps = 8, piece = 5, split = 6,
                           sort_span = 7, pad = true, order = clustered> -> !x { gnn.yield %xj }
  // CHECK: schedule #gnn.tiling<rows = 64, columns = 16, features = 32, task_tiles = 3, order = components> ->
  gnn.aggregate sum %g (%xj = source %x : !x)
      schedule #gnn.tiling<rows = 64, columns = 16, features = 32, task_tiles = 3,
                           order = components> -> !x { gnn.yield %xj }
  // CHECK: gnn.aggregate sum %{{.+}} : !gnn.tiles (%source = source
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return
}

// CHECK-LABEL: @roles
func.func @roles(%g: !gnn.graph, %x: tensor<?x16xf32>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 16, task_tiles = 4>
  // CHECK: schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 0, row_warps = 2, feature_warps = 1, skip_zeros = true, tf32 = true>
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf32>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 0, row_warps = 2,
                          feature_warps = 1, tf32 = true, skip_zeros = true>
      -> tensor<?x16xf32> { gnn.yield %xj }
  return
}

// CHECK-LABEL: @fusion
func.func @fusion(%g: !gnn.graph, %x: !x) {
  // CHECK-NEXT: %{{.*}}:2 = gnn.fusion -> tensor<?x16xf16>, tensor<16xf32> {
  %both:2 = gnn.fusion -> !x, tensor<16xf32> {
    // CHECK-NEXT: %[[COPY:.*]] = gnn.edge_map
    %copy = gnn.edge_map %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    // CHECK: %[[SUM:.*]] = gnn.sum_rows %[[COPY]]
    %sum = gnn.sum_rows %copy : !x -> tensor<16xf32>
    // CHECK-NEXT: gnn.output %[[COPY]], %[[SUM]] : tensor<?x16xf16>, tensor<16xf32>
    gnn.output %copy, %sum : !x, tensor<16xf32>
  }
  return
}

// CHECK-LABEL: @attention
// CHECK-SAME: {gnn.rows = "destinations"}
func.func @attention(%g: !gnn.graph, %x: !x {gnn.rows = "destinations"}, %seed: tensor<1xf32>) {
  // CHECK: %[[REVERSED:.*]] = gnn.reverse
  %reversed = gnn.reverse %g
  // CHECK: gnn.aggregate softmax %[[REVERSED]] (%source = source %{{.*}}, %parameter = parameter
  // CHECK-SAME: -> tensor<?x16xf16>, tensor<?x2xf32> {
  %y:2 = gnn.aggregate softmax %reversed (%xj = source %x : !x, %s = parameter %seed : tensor<1xf32>)
      -> !x, tensor<?x2xf32> {
    // CHECK-NEXT: gnn.head_sum %source heads 2 x 8
    %score = gnn.head_sum %xj heads 2 x 8
    // CHECK-NEXT: gnn.random %parameter stream 3 width 2
    %draw = gnn.random %s stream 3 width 2
    // CHECK-NEXT: gnn.is_loop
    %loop = gnn.is_loop
    // CHECK-NEXT: gnn.round
    %rounded = gnn.round %draw
    // CHECK-NEXT: gnn.yield %{{.*}}, %
    gnn.yield %rounded, %score
  }
  // CHECK: %[[COPY:.*]] = gnn.edge_map %{{.*}} (%destination = destination
  %copy = gnn.edge_map %g (%xi = destination %x : !x) -> !x { gnn.yield %xi }
  // CHECK: gnn.edge_softmax %{{.*}}, %[[COPY]] : tensor<?x16xf16>
  gnn.edge_softmax %g, %copy : !x
  return
}

// CHECK-LABEL: @dense
func.func @dense(%x: !x, %w: tensor<16x4xf16>) {
  // CHECK-NEXT: gnn.combine %{{.*}}, %{{.*}} transposed :
  %narrow = gnn.combine %x, %w transposed : !x, tensor<16x4xf16> -> tensor<?x4xf16>
  // CHECK-NEXT: gnn.outer
  gnn.outer %x, %narrow : !x, tensor<?x4xf16> -> tensor<16x4xf16>
  // CHECK-NEXT: gnn.sum_rows %{{.*}} : tensor<?x16xf16> -> tensor<16xf32>
  gnn.sum_rows %x : !x -> tensor<16xf32>
  // CHECK-NEXT: gnn.merge_heads
  gnn.merge_heads %x : !x -> tensor<?x4xf16>
  // CHECK-NEXT: gnn.repeat_heads
  gnn.repeat_heads %narrow : tensor<?x4xf16> -> !x
  // CHECK-NEXT: gnn.map (
  gnn.map (%v = %w : tensor<16x4xf16>) -> tensor<16x4xf32> { gnn.yield %v }
  return
}
