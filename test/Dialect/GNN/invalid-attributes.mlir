// RUN: gnn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{unknown attribute "gnn.nmae"}}
func.func private @f(tensor<?xf32> {gnn.nmae = "x"})

// -----

// expected-error @below {{gnn.name must be a string that isn't empty}}
func.func private @f(tensor<?xf32> {gnn.name = ""})

// -----

// expected-error @below {{gnn.name must be a string that isn't empty}}
func.func private @f() -> (tensor<?xf32> {gnn.name = 1})

// -----

// expected-error @below {{gnn.profile must be a #gnn.profile on a graph argument}}
func.func private @f(!gnn.graph {gnn.profile = 1})

// -----

#profile = #gnn.profile<destinations = 0, sources = 0, edges = 0, max_degree = 0,
    window_columns = [0, 0, 0, 0, 0, 0, 0, 0], clustered_columns = [0, 0, 0, 0, 0, 0, 0, 0]>
// expected-error @below {{gnn.profile must be a #gnn.profile on a graph argument}}
func.func private @f(tensor<?xf32> {gnn.profile = #profile})

// -----

// expected-error @below {{unknown attribute "gnn.target"}}
module attributes {gnn.target = "sm_80"} {}

// -----

// expected-error @below {{gnn.arch must be a string}}
module attributes {gnn.arch = 80} {}

// -----

// expected-error @below {{unknown architecture 'sm_70': use sm_90a, or a plain sm_NN from sm_75 on}}
module attributes {gnn.arch = "sm_70"} {}

// -----

// expected-error @below {{gnn.techniques must be a dictionary}}
module attributes {gnn.techniques = "tiles"} {}

// -----

// expected-error @below {{unknown technique "tile"; there are reorder, tiles,}}
module attributes {gnn.techniques = {tile = true}} {}

// -----

// expected-error @below {{technique "tiles" must be true or false}}
module attributes {gnn.techniques = {tiles = 1}} {}

// -----

// expected-error @below {{a profile needs column counts for 8 window heights, but has 2}}
#a = #gnn.profile<destinations = 0, sources = 0, edges = 0, max_degree = 0,
    window_columns = [0, 0, 0, 0, 0, 0, 0, 0], clustered_columns = [0, 0]>

// -----

// expected-error @below {{a profile's counts can't be negative}}
#a = #gnn.profile<destinations = 0, sources = 0, edges = -1, max_degree = 0,
    window_columns = [0, 0, 0, 0, 0, 0, 0, 0], clustered_columns = [0, 0, 0, 0, 0, 0, 0, 0]>

// -----

// expected-error @below {{a profile's counts can't be negative}}
#a = #gnn.profile<destinations = 0, sources = 0, edges = 0, max_degree = 0,
    window_columns = [0, 0, 0, 0, 0, 0, 0, -1], clustered_columns = [0, 0, 0, 0, 0, 0, 0, 0]>

// -----

// expected-error @below {{lanes must be a power of two from 1 to 32, but is 3}}
#a = #gnn.gather<lanes = 3, features = 16, unroll = 1, warps = 1, piece = 1, split = 1, sort_span = 1>

// -----

// expected-error @below {{features must be a power of two from 4 to 128, but is 2}}
#a = #gnn.gather<lanes = 4, features = 2, unroll = 1, warps = 1, piece = 1, split = 1, sort_span = 1>

// -----

// expected-error @below {{features must be a power of two from 4 to 128, but is 256}}
#a = #gnn.gather<lanes = 4, features = 256, unroll = 1, warps = 1, piece = 1, split = 1, sort_span = 1>

// -----

// expected-error @below {{unroll must be a power of two from 1 to 16, but is 32}}
#a = #gnn.gather<lanes = 4, features = 16, unroll = 32, warps = 1, piece = 1, split = 1, sort_span = 1>

// -----

// expected-error @below {{warps must be a power of two from 1 to 32, but is 0}}
#a = #gnn.gather<lanes = 4, features = 16, unroll = 1, warps = 0, piece = 1, split = 1, sort_span = 1>

// -----

// expected-error @below {{piece must be from 1 to 16777216, but is 0}}
#a = #gnn.gather<lanes = 4, features = 16, unroll = 1, warps = 1, piece = 0, split = 1, sort_span = 1>

// -----

// expected-error @below {{split must be from 1 to 16777216, but is 16777217}}
#a = #gnn.gather<lanes = 4, features = 16, unroll = 1, warps = 1, piece = 1, split = 16777217, sort_span = 1>

// -----

// expected-error @below {{sort_span must be from 1 to 16777216, but is -1}}
#a = #gnn.gather<lanes = 4, features = 16, unroll = 1, warps = 1, piece = 1, split = 1, sort_span = -1>

// -----

// expected-error @below {{rows must be a power of two from 16 to 256, but is 48}}
#a = #gnn.tiling<rows = 48, columns = 16, features = 16, task_tiles = 1>

// -----

// expected-error @below {{columns must be a power of two from 16 to 128, but is 8}}
#a = #gnn.tiling<rows = 16, columns = 8, features = 16, task_tiles = 1>

// -----

// expected-error @below {{features must be a power of two from 16 to 256, but is 512}}
#a = #gnn.tiling<rows = 16, columns = 16, features = 512, task_tiles = 1>

// -----

// expected-error @below {{task_tiles must be from 0 to 16777216, but is -1}}
#a = #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = -1>

// -----

// expected-error @below {{merge_tiles must be from 0 to 16777216, but is -1}}
#a = #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1, merge_tiles = -1>

// -----

// expected-error @below {{min_edges must be from 1 to 16777216, but is 0}}
#a = #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1, min_edges = 0>

// -----

// expected-error @below {{sparse tiles need 32 columns or more, but have 16}}
#a = #gnn.tiling<rows = 16, columns = 16, features = 16, task_tiles = 1, sparse = true>

// -----

// expected-error @below {{unroll must be a power of two from 4 to 16, but is 2}}
#a = #gnn.lockstep<lanes = 4, features = 16, unroll = 2, warps = 3, slots = 1, piece = 1, blocks = 1>

// -----

// expected-error @below {{slots must be from 1 to 256, but is 257}}
#a = #gnn.lockstep<lanes = 4, features = 16, unroll = 4, warps = 3, slots = 257, piece = 1, blocks = 1>
