// RUN: gnn-opt %s --split-input-file --verify-diagnostics

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>) {
  // expected-error @below {{softmax gives the weighted sum, and one or two f32 statistics of one type}}
  gnn.aggregate softmax %g (%xj = source %x : tensor<?x8xf32>) -> tensor<?x8xf32> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>, %s: tensor<?xf32>) {
  // expected-error @below {{softmax takes no scales}}
  %y:2 = gnn.aggregate softmax %g (%xj = source %x : tensor<?x8xf32>) row_scale(%s : tensor<?xf32>) -> tensor<?x8xf32>, tensor<?x8xf32> {
    gnn.yield %xj, %xj
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>, %s: tensor<?xf32>) {
  // expected-error @below {{has a further sum of 1 columns, which is as wide as neither its first result nor its statistics}}
  %y:4 = gnn.aggregate softmax %g (%xj = source %x : tensor<?x8xf32>, %sj = source %s : tensor<?xf32>)
      -> tensor<?x8xf32>, tensor<?x2xf32>, tensor<?x2xf32>, tensor<?xf32> { gnn.yield %xj, %sj, %sj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %h: tensor<?x2xf32>, %s: tensor<?xf32>) {
  // expected-error @below {{has scores for 2 heads, but its result has one column}}
  %y:2 = gnn.aggregate softmax %g (%hj = source %h : tensor<?x2xf32>, %sj = source %s : tensor<?xf32>)
      -> tensor<?xf32>, tensor<?x2xf32> { gnn.yield %sj, %hj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>) {
  // expected-error @below {{max has one result, but this has 2}}
  %y:2 = gnn.aggregate max %g (%xj = source %x : tensor<?x8xf32>) -> tensor<?x8xf32>, tensor<?x8xf32> { gnn.yield %xj, %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>) {
  // expected-error @below {{yields 1 values, but needs 2}}
  %y:2 = gnn.aggregate sum %g (%xj = source %x : tensor<?x8xf32>) -> tensor<?x8xf32>, tensor<?x8xf32> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %b: tensor<8xf32>) {
  // expected-error @below {{input 0 is 'tensor<8xf32>', but is marked 'source'; only a parameter has no `?` rows}}
  gnn.edge_map %g (%bj = source %b : tensor<8xf32>) -> tensor<?x8xf32> { gnn.yield %bj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>) {
  // expected-error @below {{has warp roles, but its graph is not condensed}}
  gnn.edge_map %g (%xj = source %x : tensor<?x8xf32>) schedule #gnn.roles<instruction = mma, stages = 2,
      producer_warps = 0, row_warps = 1, feature_warps = 1> -> tensor<?x8xf32> { gnn.yield %xj }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %h: tensor<?x2xf32>) {
  // expected-error @below {{has both 2 and 4 values for a row of 8 features, but a formula has one number of heads}}
  gnn.map (%v = %x : tensor<?x8xf32>, %u = %h : tensor<?x2xf32>) -> tensor<?x8xf32> {
    %sum = gnn.head_sum %v heads 4 x 2
    gnn.yield %sum
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %h: tensor<?x2xf32>) {
  // expected-error @below {{sums the heads of 2 features, but its formula has 8}}
  gnn.map (%v = %x : tensor<?x8xf32>, %u = %h : tensor<?x2xf32>) -> tensor<?x8xf32> {
    %sum = gnn.head_sum %u heads 2 x 1
    gnn.yield %sum
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>) {
  // expected-error @below {{needs the element of a tensor<1xf32> parameter as its seed}}
  gnn.edge_map %g (%xj = source %x : tensor<?x8xf32>) -> tensor<?x8xf32> { %u = gnn.random %xj stream 0 width 1 gnn.yield %u }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{uses a value that is not defined earlier in its formula}}
  gnn.map (%v = %x : tensor<?x8xf32>) -> tensor<?x8xf32> { %a = arith.addf %v, %a : f32 gnn.yield %a }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %w: tensor<4x8xf32>) {
  // expected-error @below {{input 1 is 'tensor<4x8xf32>', but needs the rows of 'tensor<?x8xf32>', or to be one row for all}}
  gnn.map (%v = %x : tensor<?x8xf32>, %u = %w : tensor<4x8xf32>) -> tensor<?x8xf32> { gnn.yield %v }
  return
}

// -----

func.func @f(%b: tensor<8xf32>) {
  // expected-error @below {{needs an input with the result's rows}}
  gnn.map (%v = %b : tensor<8xf32>) -> tensor<4x8xf32> { gnn.yield %v }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %w: tensor<4x8xf32>) {
  // expected-error @below {{weight has 4 rows, but the features have 8; a transposed weight is [in, out]}}
  gnn.combine %x, %w transposed : tensor<?x8xf32>, tensor<4x8xf32> -> tensor<?x8xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %h: tensor<?x2xf32>) {
  // expected-error @below {{gives 'tensor<2x8xf32>', but its result is 'tensor<8x2xf32>'}}
  gnn.outer %h, %x : tensor<?x2xf32>, tensor<?x8xf32> -> tensor<8x2xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{input has 8 columns, but the result has 2}}
  gnn.sum_rows %x : tensor<?x8xf32> -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{can't divide 8 features into heads of 3}}
  gnn.merge_heads %x : tensor<?x8xf32> -> tensor<?x3xf32>
  return
}

// -----

func.func @f(%h: tensor<?x2xf32>) {
  // expected-error @below {{can't divide 3 features into heads of 2}}
  gnn.repeat_heads %h : tensor<?x2xf32> -> tensor<?x3xf32>
  return
}

// -----

// expected-error @below {{gnn.rows must be a string on a tensor argument}}
func.func @f(%x: tensor<?xf32> {gnn.rows = 1}) {
  return
}
