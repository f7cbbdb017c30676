// The host program: its buffers, their row counts, and the steps that aren't aggregations.

// RUN: gnn-opt %s --split-input-file --gnn-lower | FileCheck %s

// The model stays. The program's arguments are its tensors, and a result is written in place.
// CHECK-LABEL: func.func @products
// CHECK:       gnn.combine
// CHECK-NOT:   gnn_kernel.func
// CHECK:       gnn_host.program for @products fingerprint "{{[0-9a-f]+}}" {
// CHECK-NEXT:  ^bb0(%[[X:.+]]: !gnn_kernel.ptr<f16>, %[[W:.+]]: !gnn_kernel.ptr<f16>, %[[Y:.+]]: !gnn_kernel.ptr<f16>):
// CHECK-NEXT:    %nodes = gnn_host.extent nodes
// CHECK-NEXT:    %scratch = gnn_host.alloc %nodes x 4 : !gnn_kernel.ptr<f16>
// CHECK-NEXT:    gnn_host.matmul %[[X]], %[[W]] into %scratch
// CHECK-NEXT:    gnn_host.matmul %scratch, %[[W]] into %[[Y]]
// CHECK-NEXT:  }
!x = tensor<?x4xf16>
func.func @products(%x: !x, %g: !gnn.graph, %w: tensor<4x4xf16>) -> !x {
  %h = gnn.combine %x, %w : !x, tensor<4x4xf16> -> !x
  %y = gnn.combine %h, %w : !x, tensor<4x4xf16> -> !x
  return %y : !x
}

// -----

// CHECK-LABEL: gnn_host.program for @degrees
// CHECK-DAG:     %[[PLAIN:.+]] = gnn_host.plan "csr" {}
// CHECK-DAG:     %[[OFFSETS:.+]] = gnn_host.array %[[PLAIN]]["offsets"]
// CHECK:         gnn_host.launch @degree(%[[OFFSETS]],
// CHECK-NEXT:    gnn_host.launch @degree_2(%[[OFFSETS]],
// CHECK:         gnn_host.plan "csr" {self_loops = 1 : i64}
// CHECK:         gnn_host.launch @degree_3
!s = tensor<?xf32>
func.func @degrees(%g: !gnn.graph) -> (!s, tensor<?xf16>, !s) {
  %0 = gnn.degree %g : !s
  %1 = gnn.degree %g : tensor<?xf16>
  %looped = gnn.self_loops %g
  %2 = gnn.degree %looped : !s
  return %0, %1, %2 : !s, tensor<?xf16>, !s
}

// -----

// A map has as many rows as whatever uses it.
// CHECK-LABEL: func.func @extents
// CHECK:       gnn_kernel.func @map(
// CHECK:         math.exp
// CHECK:       gnn_host.program
// CHECK:         gnn_host.alloc %sources x 1
// CHECK:         gnn_host.alloc %edges x 1
!s = tensor<?xf32>
func.func @extents(%g: !gnn.graph, %x: !s, %e: !s) -> !s {
  %per_source = gnn.map (%v = %x : !s) -> !s {
    %exp = math.exp %v : f32
    gnn.yield %exp
  }
  %per_edge = gnn.map (%v = %e : !s) -> !s { gnn.yield %v }
  %y = gnn.aggregate sum %g (%xj = source %per_source : !s, %w = edge %per_edge : !s)
      schedule #gnn.gather<lanes = 1, features = 1, unroll = 1, warps = 1, piece = 8, split = 64,
                           sort_span = 64> -> !s { gnn.yield %w }
  return %y : !s
}

// -----

// A result that is an input, or an earlier result, is copied.
// CHECK-LABEL: gnn_host.program for @aliases
// CHECK-NEXT:  ^bb0(%[[X:.+]]: {{[^,]+}}, %[[SAME:.+]]: {{[^,]+}}, %[[Y:.+]]: {{[^,]+}}, %[[AGAIN:.+]]: {{[^,]+}}):
// CHECK:         gnn_host.launch @map(%[[X]], %[[Y]],
// CHECK:         gnn_host.launch @copy_rows(%[[X]], %[[SAME]],
// CHECK:         gnn_host.launch @copy_rows(%[[Y]], %[[AGAIN]],
!s = tensor<?xf32>
func.func @aliases(%g: !gnn.graph, %x: !s) -> (!s, !s, !s) {
  %y = gnn.map (%v = %x : !s) -> !s { gnn.yield %v }
  return %x, %y, %y : !s, !s, !s
}

// -----

// A kernel doesn't take the model's name.
// CHECK-LABEL: gnn_host.program for @degree{{ }}
// CHECK:         gnn_host.launch @degree_2
func.func @degree(%g: !gnn.graph) -> tensor<?xf32> {
  %y = gnn.degree %g : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// A map writes over a scratch buffer that no later kernel reads, but never over an argument.
// CHECK-LABEL: gnn_host.program for @in_place
// CHECK:       %[[ROWS:.+]] = gnn_host.alloc
// CHECK-NOT:   gnn_host.alloc
// CHECK:       gnn_host.launch @map(%arg0, %[[ROWS]],
// CHECK-NOT:   gnn_host.alloc
// CHECK:       gnn_host.launch @map_2(%[[ROWS]], %nodes)
!x = tensor<?x4xf16>
func.func @in_place(%x: !x, %g: !gnn.graph, %w: tensor<4x4xf16>) -> !x {
  %bent = gnn.map (%v = %x : !x) -> !x {
    %tanh = math.tanh %v : f32
    gnn.yield %tanh
  }
  %raised = gnn.map (%v = %bent : !x) -> !x {
    %power = math.exp %v : f32
    gnn.yield %power
  }
  %y = gnn.combine %raised, %w : !x, tensor<4x4xf16> -> !x
  return %y : !x
}
