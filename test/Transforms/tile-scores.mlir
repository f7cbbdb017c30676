// RUN: gnn-opt %s --gnn-tile --gnn-condense --gnn-assign-warp-roles -o %t
// RUN: FileCheck %s < %t
// RUN: gnn-opt %t --gnn-tile --gnn-condense --gnn-assign-warp-roles | diff - %t
// RUN: gnn-opt %s --gnn-tile=explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=WHY
// RUN: sed s/sm_90a/sm_86/ %s | gnn-opt --gnn-tile --gnn-condense --gnn-assign-warp-roles \
// RUN:   | FileCheck %s --check-prefix=AMPERE --implicit-check-not wgmma

!x = tensor<?x128xf16>
!heads = tensor<?x4xf32>
!one = tensor<?xf32>

#dense = #gnn.profile<destinations = 400000, sources = 400000, edges = 25600000, max_degree = 64,
    window_columns = [1600000, 800000, 400000, 400000, 400000, 400000, 400000, 400000],
    clustered_columns = [1600000, 800000, 400000, 400000, 400000, 400000, 400000, 400000]>
#random = #gnn.profile<destinations = 500000, sources = 500000, edges = 10000000, max_degree = 50,
    window_columns = [10000000, 10000000, 9990000, 9980000, 9950000, 9600000, 7300000, 1900000],
    clustered_columns = [10000000, 10000000, 9990000, 9980000, 9950000, 9600000, 7300000, 1900000]>

module attributes {gnn.arch = "sm_90a"} {

// CHECK-LABEL: @additive
// CHECK: gnn.condense {{.*}}<rows = 64, columns = 64, features = 128
// CHECK: #gnn.roles<instruction = wgmma, stages = 2, producer_warps = 1, row_warps = 4, feature_warps = 1, skip_zeros = true>
// AMPERE-LABEL: @additive
// AMPERE: #gnn.roles<instruction = mma
func.func @additive(%g: !gnn.graph {gnn.profile = #dense}, %x: !x, %a: !heads, %b: !heads) {
  gnn.aggregate softmax %g (%xj = source %x : !x, %aj = source %a : !heads,
                            %bi = destination %b : !heads) -> !x, !heads {
    %score = arith.addf %aj, %bi : f32
    gnn.yield %xj, %score
  }
  return
}

// CHECK-LABEL: @dot
// CHECK: gnn.condense {{.*}}<rows = 64, columns = 64, features = 128
// CHECK: #gnn.roles<instruction = wgmma, stages = 2, producer_warps = 2, row_warps = 4, feature_warps = 1>
func.func @dot(%g: !gnn.graph {gnn.profile = #dense}, %q: !x, %k: !x, %v: !x) {
  gnn.aggregate softmax %g (%qi = destination %q : !x, %kj = source %k : !x,
                            %vj = source %v : !x) -> !x, !one {
    %product = arith.mulf %qi, %kj : f32
    %score = gnn.head_sum %product heads 1 x 128
    gnn.yield %vj, %score
  }
  return
}

// CHECK-LABEL: @edge_map
// CHECK: %[[TILES:.+]] = gnn.condense {{.*}}<rows = 32, columns = 32, features = 128
// CHECK: gnn.edge_map %[[TILES]] {{.*}}#gnn.roles<instruction = mma
func.func @edge_map(%g: !gnn.graph {gnn.profile = #dense}, %q: !x, %k: !x) {
  gnn.edge_map %g (%qi = destination %q : !x, %kj = source %k : !x) -> !heads {
    %product = arith.mulf %qi, %kj : f32
    %dot = gnn.head_sum %product heads 4 x 32
    gnn.yield %dot
  }
  return
}

// CHECK-LABEL: @no_reuse
// CHECK: #gnn.gather
func.func @no_reuse(%g: !gnn.graph {gnn.profile = #random}, %q: !x, %k: !x) {
  gnn.edge_map %g (%qi = destination %q : !x, %kj = source %k : !x) -> !heads {
    %product = arith.mulf %qi, %kj : f32
    %dot = gnn.head_sum %product heads 4 x 32
    gnn.yield %dot
  }
  return
}

// Only `wgmma` makes the six products of f32 rows pay.
// CHECK-LABEL: @floats
// CHECK: #gnn.roles<instruction = wgmma
// AMPERE-LABEL: @floats
// AMPERE: #gnn.gather
func.func @floats(%g: !gnn.graph {gnn.profile = #dense}, %x: tensor<?x128xf32>, %a: !heads) {
  gnn.aggregate softmax %g (%xj = source %x : tensor<?x128xf32>, %aj = source %a : !heads)
      -> tensor<?x128xf32>, !heads {
    gnn.yield %xj, %aj
  }
  return
}

// CHECK-LABEL: @factor
// CHECK: #gnn.gather
// WHY: tiles aren't used, as the message's factor might underflow f16
func.func @factor(%g: !gnn.graph {gnn.profile = #dense}, %x: !x, %a: !one) {
  gnn.aggregate softmax %g (%xj = source %x : !x, %aj = source %a : !one) -> !x, !one {
    %message = arith.mulf %xj, %aj : f32
    gnn.yield %message, %aj
  }
  return
}

// CHECK-LABEL: @constant_factor
// CHECK: #gnn.gather
// WHY: tiles aren't used, as the message's factor might underflow f16
func.func @constant_factor(%g: !gnn.graph {gnn.profile = #dense}, %x: !x, %a: !one) {
  gnn.aggregate softmax %g (%xj = source %x : !x, %aj = source %a : !one) -> !x, !one {
    %tiny = arith.constant 1.0e-7 : f32
    %message = arith.mulf %xj, %tiny : f32
    gnn.yield %message, %aj
  }
  return
}

// CHECK-LABEL: @no_dot
// CHECK: #gnn.gather
// WHY: tiles can't be used, as the result is not a dot product's, with one value for each head
func.func @no_dot(%g: !gnn.graph {gnn.profile = #dense}, %q: !x, %k: !x) {
  gnn.edge_map %g (%qi = destination %q : !x, %kj = source %k : !x) -> !x {
    %product = arith.mulf %qi, %kj : f32
    gnn.yield %product
  }
  return
}

}
