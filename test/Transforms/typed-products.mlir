// RUN: gnn-opt %s --gnn-order-products | FileCheck %s

!x = tensor<?x64xf32>
!w = tensor<?x4096xf32>
#few_sources = #gnn.profile<destinations = 900, sources = 900, edges = 1000, max_degree = 9,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 4, source_pairs = 100, destination_pairs = 900>
#few_destinations = #gnn.profile<destinations = 900, sources = 900, edges = 1000, max_degree = 9,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 4, source_pairs = 900, destination_pairs = 100>
#no_sharing = #gnn.profile<destinations = 900, sources = 900, edges = 1000, max_degree = 9,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 4, source_pairs = 990, destination_pairs = 990>

// CHECK-LABEL: @source_pairs
// CHECK: %[[REVERSED:.*]] = gnn.reverse %arg0
// CHECK: %[[FROM:.*]] = gnn.from_pairs %[[REVERSED]]
// CHECK: %[[PAIRS:.*]] = gnn.reverse %[[FROM]]
// CHECK: %[[TYPES:.*]] = gnn.by_type %[[PAIRS]]
// CHECK: %[[PRODUCTS:.*]] = gnn.typed_combine %[[TYPES]], source %arg1, %arg2
// CHECK: %[[INTO:.*]] = gnn.into_pairs %[[REVERSED]]
// CHECK: %[[EDGES:.*]] = gnn.reverse %[[INTO]]
// CHECK: gnn.aggregate sum %[[EDGES]] (%{{.*}} = source %[[PRODUCTS]] :
func.func @source_pairs(%g: !gnn.graph {gnn.profile = #few_sources}, %x: !x, %w: !w) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, source %x, %w : !x, !w -> !x
  %y = gnn.aggregate sum %g (%e = edge %m : !x) -> !x { gnn.yield %e }
  return %y : !x
}

// CHECK-LABEL: @bias_on_pairs
// CHECK: %[[PRODUCTS:.*]] = gnn.typed_combine %[[TYPES:.*]], source %arg1, %arg2
// CHECK: %[[BIASED:.*]] = gnn.edge_map %[[TYPES]] (%{{.*}} = edge %[[PRODUCTS]] :
// CHECK: gnn.aggregate max %{{.*}} (%{{.*}} = source %[[BIASED]] :
func.func @bias_on_pairs(%g: !gnn.graph {gnn.profile = #few_sources}, %x: !x, %w: !w,
                         %b: !x) -> !x {
  %types = gnn.by_type %g
  %p = gnn.typed_combine %types, source %x, %w : !x, !w -> !x
  %m = gnn.edge_map %types (%row = edge %p : !x, %bias = destination %b : !x) -> !x {
    %sum = arith.addf %row, %bias : f32
    gnn.yield %sum
  }
  %y = gnn.aggregate max %g (%e = edge %m : !x) -> !x { gnn.yield %e }
  return %y : !x
}

// CHECK-LABEL: @destination_pairs
// CHECK: %[[INTO:.*]] = gnn.into_pairs %arg0
// CHECK: %[[SUMS:.*]] = gnn.aggregate sum %[[INTO]] (%{{.*}} = source %arg1 : {{.*}} = edge %arg3
// CHECK: %[[FROM:.*]] = gnn.from_pairs %arg0
// CHECK: %[[TYPES:.*]] = gnn.by_type %[[FROM]]
// CHECK: %[[PRODUCTS:.*]] = gnn.typed_combine %[[TYPES]], edge %[[SUMS]], %arg2
// CHECK: gnn.aggregate sum %[[FROM]] (%{{.*}} = source %[[PRODUCTS]] :
func.func @destination_pairs(%g: !gnn.graph {gnn.profile = #few_destinations}, %x: !x, %w: !w,
                             %s: tensor<?xf32>) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, source %x, %w : !x, !w -> !x
  %y = gnn.aggregate sum %g (%e = edge %m : !x, %share = edge %s : tensor<?xf32>) -> !x {
    %message = arith.mulf %share, %e : f32
    gnn.yield %message
  }
  return %y : !x
}

// A maximum doesn't commute with a product.
// CHECK-LABEL: @not_a_sum
// CHECK-NOT: gnn.aggregate
// CHECK: gnn.typed_combine %{{.*}}, source %arg1
// CHECK: gnn.aggregate max
func.func @not_a_sum(%g: !gnn.graph {gnn.profile = #few_destinations}, %x: !x, %w: !w) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, source %x, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%e = edge %m : !x) -> !x { gnn.yield %e }
  return %y : !x
}

// A user that reads the sources too stays on its own graph.
// CHECK-LABEL: @reads_the_sources
// CHECK: %[[GATHERED:.*]] = gnn.edge_map
// CHECK: gnn.aggregate sum %arg0 (%{{.*}} = edge %[[GATHERED]] :
func.func @reads_the_sources(%g: !gnn.graph {gnn.profile = #few_sources}, %x: !x, %w: !w) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, source %x, %w : !x, !w -> !x
  %y = gnn.aggregate sum %g (%e = edge %m : !x, %xj = source %x : !x) -> !x {
    %message = arith.mulf %e, %xj : f32
    gnn.yield %message
  }
  return %y : !x
}

// CHECK-LABEL: @nothing_is_shared
// CHECK-NOT: _pairs %
// CHECK: return
func.func @nothing_is_shared(%g: !gnn.graph {gnn.profile = #no_sharing}, %x: !x, %w: !w) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, source %x, %w : !x, !w -> !x
  %y = gnn.aggregate sum %g (%e = edge %m : !x) -> !x { gnn.yield %e }
  return %y : !x
}
