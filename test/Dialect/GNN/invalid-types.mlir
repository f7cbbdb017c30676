// RUN: gnn-opt %s --split-input-file --verify-diagnostics

func.func @f(%g: !gnn.graph) {
  %looped = gnn.self_loops %g
  // expected-error @below {{is given a graph with added self loops, which have no type}}
  %into = gnn.into_pairs %looped
  return
}

// -----

func.func @f(%g: !gnn.graph) {
  %types = gnn.by_type %g
  // expected-error @below {{is given the result of a gnn.by_type, whose edges have no types}}
  %from = gnn.from_pairs %types
  return
}

// -----

!x = tensor<?x4xf32>
func.func @f(%g: !gnn.graph, %x: !x) {
  // expected-error @below {{multiplies a row of each source or edge, but not of a destination}}
  %y = gnn.typed_combine %g, destination %x, %x : !x, !x -> !x
  return
}

// -----

!x = tensor<?x4xf32>
func.func @f(%g: !gnn.graph, %x: !x, %w: tensor<?x16xf16>) {
  // expected-error @below {{has matrices of 'f16', but rows of 'f32'}}
  %y = gnn.typed_combine %g, edge %x, %w : !x, tensor<?x16xf16> -> !x
  return
}

// -----

!x = tensor<?x4xf32>
func.func @f(%g: !gnn.graph, %x: !x) {
  // expected-error @below {{can't divide 4 features into 3 blocks}}
  %y = gnn.typed_outer %g, edge %x, source %x blocks 3 : !x, !x -> !x
  return
}

// -----

!x = tensor<?x4xf32>
func.func @f(%g: !gnn.graph, %x: !x) {
  // expected-error @below {{needs 8 elements for each type's matrix, but has 4}}
  %y = gnn.typed_combine %g, edge %x, %x transposed blocks 2 : !x, !x -> !x
  return
}

// -----

!x = tensor<?x5000xf32>
func.func @f(%g: !gnn.graph, %x: !x) {
  // expected-error @below {{has matrices of 5000 by 5000, but at most 4096 by 4096 are supported}}
  %y = gnn.typed_combine %g, edge %x, %x blocks 5000 : !x, !x -> !x
  return
}
