// RUN: gnn-opt %s --split-input-file --verify-diagnostics --gnn-lower | FileCheck %s

// Attention, a map and a product are one kernel, with a join for split rows.
// CHECK-LABEL: gnn_kernel.func @attention(
// CHECK: gnn_kernel.shuffle_xor
// CHECK: gnn_kernel.exp2_fast
// CHECK: math.tanh
// CHECK: gnn_kernel.sync_block
// CHECK: gnn_kernel.mma
// CHECK-LABEL: gnn_host.program
// CHECK-NOT: gnn_host.extent
// CHECK: gnn_host.launch @attention
// CHECK: gnn_host.launch @join
// CHECK-NEXT: }
!x = tensor<?x32xf16>
#gather = #gnn.gather<lanes = 4, features = 32, unroll = 2, warps = 2, piece = 8, split = 64, sort_span = 64>
func.func @model(%g: !gnn.graph, %x: !x, %w: tensor<32x32xf16>) -> !x {
  %y = gnn.fusion -> !x {
    %sum, %statistics = gnn.aggregate softmax %g (%xj = source %x : !x) schedule #gather
        -> !x, tensor<?x2xf32> {
      %score = gnn.head_sum %xj heads 2 x 16
      gnn.yield %xj, %score
    }
    %bent = gnn.map (%v = %sum : !x) -> !x {
      %tanh = math.tanh %v : f32
      gnn.yield %tanh
    }
    %product = gnn.combine %bent, %w : !x, tensor<32x32xf16> -> !x
    gnn.output %product : !x
  }
  return %y : !x
}

// -----

!x = tensor<?x4xf32>
func.func @model(%g: !gnn.graph, %x: !x) -> !x {
  %y = gnn.fusion -> !x {
    %merged = gnn.merge_heads %x : !x -> !x
    // expected-error @below {{can't be fused: it follows no aggregation, map, or product}}
    %copy = gnn.map (%v = %merged : !x) -> !x { gnn.yield %v }
    gnn.output %copy : !x
  }
  return %y : !x
}

// -----

!x = tensor<?x4xf32>
func.func @model(%g: !gnn.graph, %x: !x, %w: tensor<4x4xf32>) -> !x {
  %y = gnn.fusion -> !x {
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
    // expected-error @below {{can't be fused: its features' rows are not a multiple of 64 bytes}}
    %product = gnn.combine %sum, %w : !x, tensor<4x4xf32> -> !x
    gnn.output %product : !x
  }
  return %y : !x
}

// -----

!x = tensor<?x32xf32>
#gather = #gnn.gather<lanes = 4, features = 16, unroll = 2, warps = 2, piece = 8, split = 64, sort_span = 64>
func.func @model(%g: !gnn.graph, %x: !x, %w: tensor<32x32xf32>) -> !x {
  %y = gnn.fusion -> !x {
    // expected-error @below {{is cut into 2 slabs, but a fused product needs whole rows}}
    %sum = gnn.aggregate sum %g (%xj = source %x : !x) schedule #gather -> !x { gnn.yield %xj }
    %product = gnn.combine %sum, %w : !x, tensor<32x32xf32> -> !x
    gnn.output %product : !x
  }
  return %y : !x
}

// -----

func.func @model(%g: !gnn.graph, %e: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{has no kernel; run --gnn-fuse first}}
  %alpha = gnn.edge_softmax %g, %e : tensor<?xf32>
  return %alpha : tensor<?xf32>
}
