// RUN: gnn-opt %s --split-input-file --verify-diagnostics

func.func @f(%tiles: !gnn.tiles, %x: tensor<?x16xf16>) {
  // expected-error @below {{needs tiles that come from gnn.condense}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{attribute 'stages' failed to satisfy constraint}}
  gnn.pipeline sum %tiles stages 0 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{needs one !gnn.stage argument in each region}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage, %other: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{producer region must hold one gnn.load_rows, and one gnn.load_bitmap or gnn.load_weights}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{producer region must hold one gnn.load_rows}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{consumer region must hold one gnn.multiply}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    // expected-error @below {{has tf32, but the features are not f32}}
    gnn.multiply mma %stage tf32
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf32>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 16, task_tiles = 1>
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf32>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf32>
  } consumer warps 4 x 1 {
  ^bb0(%stage: !gnn.stage):
    // expected-error @below {{needs mma for f32 features}}
    gnn.multiply wgmma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 32, features = 16, task_tiles = 1, sparse = true>
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 4 x 1 {
  ^bb0(%stage: !gnn.stage):
    // expected-error @below {{needs mma for sparse tiles}}
    gnn.multiply wgmma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 16, task_tiles = 1>
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 4 x 1 {
  ^bb0(%stage: !gnn.stage):
    // expected-error @below {{needs mma to skip zeros}}
    gnn.multiply wgmma %stage skip_zeros
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{needs its row warps in fours for wgmma, but has 2}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 2 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply wgmma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>, %w: tensor<?xf32>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{can't run on tiles: the weights and the features differ in type}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_weights %stage, %w : tensor<?xf32>
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{features have 16 columns, but the result has 8}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x8xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{needs 0, 1, 2, 4 or 8 producer warps, but has 3}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 3 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{can't divide 16 rows among 2 consumer warps in multiples of 16}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 2 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{can't divide 16 rows among 0 consumer warps}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 0 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 16, task_tiles = 1>
  // expected-error @below {{can't divide 16 features among 2 consumer warps in multiples of 16}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 2 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 256, columns = 16, features = 32, task_tiles = 1>
  // expected-error @below {{has 33 warps, but a block holds 32}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 16 x 2 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf16>) {
  %tiles = gnn.condense %g <rows = 64, columns = 16, features = 128, task_tiles = 1>
  // expected-error @below {{gives each consumer thread 256 sums, but at most 128 fit; add consumer warps}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf16>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf16>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%g: !gnn.graph, %x: tensor<?x16xf32>) {
  %tiles = gnn.condense %g <rows = 16, columns = 16, features = 256, task_tiles = 1>
  // expected-error @below {{gives a consumer warp more than 128 f32 features}}
  gnn.pipeline sum %tiles stages 2 -> tensor<?x16xf32>
  producer warps 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.load_bitmap %stage
    gnn.load_rows %stage, %x : tensor<?x16xf32>
  } consumer warps 1 x 1 {
  ^bb0(%stage: !gnn.stage):
    gnn.multiply mma %stage
  }
  return
}

// -----

func.func @f(%stage: !gnn.stage) {
  // expected-error @below {{expects parent op 'gnn.pipeline'}}
  gnn.load_bitmap %stage
  return
}
