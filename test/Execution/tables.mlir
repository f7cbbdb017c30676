// Look-ups in tables, with two orders of gradients.

// DEFINE: %{check} = --graph %examples/communities.mtx --random-inputs --check
// RUN: %run %s %{check} --techniques chains
// RUN: %run %s %{check} --quick
// RUN: gnn-opt %s --gnn-differentiate=stage=gradients -o %t
// RUN: %run %t %{check}
// RUN: gnn-opt %t --gnn-differentiate | %run - %{check} --techniques chains

// Only the rows that are a result are stored, and the backward pass looks the others up again.
// RUN: gnn-opt %s --gnn-pipeline="graph=%examples/communities.mtx techniques=chains" | FileCheck %s
// CHECK:     gnn_host.program
// CHECK-NOT: launch @lookup
// CHECK:     launch @extend_table
// CHECK-NOT: launch @lookup
// CHECK:     launch @chain
// CHECK:     launch @lookup
// CHECK-NOT: launch @lookup
// RUN: gnn-opt %s --gnn-differentiate=stage=backward | FileCheck %s --check-prefix=BACKWARD
// BACKWARD-DAG: gnn.lookup
// BACKWARD-DAG: gnn.sum_by {{.*}} -> tensor<150x20xf32>

!x = tensor<?x20xf32>
!wide = tensor<?x130xf32>
!s = tensor<?xf32>
func.func @tables(%graph: !gnn.graph, %x: !x, %w: !s, %table: tensor<150x20xf32>,
                  %weight: tensor<20x20xf32>, %small: tensor<3x130xf32>) -> (!x, !x, !x, !wide) {
  %kinds = gnn.map (%v = %w : !s) -> !s {
    %scale = arith.constant 99.0 : f32
    %scaled = arith.mulf %v, %scale : f32
    %whole = math.floor %scaled : f32
    gnn.yield %whole
  }
  %e = gnn.lookup %table[%kinds] : tensor<150x20xf32>, !s -> !x
  %looped = gnn.self_loops %graph
  %sum = gnn.aggregate sum %looped (%xj = source %x : !x, %eji = edge %e : !x) -> !x {
    %message = arith.mulf %xj, %eji : f32
    gnn.yield %message
  }
  %most = gnn.aggregate max %graph (%xj = source %x : !x, %eji = edge %e : !x) -> !x {
    %message = arith.addf %xj, %eji : f32
    gnn.yield %message
  }
  %mapped = gnn.combine %e, %weight : !x, tensor<20x20xf32> -> !x
  %gated = gnn.aggregate mean %graph (%xj = source %x : !x, %m = edge %mapped : !x) -> !x {
    %gate = gnn.sigmoid %m
    %message = arith.mulf %xj, %gate : f32
    gnn.yield %message
  }
  %few = gnn.map (%v = %w : !s) -> !s {
    %whole = math.ceil %v : f32
    gnn.yield %whole
  }
  %stored = gnn.lookup %small[%few] : tensor<3x130xf32>, !s -> !wide
  return %sum, %most, %gated, %stored : !x, !x, !x, !wide
}
