// RUN: gnn-opt %s --gnn-set-target=arch=sm_90a --gnn-tile | FileCheck %s

!x = tensor<?x128xf32>
#few_edges = #gnn.profile<destinations = 1000000, sources = 1000000, edges = 3000000, max_degree = 90,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 8, source_pairs = 2000000, destination_pairs = 2000000>
#many_edges = #gnn.profile<destinations = 100000, sources = 100000, edges = 3000000, max_degree = 90,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 8, source_pairs = 700000, destination_pairs = 700000>

// A derived graph has no profile of its own. Short rows are clustered if few share each source.
// CHECK-LABEL: @few_share_a_source
// CHECK: #gnn.gather<lanes = 8, features = 128, unroll = 2, {{.*}}order = clustered>
func.func @few_share_a_source(%g: !gnn.graph {gnn.profile = #few_edges}, %x: !x) -> !x {
  %into = gnn.into_pairs %g
  %y = gnn.aggregate sum %into (%a = source %x : !x) -> !x { gnn.yield %a }
  return %y : !x
}

// CHECK-LABEL: @many_share_a_source
// CHECK-NOT: order = clustered
func.func @many_share_a_source(%g: !gnn.graph {gnn.profile = #many_edges}, %x: !x) -> !x {
  %into = gnn.into_pairs %g
  %y = gnn.aggregate sum %into (%a = source %x : !x) -> !x { gnn.yield %a }
  return %y : !x
}
