// The host program of the ops that read no graph, and of what depends on nothing else.

// RUN: gnn-opt %s --split-input-file --gnn-lower | FileCheck %s --implicit-check-not=kept

// CHECK-LABEL: gnn_host.program for @gradients
// CHECK-NEXT:  ^bb0(%[[X:.+]]: {{[^,]+}}, %[[DY:.+]]: {{[^,]+}}, %[[W:.+]]: {{[^,]+}}, %[[DX:.+]]: {{[^,]+}}, %[[DW:.+]]: {{[^,]+}}, %[[DB:.+]]: {{[^,]+}}):
// CHECK-NEXT:    gnn_host.matmul %[[DY]], %[[W]] transposed into %[[DX]]
// CHECK-NEXT:    %[[PARTS:.+]] = gnn_host.parts nodes every 512 most 64
// CHECK-NEXT:    %[[PRODUCTS:.+]] = gnn_host.alloc %[[PARTS]] x 65536 : !gnn_kernel.ptr<f32>
// CHECK-NEXT:    gnn_host.outer %[[DY]], %[[X]] into %[[PRODUCTS]]
// CHECK:         %[[SUMS:.+]] = gnn_host.alloc %[[RUNS:.+]] x 64 : !gnn_kernel.ptr<f32>
// CHECK:         gnn_host.launch @sum_rows(%[[SUMS]], %nodes, %[[RUNS]], %[[DY]]) over %[[RUNS]]
// CHECK:         gnn_host.launch @add_partials(%[[PRODUCTS]], %[[PARTS]], %[[DW]], %[[SUMS]], %[[RUNS]], %[[DB]])
!x = tensor<?x1024xf16>
!y = tensor<?x64xf16>
!w = tensor<64x1024xf16>
func.func @gradients(%g: !gnn.graph, %x: !x, %dy: !y, %w: !w) -> (!x, !w, tensor<64xf32>) {
  %dx = gnn.combine %dy, %w transposed : !y, !w -> !x
  %dw = gnn.outer %dy, %x : !y, !x -> !w
  %db = gnn.sum_rows %dy : !y -> tensor<64xf32>
  return %dx, %dw, %db : !x, !w, tensor<64xf32>
}

// -----

// CHECK-LABEL: gnn_host.program for @parameters
// CHECK:         %[[THREE:.+]] = gnn_host.constant 3
// CHECK:         gnn_host.alloc %[[THREE]] x 5
!w = tensor<3x5xf32>
func.func @parameters(%g: !gnn.graph, %x: tensor<?x5xf32>, %w: !w) -> tensor<?x3xf32> {
  %copy = gnn.map (%v = %w : !w) -> !w { gnn.yield %v }
  %y = gnn.combine %x, %copy : tensor<?x5xf32>, !w -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// -----

// Degrees and their maps are kept, unless they read an input or a result.
// CHECK-LABEL: gnn_host.program for @normalization
// CHECK:         %kept = gnn_host.alloc kept
// CHECK:         gnn_host.launch @degree({{.*}}%kept,
// CHECK:         %[[ROOT:kept.+]] = gnn_host.alloc kept
// CHECK:         gnn_host.launch @map(%kept, %[[ROOT]],
// CHECK:         %scratch = gnn_host.alloc
// CHECK:         gnn_host.launch @map_2(%[[ROOT]], %{{.+}}, %scratch,
// CHECK:         gnn_host.plan "csr" {reversed = 1 : i64}
// CHECK:         gnn_host.alloc
!s = tensor<?xf32>
func.func @normalization(%g: !gnn.graph, %x: !s) -> (!s, !s) {
  %in = gnn.degree %g : !s
  %root = gnn.map (%d = %in : !s) -> !s {
    %r = math.rsqrt %d : f32
    gnn.yield %r
  }
  %scaled = gnn.map (%r = %root : !s, %v = %x : !s) -> !s {
    %y = arith.mulf %r, %v : f32
    gnn.yield %y
  }
  %reversed = gnn.reverse %g
  %out = gnn.degree %reversed : !s
  %copy = gnn.map (%d = %out : !s) -> !s { gnn.yield %d }
  %y = gnn.map (%a = %scaled : !s, %b = %copy : !s) -> !s {
    %y = arith.addf %a, %b : f32
    gnn.yield %y
  }
  return %out, %y : !s, !s
}
