// RUN: gnn-opt %s --split-input-file --verify-diagnostics

func.func @f(%tiles: !gnn.tiles, %x: tensor<?x16xf16>) {
  // expected-error @below {{needs tiles that come from gnn.condense}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                          feature_warps = 1> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{has tf32, but the features are not f32}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                          feature_warps = 1, tf32 = true> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 32, features = 16, task_tiles = 1, sparse = true>
  // expected-error @below {{needs mma for sparse tiles}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = wgmma, stages = 2, producer_warps = 1, row_warps = 4,
                          feature_warps = 1> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{needs mma to skip zeros}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = wgmma, stages = 2, producer_warps = 1, row_warps = 4,
                          feature_warps = 1, skip_zeros = true> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{needs its row warps in fours for wgmma, but has 2}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = wgmma, stages = 2, producer_warps = 1, row_warps = 2,
                          feature_warps = 1> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>, %w: tensor<?xf32>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{can't run on tiles: the weights and the features differ in type}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>, %wji = edge %w : tensor<?xf32>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                          feature_warps = 1> -> tensor<?x16xf16> {
    %message = arith.mulf %xj, %wji : f32
    gnn.yield %message
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{can't divide 16 rows among 2 consumer warps in multiples of 16}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 2,
                          feature_warps = 1> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{can't divide 16 features among 2 consumer warps in multiples of 16}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                          feature_warps = 2> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 256, columns = 16, features = 32, task_tiles = 1>
  // expected-error @below {{has 33 warps, but a block holds 32}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 16,
                          feature_warps = 2> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 128, task_tiles = 1>
  // expected-error @below {{gives each consumer thread 256 sums, but at most 128 fit; add consumer warps}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                          feature_warps = 1> -> tensor<?x16xf16> { gnn.yield %xj }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf32>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 256, task_tiles = 1>
  // expected-error @below {{gives a consumer warp more than 128 f32 features}}
  gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf32>)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                          feature_warps = 1> -> tensor<?x16xf32> { gnn.yield %xj }
  return
}

// -----

!x = tensor<?x16xf16>
func.func @f(%g: !gnn.graph, %x: !x) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{has tf32, but the features are not f32}}
  gnn.edge_map %tiles : !gnn.tiles (%xj = source %x : !x, %xi = destination %x : !x)
      schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                          feature_warps = 1, tf32 = true> -> tensor<?xf16> {
    %product = arith.mulf %xj, %xi : f32
    %dot = gnn.head_sum %product heads 1 x 16
    gnn.yield %dot
  }
  return
}
