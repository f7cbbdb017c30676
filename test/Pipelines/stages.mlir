// DEFINE: %{options} = "graph=%examples/communities.mtx arch=sm_90a"

// --gnn-schedule stops before lowering, and leaves hand-written schedules as they are.
// RUN: gnn-opt %s --gnn-schedule=%{options} -o %t.scheduled
// RUN: FileCheck %s --implicit-check-not gnn_kernel --implicit-check-not gnn.activate < %t.scheduled
// CHECK: gnn.arch = "sm_90a"
// CHECK: gnn.profile = #gnn.profile<destinations = 320
// CHECK: schedule #gnn.gather<lanes = 2, features = 8, unroll = 1, warps = 2, piece = 5, split = 60, sort_span = 7>
// CHECK: %[[TILES:.+]] = gnn.condense %{{.+}} <rows = 32, columns = 16, features = 16, task_tiles = 3>
// CHECK: gnn.aggregate mean %[[TILES]] {{.*}} schedule #gnn.roles
// CHECK: gnn.map

// --gnn-pipeline is these passes, and gives the same bytes from any stage.
// RUN: gnn-opt %s --gnn-pipeline=%{options} -o %t.lowered
// RUN: gnn-opt %s --gnn-attach-profile=graph=%examples/communities.mtx \
// RUN:   --gnn-set-target=arch=sm_90a --gnn-decompose --gnn-fuse --gnn-order-products \
// RUN:   --gnn-fold-epilogues --gnn-tile --gnn-condense --gnn-assign-warp-roles \
// RUN:   --gnn-lower --gnn-prepare-for-emission | diff - %t.lowered
// RUN: gnn-opt %t.scheduled --gnn-pipeline | diff - %t.lowered
// RUN: gnn-opt %t.lowered --gnn-pipeline | diff - %t.lowered

// The translations finish the pipeline themselves.
// RUN: gnn-translate --gnn-to-cuda %t.lowered -o %t.cu
// RUN: gnn-translate --gnn-to-cuda %t.scheduled | diff - %t.cu
// RUN: gnn-translate --gnn-to-executable %t.lowered -o %t.gnn
// RUN: gnn-translate --gnn-to-executable %t.scheduled | cmp - %t.gnn

// So a schedule that is edited after lowering is obeyed.
// RUN: sed 's/warps = 2, piece/warps = 16, piece/' %t.lowered | gnn-translate --gnn-to-cuda \
// RUN:   | FileCheck %s --check-prefix=EDITED
// EDITED: __launch_bounds__(512)

// With the schedules fixed, a graph with other counts gets the same kernels.
// RUN: gnn-opt %s --gnn-pipeline="graph=%S/../Execution/Inputs/no-edges.mtx arch=sm_90a" \
// RUN:   | gnn-translate --gnn-to-cuda | diff - %t.cu

// MLIR's own clean-ups keep a module runnable, at either stage.
// RUN: gnn-opt %s --gnn-schedule --canonicalize --cse --gnn-lower --canonicalize --cse \
// RUN:   | %run - --graph %examples/communities.mtx --random-inputs --check

!x = tensor<?x8xf16>
func.func @model(%g: !gnn.graph, %x: !x) -> !x {
  %sum = gnn.aggregate sum %g (%xj = source %x : !x)
      schedule #gnn.gather<lanes = 2, features = 8, unroll = 1, warps = 2, piece = 5, split = 60,
                           sort_span = 7> -> !x { gnn.yield %xj }
  %mean = gnn.aggregate mean %g (%xj = source %sum : !x)
      schedule #gnn.tiling<rows = 32, columns = 16, features = 16, task_tiles = 3>
      -> !x { gnn.yield %xj }
  %y = gnn.activate relu %mean : !x
  return %y : !x
}
