// RUN: gnn-opt %s --gnn-lower --split-input-file --verify-diagnostics

// expected-error @below {{expected one model (a func.func), but found 2}}
module {
  func.func private @first()
  func.func private @second()
}

// -----

// expected-error @below {{a model needs a body of one block}}
func.func private @model(!gnn.graph) -> tensor<?xf32>

// -----

// expected-error @below {{a model takes at least one !gnn.graph}}
func.func @model(%y: tensor<?xf32>) -> tensor<?xf32> {
  return %y : tensor<?xf32>
}

// -----

// expected-error @below {{nothing says which graph counts this tensor's rows}}
func.func @model(%g: !gnn.graph, %h: !gnn.graph, %y: tensor<?xf32>) -> tensor<?xf32> {
  return %y : tensor<?xf32>
}

// -----

// expected-error @below {{this argument is 'tensor<?x0xf32>', which has no elements; every static dimension must be at least 1}}
func.func @model(%g: !gnn.graph, %x: tensor<?x0xf32>) -> tensor<?x0xf32> {
  return %x : tensor<?x0xf32>
}

// -----

// expected-error @below {{a model's argument must be a vector or matrix of f16, bf16 or f32, static except for its rows, but this is 'tensor<?xi32>'}}
func.func @model(%g: !gnn.graph, %y: tensor<?xf32>, %labels: tensor<?xi32>) -> tensor<?xf32> {
  return %y : tensor<?xf32>
}

// -----

// expected-error @below {{a model needs a result}}
func.func @model(%g: !gnn.graph) {
  return
}

// -----

// expected-error @below {{a model's result must be a tensor, but one is '!gnn.graph'}}
func.func @model(%g: !gnn.graph) -> !gnn.graph {
  return %g : !gnn.graph
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{can't be in a model; elementwise arithmetic belongs in a gnn.map}}
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{uses one tensor as if it had both a row per edge and a row per node}}
  %y = gnn.aggregate sum %g (%xj = source %x : tensor<?xf32>, %w = edge %x : tensor<?xf32>)
      -> tensor<?xf32> { gnn.yield %w }
  return %y : tensor<?xf32>
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?x16xf16>) -> tensor<?x16xf16> {
  // expected-error @below {{is not a primitive; run --gnn-decompose first}}
  %y = gnn.activate relu %x : tensor<?x16xf16>
  return %y : tensor<?x16xf16>
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?x16xf16>) -> tensor<?x16xf16> {
  // expected-error @below {{has no schedule; run --gnn-tile first}}
  %y = gnn.aggregate sum %g (%xj = source %x : tensor<?x16xf16>) -> tensor<?x16xf16> {
    gnn.yield %xj
  }
  return %y : tensor<?x16xf16>
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?x16xf16>) -> tensor<?x16xf16> {
  // expected-error @below {{has a tiling but no tiles; run --gnn-condense first}}
  %y = gnn.aggregate sum %g (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 4>
      -> tensor<?x16xf16> {
    gnn.yield %xj
  }
  return %y : tensor<?x16xf16>
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?x16xf16>) -> tensor<?x16xf16> {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 4>
  // expected-error @below {{has no warp roles; run --gnn-assign-warp-roles first}}
  %y = gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      -> tensor<?x16xf16> {
    gnn.yield %xj
  }
  return %y : tensor<?x16xf16>
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?x16xf16>) -> tensor<?x16xf16> {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 16, task_tiles = 4>
  // expected-error @below {{needs sm_90a for wgmma, but the target is sm_80}}
  %y = gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = wgmma, stages = 2, producer_warps = 1, row_warps = 4,
                          feature_warps = 1> -> tensor<?x16xf16> { gnn.yield %xj }
  return %y : tensor<?x16xf16>
}

// -----

func.func @model(%g: !gnn.graph, %x: tensor<?x16xf16>) -> tensor<?x16xf16> {
  %tiles = gnn.condense %g <rows = 16, columns = 128, features = 128, task_tiles = 4>
  // expected-error-re @below {{needs {{[0-9]+}} bytes of shared memory, but sm_80 gives a block 166912}}
  %y = gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : tensor<?x16xf16>)
      schedule #gnn.roles<instruction = mma, stages = 6, producer_warps = 1, row_warps = 1,
                          feature_warps = 1> -> tensor<?x16xf16> { gnn.yield %xj }
  return %y : tensor<?x16xf16>
}

// -----

!x = tensor<?x1024xf32>
module attributes {gnn.arch = "sm_86"} {
  func.func @model(%g: !gnn.graph, %x: !x) -> !x {
    // expected-error @below {{needs 131072 bytes of shared memory, but sm_86 gives a block 101376}}
    %y = gnn.aggregate sum %g (%xj = source %x : !x)
        schedule #gnn.gather<lanes = 32, features = 1024, unroll = 1, warps = 32, piece = 8,
                             split = 64, sort_span = 64> -> !x { gnn.yield %xj }
    return %y : !x
  }
}

// -----

!x = tensor<?x128xf16>
module attributes {gnn.arch = "sm_90a"} {
  func.func @model(%g: !gnn.graph, %x: !x) -> !x {
    %tiles = gnn.condense %g <rows = 256, columns = 64, features = 128, task_tiles = 4>
    // expected-error @below {{needs 96 registers a thread for wgmma, but 24 warps leave each 80}}
    %y = gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : !x)
        schedule #gnn.roles<instruction = wgmma, stages = 2, producer_warps = 8, row_warps = 16,
                            feature_warps = 1> -> !x { gnn.yield %xj }
    return %y : !x
  }
}

// -----

!x = tensor<?x64xf16>
func.func @model(%g: !gnn.graph, %x: !x, %w: tensor<64x64xf16>) -> !x {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 64, task_tiles = 4>
  %y = gnn.fusion -> !x {
    // expected-error @below {{has a fused product, which needs tiles of whole rows and no producers}}
    %sum = gnn.aggregate sum %tiles : !gnn.tiles (%xj = source %x : !x)
        schedule #gnn.roles<instruction = mma, stages = 2, producer_warps = 1, row_warps = 1,
                            feature_warps = 1> -> !x { gnn.yield %xj }
    %product = gnn.combine %sum, %w : !x, tensor<64x64xf16> -> !x
    gnn.output %product : !x
  }
  return %y : !x
}

// -----

#lockstep = #gnn.lockstep<lanes = 4, features = 16, unroll = 4, warps = 2, slots = 3, piece = 16,
                          blocks = 2>
!x = tensor<?x16xf32>
func.func @model(%g: !gnn.graph, %x: !x) -> !x {
  // expected-error @below {{can't run in lockstep: its message depends on the destination}}
  %y = gnn.aggregate sum %g (%xj = source %x : !x, %xi = destination %x : !x)
      schedule #lockstep -> !x {
    %step = arith.subf %xj, %xi : f32
    gnn.yield %step
  }
  return %y : !x
}

// -----

#lockstep = #gnn.lockstep<lanes = 4, features = 16, unroll = 4, warps = 32, slots = 64, piece = 16,
                          blocks = 2>
!x = tensor<?x16xf32>
func.func @model(%g: !gnn.graph, %x: !x) -> !x {
  // expected-error @below {{bytes of shared memory}}
  %y = gnn.aggregate sum %g (%xj = source %x : !x) schedule #lockstep -> !x { gnn.yield %xj }
  return %y : !x
}
