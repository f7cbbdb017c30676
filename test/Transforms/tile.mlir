// RUN: gnn-opt %s --gnn-tile -o %t
// RUN: FileCheck %s < %t
// RUN: gnn-opt %t --gnn-tile | diff - %t
// RUN: gnn-opt %s --gnn-tile=explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=WHY

!half = tensor<?x128xf16>
!float = tensor<?x128xf32>

// Cliques, in order.
#dense = #gnn.profile<destinations = 400000, sources = 400000, edges = 25600000, max_degree = 64,
    window_columns = [1600000, 800000, 400000, 400000, 400000, 400000, 400000, 400000],
    clustered_columns = [1600000, 800000, 400000, 400000, 400000, 400000, 400000, 400000]>
// The same, shuffled.
#shuffled = #gnn.profile<destinations = 400000, sources = 400000, edges = 25600000, max_degree = 64,
    window_columns = [25600000, 25500000, 25400000, 25300000, 25000000, 22000000, 9000000, 1200000],
    clustered_columns = [1600000, 800000, 400000, 400000, 400000, 400000, 400000, 400000]>
#repeated = #gnn.profile<destinations = 400000, sources = 400000, edges = 25600000, max_degree = 64,
    window_columns = [400000, 400000, 400000, 400000, 400000, 400000, 400000, 400000],
    clustered_columns = [400000, 400000, 400000, 400000, 400000, 400000, 400000, 400000],
    repeats = 25200000>
#random = #gnn.profile<destinations = 500000, sources = 500000, edges = 10000000, max_degree = 50,
    window_columns = [10000000, 10000000, 9990000, 9980000, 9950000, 9600000, 7300000, 1900000],
    clustered_columns = [10000000, 10000000, 9990000, 9980000, 9950000, 9600000, 7300000, 1900000]>
// Much of each window is dense, and the rest is scattered over a larger community.
#regional = #gnn.profile<destinations = 80000, sources = 80000, edges = 36000000, max_degree = 9000,
    window_columns = [18353103, 13592988, 9506744, 6268879, 3960696, 1039647, 325671, 80000],
    clustered_columns = [18353103, 13592988, 9506744, 6268879, 3960696, 1039647, 325671, 80000]>
#tall = #gnn.profile<destinations = 60000, sources = 3000, edges = 1800000, max_degree = 30,
    window_columns = [240000, 120000, 60000, 30000, 15000, 3000, 3000, 3000],
    clustered_columns = [240000, 120000, 60000, 30000, 15000, 3000, 3000, 3000]>
// Cliques of 16.
#groups = #gnn.profile<destinations = 400000, sources = 400000, edges = 6400000, max_degree = 16,
    window_columns = [400000, 400000, 400000, 400000, 400000, 400000, 400000, 400000],
    clustered_columns = [400000, 400000, 400000, 400000, 400000, 400000, 400000, 400000]>
#empty = #gnn.profile<destinations = 0, sources = 0, edges = 0, max_degree = 0,
    window_columns = [0, 0, 0, 0, 0, 0, 0, 0], clustered_columns = [0, 0, 0, 0, 0, 0, 0, 0]>

module attributes {gnn.arch = "sm_90a"} {

// CHECK-LABEL: @shared_columns
// CHECK: schedule #gnn.tiling<rows = 64, columns = 64, features = 128, task_tiles = {{[0-9]+}}, merge_tiles = {{[0-9]+}}>
// WHY: remark: 64-row tiles in the given order, {{.*}} reuse 64.0 in 64 rows; against gather
func.func @shared_columns(%g: !gnn.graph {gnn.profile = #dense}, %x: !half) {
  gnn.aggregate sum %g (%xj = source %x : !half) -> !half { gnn.yield %xj }
  return
}

// CHECK-LABEL: @float_tiles
// CHECK: schedule #gnn.tiling
func.func @float_tiles(%g: !gnn.graph {gnn.profile = #dense}, %x: !float) {
  gnn.aggregate sum %g (%xj = source %x : !float) -> !float { gnn.yield %xj }
  return
}

// CHECK-LABEL: @two_of_four
// CHECK: schedule #gnn.tiling<{{.*}}, min_edges = 3, sparse = true>
func.func @two_of_four(%g: !gnn.graph {gnn.profile = #regional}, %x: !float) {
  gnn.aggregate sum %g (%xj = source %x : !float) -> !float { gnn.yield %xj }
  return
}

// CHECK-LABEL: @hidden_communities
// CHECK: schedule #gnn.tiling<{{.*}}, order = clustered>
// WHY: remark: 64-row tiles in the clustered order, {{.*}} in the given order
func.func @hidden_communities(%g: !gnn.graph {gnn.profile = #shuffled}, %x: !half) {
  gnn.aggregate sum %g (%xj = source %x : !half) -> !half { gnn.yield %xj }
  return
}

// Its rows are far longer than the profile's `max_degree`.
// CHECK-LABEL: @reversed_rectangle
// CHECK: schedule #gnn.tiling
func.func @reversed_rectangle(%g: !gnn.graph {gnn.profile = #tall}, %x: !half) {
  %reversed = gnn.reverse %g
  gnn.aggregate sum %reversed (%xj = source %x : !half) -> !half { gnn.yield %xj }
  return
}

// CHECK-LABEL: @short_rows_with_a_product
// CHECK: schedule #gnn.tiling
// CHECK: gnn.fusion
// CHECK: schedule #gnn.gather
func.func @short_rows_with_a_product(%g: !gnn.graph {gnn.profile = #groups}, %x: !half,
                                     %w: tensor<128x128xf16>) {
  gnn.aggregate sum %g (%xj = source %x : !half) -> !half { gnn.yield %xj }
  gnn.fusion -> !half {
    %sum = gnn.aggregate sum %g (%xj = source %x : !half) -> !half { gnn.yield %xj }
    %y = gnn.combine %sum, %w : !half, tensor<128x128xf16> -> !half
    gnn.output %y : !half
  }
  return
}

// CHECK-LABEL: @repeats_share_nothing
// CHECK: schedule #gnn.gather
func.func @repeats_share_nothing(%g: !gnn.graph {gnn.profile = #repeated}, %x: !half) {
  gnn.aggregate sum %g (%xj = source %x : !half) -> !half { gnn.yield %xj }
  return
}

// Slabs of one cache line, and no reordering. A maximum can't run in lockstep.
// CHECK-LABEL: @no_locality
// CHECK: schedule #gnn.lockstep<lanes = 8, features = 32, {{.*}} blocks = 132>
// CHECK: schedule #gnn.gather<lanes = 8, features = 32, {{.*}} sort_span = {{[0-9]+}}>
// WHY: remark: lockstep in the given order, {{.*}}; against
func.func @no_locality(%g: !gnn.graph {gnn.profile = #random}, %x: !float) {
  gnn.aggregate sum %g (%xj = source %x : !float) -> !float { gnn.yield %xj }
  gnn.aggregate max %g (%xj = source %x : !float) -> !float { gnn.yield %xj }
  return
}

// CHECK-LABEL: @not_a_product
// CHECK: schedule #gnn.gather
// WHY: remark: gather {{.*}}; tiles can't be used, as the message is not
func.func @not_a_product(%g: !gnn.graph {gnn.profile = #dense}, %x: !half) {
  gnn.aggregate sum %g (%xj = source %x : !half) -> !half {
    %square = arith.mulf %xj, %xj : f32
    gnn.yield %square
  }
  return
}

// CHECK-LABEL: @scale_might_underflow
// CHECK: schedule #gnn.gather
// WHY: remark: gather {{.*}} might underflow f16
func.func @scale_might_underflow(%g: !gnn.graph {gnn.profile = #dense}, %x: !half,
                                 %s: tensor<?xf32>) {
  gnn.aggregate sum %g (%xj = source %x : !half) column_scale(%s : tensor<?xf32>) -> !half {
    gnn.yield %xj
  }
  return
}

// CHECK-LABEL: @root_of_degree
// CHECK: schedule #gnn.tiling
func.func @root_of_degree(%g: !gnn.graph {gnn.profile = #dense}, %x: !half) {
  %degree = gnn.degree %g : tensor<?xf32>
  %s = gnn.map (%d = %degree : tensor<?xf32>) -> tensor<?xf32> {
    %root = math.rsqrt %d : f32
    gnn.yield %root
  }
  gnn.aggregate sum %g (%xj = source %x : !half) column_scale(%s : tensor<?xf32>) -> !half {
    gnn.yield %xj
  }
  return
}

// CHECK-LABEL: @odd_width_read_often
// CHECK: schedule #gnn.gather<{{.*}} pad = true
func.func @odd_width_read_often(%g: !gnn.graph {gnn.profile = #repeated}, %x: tensor<?x41xf16>) {
  gnn.aggregate sum %g (%xj = source %x : tensor<?x41xf16>) -> tensor<?x41xf16> { gnn.yield %xj }
  return
}

// CHECK-LABEL: @no_nodes
// CHECK: schedule #gnn.gather
func.func @no_nodes(%g: !gnn.graph {gnn.profile = #empty}, %x: !half) {
  gnn.aggregate sum %g (%xj = source %x : !half) -> !half { gnn.yield %xj }
  return
}

// CHECK-LABEL: @no_profile
// CHECK: schedule #gnn.gather
// WHY: remark: the graph has no profile
func.func @no_profile(%g: !gnn.graph, %x: !half) {
  gnn.aggregate sum %g (%xj = source %x : !half) -> !half { gnn.yield %xj }
  return
}

// CHECK-LABEL: @by_hand
// CHECK: schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 3>
// WHY-NOT: remark
func.func @by_hand(%g: !gnn.graph {gnn.profile = #random}, %x: !half) {
  gnn.aggregate sum %g (%xj = source %x : !half)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 3>
      -> !half { gnn.yield %xj }
  return
}

}
