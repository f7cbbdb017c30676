// RUN: gnn-opt %s --gnn-condense -o %t
// RUN: FileCheck %s --implicit-check-not gnn.condense --implicit-check-not schedule < %t
// RUN: gnn-opt %t --gnn-condense | diff - %t

!x = tensor<?x16xf16>
#short = #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 4>
#tall = #gnn.tiling<rows = 64, columns = 16, features = 16, task_tiles = 4, order = clustered>

// CHECK-LABEL: @sharing
// CHECK-SAME: (%[[G:.+]]: !gnn.graph
func.func @sharing(%g: !gnn.graph, %x: !x) {
  // CHECK: %[[SHORT:.+]] = gnn.condense %[[G]] <rows = 16, columns = 16, features = 16, task_tiles = 4>
  // CHECK: gnn.aggregate sum %[[SHORT]] : !gnn.tiles
  gnn.aggregate sum %g (%xj = source %x : !x) schedule #short -> !x { gnn.yield %xj }
  // CHECK: %[[TALL:.+]] = gnn.condense %[[G]] <rows = 64, {{.*}} order = clustered>
  // CHECK: gnn.aggregate sum %[[TALL]] : !gnn.tiles
  gnn.aggregate sum %g (%xj = source %x : !x) schedule #tall -> !x { gnn.yield %xj }
  // CHECK: gnn.aggregate mean %[[SHORT]] : !gnn.tiles
  gnn.aggregate mean %g (%xj = source %x : !x) schedule #short -> !x { gnn.yield %xj }
  // CHECK: %[[LOOPED:.+]] = gnn.self_loops
  // CHECK: %[[LOOPED_TILES:.+]] = gnn.condense %[[LOOPED]] <rows = 16
  // CHECK: gnn.aggregate sum %[[LOOPED_TILES]] : !gnn.tiles
  %looped = gnn.self_loops %g
  gnn.aggregate sum %looped (%xj = source %x : !x) schedule #short -> !x { gnn.yield %xj }
  return
}

// CHECK-LABEL: @no_tiling
// CHECK-SAME: (%[[G:.+]]: !gnn.graph
func.func @no_tiling(%g: !gnn.graph, %x: !x) {
  // CHECK: gnn.aggregate sum %[[G]] (
  gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  // CHECK: gnn.aggregate sum %[[G]] ({{.*}}) schedule #gnn.gather
  gnn.aggregate sum %g (%xj = source %x : !x)
      schedule #gnn.gather<lanes = 2, features = 16, unroll = 4, warps = 4, piece = 8, split = 64,
                           sort_span = 64> -> !x { gnn.yield %xj }
  return
}
