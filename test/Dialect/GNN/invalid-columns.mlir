// RUN: gnn-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{piece 0 takes 3 columns from 2 on, but its input has 4}}
  gnn.concat %x[2:5] : tensor<?x4xf32> -> tensor<?x3xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{piece 1 has no columns}}
  gnn.concat %x[0:3], %x[2:2] : tensor<?x4xf32>, tensor<?x4xf32> -> tensor<?x3xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{has pieces of 4 columns, but its result has 5}}
  gnn.concat %x[0:4] : tensor<?x4xf32> -> tensor<?x5xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{has pieces of more than its result's 5 columns}}
  gnn.concat %x[0:4], zeros 2 : tensor<?x4xf32> -> tensor<?x5xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %b: tensor<4xf32>) {
  // expected-error @below {{piece 1 is of 'tensor<4xf32>', but needs the rows and element type of}}
  gnn.concat %x[0:4], %b[0:4] : tensor<?x4xf32>, tensor<4xf32> -> tensor<?x8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs at least one input, and one for each piece that isn't zeros}}
  "gnn.concat"() <{starts = array<i64: -1>, counts = array<i64: 2>}> : () -> tensor<?x2xf32>
  return
}

// -----

!x = tensor<?x4xf32>
func.func @f(%g: !gnn.graph, %x: !x) {
  // expected-error @below {{lists 2 reducers for 1 results}}
  gnn.aggregate min, max %g (%j = source %x : !x) -> !x { gnn.yield %j }
  return
}

// -----

!x = tensor<?x4xf32>
func.func @f(%g: !gnn.graph, %x: !x) {
  // expected-error @below {{can't have std in a list of reducers}}
  gnn.aggregate min, std %g (%j = source %x : !x) -> !x, !x { gnn.yield %j, %j }
  return
}

// -----

!x = tensor<?x4xf32>
func.func @f(%g: !gnn.graph, %x: !x, %s: tensor<?xf32>) {
  // expected-error @below {{takes no scales with a list of reducers}}
  gnn.aggregate sum, max %g (%j = source %x : !x) row_scale(%s : tensor<?xf32>) -> !x, !x {
    gnn.yield %j, %j
  }
  return
}

// -----

func.func @f(%table: tensor<5000x4xf32>, %i: tensor<?xf32>) {
  // expected-error @below {{has a table of 5000 rows, but at most 4096 are supported}}
  gnn.lookup %table[%i] : tensor<5000x4xf32>, tensor<?xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%table: tensor<5x4xf16>, %i: tensor<?xf16>) {
  // expected-error @below {{needs one f32 index for each row, but has 'tensor<?xf16>'}}
  gnn.lookup %table[%i] : tensor<5x4xf16>, tensor<?xf16> -> tensor<?x4xf16>
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %i: tensor<?xf32>) {
  // expected-error @below {{has a table of 4 columns, but rows of 3}}
  gnn.sum_by %x[%i] : tensor<?x3xf32>, tensor<?xf32> -> tensor<5x4xf32>
  return
}
