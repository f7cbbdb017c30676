// RUN: gnn-opt %s --gnn-assign-warp-roles -split-input-file | FileCheck %s

!x = tensor<?x128xf16>
!s = tensor<?xf32>
module attributes {gnn.arch = "sm_90a"} {

// CHECK-LABEL: @hopper
// CHECK-SAME: %[[X:[^:]+]]: tensor<?x128xf16>, %[[S:[^:]+]]: tensor<?xf32>
// CHECK: gnn.pipeline mean %{{.+}} row_scale(%[[S]] : tensor<?xf32>) stages 3
// CHECK-NEXT: producer warps 1
// CHECK: gnn.load_bitmap
// CHECK-NEXT: gnn.load_rows %stage, %[[X]] column_scale(%[[S]] : tensor<?xf32>)
// CHECK-NEXT: consumer warps 4 x 1
// CHECK: gnn.multiply wgmma
func.func @hopper(%g: !gnn.graph, %x: !x, %s: !s) {
  %t = gnn.condense %g <rows = 64, columns = 64, features = 128, task_tiles = 8>
  gnn.aggregate mean %t : !gnn.tiles (%xj = source %x : !x)
      row_scale(%s : !s) column_scale(%s : !s) -> !x { gnn.yield %xj }
  return
}

// One block fills the SM, which leaves room for more producers and stages.
// CHECK-LABEL: @tall
// CHECK: stages 4
// CHECK-NEXT: producer warps 4
// CHECK: consumer warps 8 x 1
func.func @tall(%g: !gnn.graph, %x: !x) {
  %t = gnn.condense %g <rows = 128, columns = 128, features = 128, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return
}

// CHECK-LABEL: @too_short_for_wgmma
// CHECK: consumer warps 1 x 2
// CHECK: gnn.multiply mma
func.func @too_short_for_wgmma(%g: !gnn.graph, %x: !x) {
  %t = gnn.condense %g <rows = 32, columns = 32, features = 128, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return
}

// CHECK-LABEL: @weighted_float
// CHECK: producer warps 0
// CHECK: gnn.load_weights
// CHECK: consumer warps 1 x 4
// CHECK: gnn.multiply mma %stage{{ *$}}
func.func @weighted_float(%g: !gnn.graph, %x: tensor<?x128xf32>, %w: !s) {
  %t = gnn.condense %g <rows = 64, columns = 32, features = 128, task_tiles = 8>
  gnn.aggregate sum %t : !gnn.tiles (%xj = source %x : tensor<?x128xf32>, %wji = edge %w : !s)
      -> tensor<?x128xf32> {
    %message = arith.mulf %xj, %wji : f32
    gnn.yield %message
  }
  return
}

// CHECK-LABEL: @not_condensed
// CHECK-NEXT: gnn.aggregate
func.func @not_condensed(%g: !gnn.graph, %x: !x) {
  gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return
}

}

// -----

// A narrow output is divided by rows, and a wide one by features.
// CHECK-LABEL: @ampere
// CHECK: consumer warps 2 x 1
// CHECK: gnn.multiply mma
// CHECK: consumer warps 1 x 4
func.func @ampere(%g: !gnn.graph, %narrow: tensor<?x16xf16>, %wide: tensor<?x128xf16>) {
  %a = gnn.condense %g <rows = 256, columns = 64, features = 16, task_tiles = 8>
  gnn.aggregate sum %a : !gnn.tiles (%xj = source %narrow : tensor<?x16xf16>)
      -> tensor<?x16xf16> { gnn.yield %xj }
  %b = gnn.condense %g <rows = 64, columns = 64, features = 128, task_tiles = 8>
  gnn.aggregate sum %b : !gnn.tiles (%xj = source %wide : tensor<?x128xf16>)
      -> tensor<?x128xf16> { gnn.yield %xj }
  return
}
