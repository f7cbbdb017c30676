// RUN: gnn-opt %s --gnn-assign-warp-roles -split-input-file | FileCheck %s

!x = tensor<?x128xf16>
!s = tensor<?xf32>
#short = #gnn.profile<destinations = 400000, sources = 400000, edges = 4000000, max_degree = 20,
    window_columns = [2400000, 1600000, 1200000, 900000, 700000, 500000, 400000, 400000],
    clustered_columns = [2400000, 1600000, 1200000, 900000, 700000, 500000, 400000, 400000]>
module attributes {gnn.arch = "sm_90a"} {

// Producers would idle between windows of three tiles, unless the rows are narrow.
// CHECK-LABEL: @short_windows
// CHECK: producer_warps = 0
// CHECK: producer_warps = 1
func.func @short_windows(%g: !gnn.graph {gnn.profile = #short}, %x: !x, %n: tensor<?x32xf16>) {
  %t = gnn.condense %g <rows = 64, columns = 64, features = 128, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %u = gnn.condense %g <rows = 64, columns = 64, features = 32, task_tiles = 8>
  gnn.aggregate sum %u : !gnn.tiles (%nj = source %n : tensor<?x32xf16>) -> tensor<?x32xf16> {
    gnn.yield %nj
  }
  return
}

// CHECK-LABEL: @hopper
// CHECK: gnn.aggregate mean {{.*}} row_scale({{.*}}) column_scale({{.*}}) schedule
// CHECK-SAME: #gnn.roles<instruction = wgmma, stages = 3, producer_warps = 1, row_warps = 4, feature_warps = 1>
func.func @hopper(%g: !gnn.graph, %x: !x, %s: !s) {
  %t = gnn.condense %g <rows = 64, columns = 64, features = 128, task_tiles = 8>
  gnn.aggregate mean %t : !gnn.tiles (%xj = source %x : !x)
      row_scale(%s : !s) column_scale(%s : !s) -> !x { gnn.yield %xj }
  return
}

// One block fills the SM, which leaves room for more producers and stages.
// CHECK-LABEL: @tall
// CHECK: stages = 4, producer_warps = 4, row_warps = 8, feature_warps = 1>
func.func @tall(%g: !gnn.graph, %x: !x) {
  %t = gnn.condense %g <rows = 128, columns = 128, features = 128, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return
}

// CHECK-LABEL: @too_short_for_wgmma
// CHECK: instruction = mma, {{.*}} row_warps = 1, feature_warps = 2>
func.func @too_short_for_wgmma(%g: !gnn.graph, %x: !x) {
  %t = gnn.condense %g <rows = 32, columns = 32, features = 128, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return
}

// CHECK-LABEL: @weighted_float
// CHECK: instruction = mma, {{.*}} producer_warps = 0, row_warps = 1, feature_warps = 4>
func.func @weighted_float(%g: !gnn.graph, %x: tensor<?x128xf32>, %w: !s) {
  %t = gnn.condense %g <rows = 64, columns = 32, features = 128, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : tensor<?x128xf32>, %wji = edge %w : !s)
      -> tensor<?x128xf32> {
    %message = arith.mulf %xj, %wji : f32
    gnn.yield %message
  }
  return
}

// CHECK-LABEL: @by_hand
// CHECK: stages = 7
func.func @by_hand(%g: !gnn.graph, %x: !x) {
  %t = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : !x)
      schedule #gnn.roles<instruction = mma, stages = 7, producer_warps = 1, row_warps = 1,
                          feature_warps = 1> -> !x { gnn.yield %xj }
  return
}

// CHECK-LABEL: @not_condensed
// CHECK-NOT: #gnn.roles
func.func @not_condensed(%g: !gnn.graph, %x: !x) {
  gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return
}

}

// -----

// A narrow output is divided by rows, and a wide one by features.
// CHECK-LABEL: @ampere
// CHECK: instruction = mma, {{.*}} row_warps = 2, feature_warps = 1>
// CHECK: row_warps = 1, feature_warps = 4>
func.func @ampere(%g: !gnn.graph, %narrow: tensor<?x16xf16>, %wide: tensor<?x128xf16>) {
  %a = gnn.condense %g <rows = 256, columns = 64, features = 16, task_tiles = 8>
  gnn.aggregate sum %a : !gnn.tiles (%xj = source %narrow : tensor<?x16xf16>)
      -> tensor<?x16xf16> { gnn.yield %xj }
  %b = gnn.condense %g <rows = 64, columns = 64, features = 128, task_tiles = 8>
  gnn.aggregate sum %b : !gnn.tiles (%xj = source %wide : tensor<?x128xf16>)
      -> tensor<?x128xf16> { gnn.yield %xj }
  return
}
