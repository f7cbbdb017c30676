// RUN: gnn-opt %s --gnn-pipeline --gnn-lower | FileCheck %s

// Each of a float32 operand's three terms is computed before the fence, or ptxas would wait for
// each wgmma in turn.
// CHECK-LABEL: gnn_kernel.func @chain(
// CHECK-COUNT-3: gnn_kernel.pin_fragments
// CHECK-NEXT: gnn_kernel.wgmma_fence
!e = tensor<?x40xf32>
module attributes {gnn.arch = "sm_90a", gnn.techniques = {chains = true}} {
  func.func @model(%graph: !gnn.graph, %e: !e, %w: tensor<40x40xf32>) -> !e {
    %product = gnn.combine %e, %w : !e, tensor<40x40xf32> -> !e
    %active = gnn.activate relu %product : !e
    %y = gnn.aggregate sum %graph (%m = edge %active : !e) -> !e { gnn.yield %m }
    return %y : !e
  }
}
