// RUN: gnn-opt %s --gnn-set-target=arch=sm_90a --gnn-fold-epilogues | FileCheck %s

!x = tensor<?x64xf32>
!w = tensor<?x4096xf32>
#few_pairs = #gnn.profile<destinations = 900, sources = 900, edges = 1000, max_degree = 9,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 4, source_pairs = 990, destination_pairs = 100>
#many_pairs = #gnn.profile<destinations = 900, sources = 900, edges = 1000, max_degree = 9,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 4, source_pairs = 990, destination_pairs = 990>

// One chain computes the operand, multiplies it and reduces each pair's edges.
// CHECK-LABEL: @reduces_pairs
// CHECK: %[[TYPES:.*]] = gnn.by_type %arg0
// CHECK: %[[INTO:.*]] = gnn.into_pairs %arg0
// CHECK: %[[PAIRS:.*]] = gnn.fusion schedule #gnn.chain
// CHECK-NEXT: gnn.edge_map %[[TYPES]]
// CHECK: gnn.typed_combine %[[TYPES]]
// CHECK-NEXT: gnn.aggregate max %[[INTO]]
// CHECK: %[[FROM:.*]] = gnn.from_pairs %arg0
// CHECK: gnn.aggregate max %[[FROM]] (%{{.*}} = source %[[PAIRS]] :
func.func @reduces_pairs(%g: !gnn.graph {gnn.profile = #few_pairs}, %x: !x, %e: !x, %w: !w) -> !x {
  %types = gnn.by_type %g
  %sent = gnn.edge_map %g (%a = source %x : !x, %b = edge %e : !x) -> !x {
    %product = arith.mulf %a, %b : f32
    gnn.yield %product
  }
  %m = gnn.typed_combine %types, edge %sent, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%a = edge %m : !x) -> !x { gnn.yield %a }
  return %y : !x
}

// CHECK-LABEL: @nothing_to_reduce
// CHECK-NOT: _pairs %
// CHECK: gnn.aggregate max %arg0
func.func @nothing_to_reduce(%g: !gnn.graph {gnn.profile = #many_pairs}, %e: !x, %w: !w) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, edge %e, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%a = edge %m : !x) -> !x { gnn.yield %a }
  return %y : !x
}

// CHECK-LABEL: @reads_the_destinations
// CHECK-NOT: _pairs %
// CHECK: gnn.aggregate sum %arg0
func.func @reads_the_destinations(%g: !gnn.graph {gnn.profile = #few_pairs}, %x: !x, %e: !x,
                                  %w: !w) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, edge %e, %w : !x, !w -> !x
  %y = gnn.aggregate sum %g (%a = edge %m : !x, %b = destination %x : !x) -> !x {
    %larger = arith.maximumf %a, %b : f32
    gnn.yield %larger
  }
  return %y : !x
}

// CHECK-LABEL: @gathers_for_pairs
// CHECK: %[[TYPES:.*]] = gnn.by_type
// CHECK-NOT: gnn.aggregate
// CHECK: gnn.typed_outer %[[TYPES]], edge %arg1, source %arg2
func.func @gathers_for_pairs(%g: !gnn.graph, %sums: !x, %dy: !x) -> !w {
  %from = gnn.from_pairs %g
  %back = gnn.reverse %from
  %copies = gnn.aggregate sum %back (%a = source %dy : !x) -> !x { gnn.yield %a }
  %types = gnn.by_type %from
  %dw = gnn.typed_outer %types, edge %sums, edge %copies : !x, !x -> !w
  return %dw : !w
}

// CHECK-LABEL: @bias_gradient
// CHECK: gnn.fusion
// CHECK-NEXT: gnn.typed_outer
// CHECK-NEXT: gnn.aggregate sum
func.func @bias_gradient(%types: !gnn.graph, %x: !x, %dy: !x) -> (!w, !x) {
  %db = gnn.aggregate sum %types (%a = edge %dy : !x) -> !x { gnn.yield %a }
  %dw = gnn.typed_outer %types, edge %dy, source %x : !x, !x -> !w
  return %dw, %db : !w, !x
}
