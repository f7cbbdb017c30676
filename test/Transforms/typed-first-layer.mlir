// If only the matrices get gradients, summing into destination pairs spares the backward pass its
// pass over the edges. That outweighs the cheaper forward pass of source pairs.
// RUN: gnn-opt %s --gnn-differentiate="stage=forward wrt=w" | FileCheck %s --check-prefix WEIGHTS
// RUN: gnn-opt %s --gnn-differentiate="stage=forward wrt=x,w" | FileCheck %s --check-prefix BOTH

// WEIGHTS: gnn.typed_combine %{{.*}}, edge
// BOTH: gnn.typed_combine %{{.*}}, source

!x = tensor<?x64xf32>
!w = tensor<?x4096xf32>
#shared = #gnn.profile<destinations = 90, sources = 90, edges = 1000, max_degree = 19,
    window_columns = [9, 9, 9, 9, 9, 9, 9, 9], clustered_columns = [9, 9, 9, 9, 9, 9, 9, 9],
    types = 4, source_pairs = 200, destination_pairs = 200>
func.func @model(%g: !gnn.graph {gnn.profile = #shared}, %x: !x {gnn.name = "x"},
                 %w: !w {gnn.name = "w"}) -> !x {
  %types = gnn.by_type %g
  %m = gnn.typed_combine %types, source %x, %w : !x, !w -> !x
  %y = gnn.aggregate sum %g (%e = edge %m : !x) -> !x { gnn.yield %e }
  return %y : !x
}
