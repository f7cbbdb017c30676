// A hand-written #gnn.gather is obeyed.

// RUN: gnn-opt %s --split-input-file --gnn-lower | FileCheck %s

// CHECK-LABEL: func.func @slabs
// CHECK:       gnn_kernel.func @gather({{.*}}) threads 64
// CHECK-DAG:     gnn_kernel.slab_index
// CHECK-DAG:     gnn_kernel.shuffle({{.*}}) {width = 4 : i32}
// CHECK-DAG:     gnn_kernel.local "sums" size 8 zeroed : !gnn_kernel.ptr<f32, local>
// CHECK:       gnn_kernel.func @join(
// CHECK:       gnn_host.program
// CHECK-NOT:     gnn_host.launch
// CHECK:         gnn_host.plan "gather" {groups = 16 : i64, piece = 5 : i64, sort_span = 7 : i64, split = 60 : i64}
// CHECK-NOT:     {{"edge_ids"|"csr"}}
// CHECK:         gnn_host.launch @gather({{.*}}) over %items_count per_block 16 slabs 3
// CHECK:         gnn_host.launch @join({{.*}}) over %split_rows_count
!x = tensor<?x72xf16>
func.func @slabs(%g: !gnn.graph, %x: !x) -> !x {
  %y = gnn.aggregate sum %g (%xj = source %x : !x)
      schedule #gnn.gather<lanes = 4, features = 32, unroll = 2, warps = 2, piece = 5, split = 60,
                           sort_span = 7> -> !x { gnn.yield %xj }
  return %y : !x
}

// -----

// The message is built into the kernel, an edge's input needs the edges' ids, and a mean the degrees.
// CHECK-LABEL: func.func @message
// CHECK:       gnn_kernel.func @gather(
// CHECK-NOT:     gnn_kernel.slab_index
// CHECK:         math.powf
// CHECK:       gnn_host.program
// CHECK-DAG:     gnn_host.plan "gather" {{.*}} order = 1 {{.*}} self_loops = 1
// CHECK-DAG:     gnn_host.plan "csr" {self_loops = 1 : i64}
// CHECK-DAG:     gnn_host.array %gather["edge_ids"]
// CHECK:         gnn_host.launch @gather({{.*}} slabs 1
!x = tensor<?x4xf32>
func.func @message(%g: !gnn.graph, %x: !x, %e: tensor<?xf32>) -> !x {
  %looped = gnn.self_loops %g
  %y = gnn.aggregate mean %looped (%xj = source %x : !x, %w = edge %e : tensor<?xf32>)
      schedule #gnn.gather<lanes = 1, features = 4, unroll = 1, warps = 1, piece = 8, split = 64,
                           sort_span = 64, order = clustered> -> !x {
    %power = math.powf %w, %xj : f32
    gnn.yield %power
  }
  return %y : !x
}

// -----

// `pad` copies only rows that 16-byte loads don't divide. Equal schedules share a plan.
// CHECK-LABEL: gnn_host.program for @pad
// CHECK:         %[[PADDED:.+]] = gnn_host.alloc %sources x 48 : !gnn_kernel.ptr<f16>
// CHECK:         gnn_host.launch @copy_rows(%{{.+}}, %[[PADDED]],
// CHECK:         gnn_host.launch @gather({{.*}}%[[PADDED]],
// CHECK-NOT:     {{@copy_rows|gnn_host.plan}}
// CHECK:         gnn_host.launch @gather_2
!odd = tensor<?x41xf16>
!even = tensor<?x40xf16>
#padded = #gnn.gather<lanes = 8, features = 64, unroll = 1, warps = 1, piece = 8, split = 64,
                      sort_span = 64, pad = true>
func.func @pad(%g: !gnn.graph, %odd: !odd, %even: !even) -> (!odd, !even) {
  %0 = gnn.aggregate sum %g (%xj = source %odd : !odd) schedule #padded -> !odd { gnn.yield %xj }
  %1 = gnn.aggregate sum %g (%xj = source %even : !even) schedule #padded -> !even { gnn.yield %xj }
  return %0, %1 : !odd, !even
}
