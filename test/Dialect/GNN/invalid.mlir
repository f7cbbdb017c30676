// RUN: gnn-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

func.func @f(%x: tensor<3x4xf32>) {
  // expected-error @below {{must be tensor<?> or tensor<?xWIDTH> of f16, bf16 or f32}}
  gnn.activate relu %x : tensor<3x4xf32>
  return
}

// -----

func.func @f(%x: tensor<?x?xf32>) {
  // expected-error @below {{must be tensor<?> or tensor<?xWIDTH> of f16, bf16 or f32}}
  gnn.activate relu %x : tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x0xf32>) {
  // expected-error @below {{operand #0 is 'tensor<?x0xf32>', which has no elements; every static dimension must be at least 1}}
  gnn.activate relu %x : tensor<?x0xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %w: tensor<0x4xf32>) {
  // expected-error @below {{operand #1 is 'tensor<0x4xf32>', which has no elements}}
  gnn.combine %x, %w : tensor<?x4xf32>, tensor<0x4xf32> -> tensor<?x0xf32>
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x0xf32>, %a: tensor<0xf32>) {
  // expected-error @below {{operand #1 is 'tensor<?x0xf32>', which has no elements}}
  gnn.gat %g, %x att_src(%a : tensor<0xf32>) : tensor<?x0xf32> -> tensor<?x0xf32>
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?xf32>) {
  // expected-error @below {{result #0 is 'tensor<?x0xf32>', which has no elements}}
  gnn.aggregate sum %g (%v = source %x : tensor<?xf32>) -> tensor<?x0xf32> { gnn.yield %v }
  return
}

// -----

func.func @f(%x: tensor<?x4xf64>) {
  // expected-error @below {{must be tensor<?> or tensor<?xWIDTH> of f16, bf16 or f32}}
  gnn.activate relu %x : tensor<?x4xf64>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @below {{must be tensor<?> or tensor<?xWIDTH> of f16, bf16 or f32}}
  gnn.activate relu %x : tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %w: tensor<?x4xf32>) {
  // expected-error @below {{must be tensor<OUTxIN> of f16, bf16 or f32}}
  gnn.combine %x, %w : tensor<?x4xf32>, tensor<?x4xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %w: tensor<4x2xf32>) {
  // expected-error @below {{weight has 2 columns, but the features have 4; a weight is [out, in]}}
  gnn.combine %x, %w : tensor<?x4xf32>, tensor<4x2xf32> -> tensor<?x2xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %w: tensor<2x4xf32>) {
  // expected-error @below {{weight has 2 rows, but the result has 4 columns}}
  gnn.combine %x, %w : tensor<?x4xf32>, tensor<2x4xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %w: tensor<4x4xf16>) {
  // expected-error @below {{weight is 'f16', but the features are 'f32'}}
  gnn.combine %x, %w : tensor<?x4xf32>, tensor<4x4xf16> -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %w: tensor<2x4xf32>) {
  // expected-error @below {{weight is 'f32', but the result is 'f16'}}
  gnn.combine %x, %w : tensor<?x4xf32>, tensor<2x4xf32> -> tensor<?x2xf16>
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>, %w: tensor<2x4xf32>) {
  // expected-error @below {{weight has 2 rows, but the result has 4 columns}}
  gnn.gcn %g, %x weight(%w : tensor<2x4xf32>)
      : tensor<?x4xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>, %w: tensor<2x4xf32>, %b: tensor<4xf32>) {
  // expected-error @below {{bias has 4 elements, but the result has 2 columns}}
  gnn.gcn %g, %x weight(%w : tensor<2x4xf32>) bias(%b : tensor<4xf32>)
      : tensor<?x4xf32> -> tensor<?x2xf32>
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>, %w: tensor<2x4xf32>) {
  // expected-error @below {{adds self loops only when it normalizes}}
  gnn.gcn %g, %x weight(%w : tensor<2x4xf32>) {normalize = false, self_loops = true}
      : tensor<?x4xf32> -> tensor<?x2xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{bias has 3 elements, but the result has 4 columns}}
  gnn.bias %x, %b : tensor<?x4xf32>, tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{tanh takes no alpha}}
  gnn.activate tanh %x alpha 0.5 : tensor<?x4xf32>
  return
}

// -----

func.func @f(%g: !gnn.graph) {
  %looped = gnn.self_loops %g
  // expected-error @below {{is given a graph that has its self loops already}}
  gnn.self_loops %looped
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>) {
  // expected-error @below {{expected 'sum', 'mean', 'max', 'min', 'var', 'std' or 'softmax'}}
  gnn.aggregate median %g (%xj = source %x : tensor<?x4xf32>) -> tensor<?x4xf32> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>) {
  // expected-error @below {{expected 'source', 'destination', 'edge' or 'parameter'}}
  gnn.aggregate sum %g (%xj = %x : tensor<?x4xf32>) -> tensor<?x4xf32> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>) {
  // expected-error @below {{yields 4 values a row, but the result has 2 columns}}
  gnn.aggregate sum %g (%xj = source %x : tensor<?x4xf32>) -> tensor<?x2xf32> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>) {
  // expected-error @below {{attribute 'schedule' failed to satisfy constraint}}
  gnn.aggregate sum %g (%xj = source %x : tensor<?x4xf32>) schedule 1 -> tensor<?x4xf32> {
    gnn.yield %xj
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>) {
  // expected-error @below {{has 1 inputs, but 0 endpoints}}
  "gnn.aggregate"(%g, %x) <{reducer = #gnn<reducer sum>, endpoints = [],
                            operandSegmentSizes = array<i32: 1, 1, 0, 0>}> ({
  ^bb0(%xj: f32):
    gnn.yield %xj
  }) : (!gnn.graph, tensor<?x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%tiles: !gnn.tiles, %x: tensor<?x4xf32>) {
  // expected-error @below {{takes its schedule from the condensed graph, and can't have another}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x4xf32>)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> tensor<?x4xf32> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x8xf32>) {
  // expected-error @below {{can't run on tiles: the message is not a source's row}}
  gnn.aggregate sum %g (%xi = destination %x : tensor<?x8xf32>)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> tensor<?x8xf32> { gnn.yield %xi }
  return
}

// -----

!x = tensor<?x8xf32>
func.func @f(%g: !gnn.graph, %x: !x, %y: !x) {
  // expected-error @below {{can't run on tiles: its messages are the rows of several tensors}}
  gnn.aggregate sum %g (%xj = source %x : !x, %yj = source %y : !x)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> !x, !x { gnn.yield %xj, %yj }
  return
}

// -----

!x = tensor<?x8xf32>
func.func @f(%g: !gnn.graph, %x: !x) {
  // expected-error @below {{can't run on tiles: it has more than four messages}}
  gnn.aggregate sum %g (%xj = source %x : !x)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> !x, !x, !x, !x, !x { gnn.yield %xj, %xj, %xj, %xj, %xj }
  return
}

// -----

!x = tensor<?x8xf32>
func.func @f(%g: !gnn.graph, %x: !x, %e: !x) {
  // expected-error @below {{can't run on tiles: it takes a whole row for each edge}}
  gnn.aggregate sum %g (%xj = source %x : !x, %unused = edge %e : !x)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> !x { gnn.yield %xj }
  return
}

// -----

!x = tensor<?x8xf32>
func.func @f(%g: !gnn.graph, %x: !x, %s: tensor<?xf32>) {
  // expected-error @below {{can't run on tiles: it has a column scale, but is no sparse product}}
  gnn.aggregate sum %g (%xj = source %x : !x) column_scale(%s : tensor<?xf32>)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> !x, !x { gnn.yield %xj, %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>, %e: tensor<?x4xf32>) {
  // expected-error @below {{can't run on tiles: the message is not a source's row of features}}
  gnn.aggregate sum %g (%xj = source %x : tensor<?x4xf32>, %w = edge %e : tensor<?x4xf32>)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> tensor<?x4xf32> {
    %message = arith.mulf %xj, %w : f32
    gnn.yield %message
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>, %e: tensor<?xf16>) {
  // expected-error @below {{can't run on tiles: the weights and the features differ in type}}
  gnn.aggregate sum %g (%xj = source %x : tensor<?x4xf32>, %w = edge %e : tensor<?xf16>)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1>
      -> tensor<?x4xf32> {
    %message = arith.mulf %xj, %w : f32
    gnn.yield %message
  }
  return
}

// -----

func.func @f(%b: tensor<4xf32>) {
  // expected-error @below {{needs an input with a row per node or edge}}
  gnn.map (%v = %b : tensor<4xf32>) -> tensor<?x4xf32> { gnn.yield %v }
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{has 3 values for a row of 4 features, which they don't divide}}
  gnn.map (%v = %x : tensor<?x4xf32>, %c = %b : tensor<3xf32>) -> tensor<?x4xf32> {
    gnn.yield %v
  }
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{region needs one f32 argument for each of 1 inputs}}
  "gnn.map"(%x) ({
  ^bb0(%v: f32, %extra: f32):
    gnn.yield %v
  }) : (tensor<?x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  // expected-error @below {{region must end in gnn.yield}}
  gnn.map (%v = %x : tensor<?x4xf32>) -> tensor<?x4xf32> {
    "other.end"() : () -> ()
  }
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  gnn.map (%v = %x : tensor<?x4xf32>) -> tensor<?x4xf32> {
    // expected-error @below {{'arith.remf' op is not supported inside gnn.map}}
    %rest = arith.remf %v, %v : f32
    gnn.yield %rest
  }
  return
}

// -----

func.func @f(%x: tensor<?x4xf32>) {
  gnn.map (%v = %x : tensor<?x4xf32>) -> tensor<?x4xf32> {
    // expected-error @below {{gives 'f64', but formulas compute in f32 and i1}}
    %wide = arith.constant 1.0 : f64
    gnn.yield %v
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x4xf32>, %w: tensor<2x4xf32>) {
  %looped = gnn.self_loops %g
  // expected-error @below {{is given a graph that has its self loops already; set self_loops = false}}
  gnn.gcn %looped, %x weight(%w : tensor<2x4xf32>) : tensor<?x4xf32> -> tensor<?x2xf32>
  return
}
