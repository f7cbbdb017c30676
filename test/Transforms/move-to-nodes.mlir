// RUN: gnn-opt %s --gnn-fuse -o %t && FileCheck %s < %t
// RUN: gnn-opt %t --gnn-fuse | diff - %t

!x = tensor<?x4xf32>
!y = tensor<?x6xf32>
!w = tensor<6x4xf32>
!pair = tensor<?x8xf32>

// CHECK-LABEL: @product_of_a_gather
// CHECK-NEXT: %[[NODES:.+]] = gnn.combine %arg1, %arg2
// CHECK-NEXT: gnn.aggregate max %arg0 (%source = source %[[NODES]]
func.func @product_of_a_gather(%g: !gnn.graph, %x: !x, %w: !w) -> !y {
  %xj = gnn.edge_map %g (%v = source %x : !x) -> !x { gnn.yield %v }
  %sent = gnn.combine %xj, %w : !x, !w -> !y
  %y = gnn.aggregate max %g (%m = edge %sent : !y) -> !y { gnn.yield %m }
  return %y : !y
}

// CHECK-LABEL: @formula_of_one_end
// CHECK: %[[LOGS:.+]] = gnn.map {{.*}}%arg1
// CHECK:   math.log
// CHECK: %[[NODES:.+]] = gnn.combine %[[LOGS]]
// CHECK: gnn.edge_map %arg0 (%destination = destination %[[NODES]]
func.func @formula_of_one_end(%g: !gnn.graph, %x: !x, %w: !w) -> !y {
  %logs = gnn.edge_map %g (%v = destination %x : !x) -> !x {
    %log = math.log %v : f32
    gnn.yield %log
  }
  %y = gnn.combine %logs, %w : !x, !w -> !y
  return %y : !y
}

// CHECK-LABEL: @concatenation
// CHECK-DAG: %[[SENT:.+]] = gnn.concat %arg3[4:8]
// CHECK-DAG: %[[SOURCES:.+]] = gnn.combine %arg1, %[[SENT]]
// CHECK-DAG: %[[RECEIVED:.+]] = gnn.concat %arg3[8:12]
// CHECK-DAG: %[[TARGETS:.+]] = gnn.combine %arg1, %[[RECEIVED]]
// CHECK-DAG: %[[OWN:.+]] = gnn.concat %arg3[0:4]
// CHECK-DAG: %[[EDGES:.+]] = gnn.combine %arg2, %[[OWN]]
// CHECK: gnn.edge_map {{.*}}edge %[[EDGES]] {{.*}}source %[[SOURCES]] {{.*}}destination %[[TARGETS]]
// CHECK-NOT: gnn.combine
func.func @concatenation(%g: !gnn.graph, %x: !x, %e: !x, %w: tensor<6x12xf32>) -> !y {
  %xj = gnn.edge_map %g (%v = source %x : !x) -> !x { gnn.yield %v }
  %xi = gnn.edge_map %g (%v = destination %x : !x) -> !x { gnn.yield %v }
  %all = gnn.concat %e[0:4], %xj[0:4], %xi[0:4] : !x, !x, !x -> tensor<?x12xf32>
  %y = gnn.combine %all, %w : tensor<?x12xf32>, tensor<6x12xf32> -> !y
  return %y : !y
}

// CHECK-LABEL: @difference_beside_its_row
// CHECK-COUNT-2: gnn.combine %arg1
// CHECK-NOT: gnn.combine
func.func @difference_beside_its_row(%g: !gnn.graph, %x: !x, %w: tensor<6x8xf32>) -> !y {
  %xi = gnn.edge_map %g (%v = destination %x : !x) -> !x { gnn.yield %v }
  %offset = gnn.edge_map %g (%j = source %x : !x, %i = destination %x : !x) -> !x {
    %d = arith.subf %j, %i : f32
    gnn.yield %d
  }
  %both = gnn.concat %xi[0:4], %offset[0:4] : !x, !x -> !pair
  %y = gnn.combine %both, %w : !pair, tensor<6x8xf32> -> !y
  return %y : !y
}

// Nearby points far from the origin would lose their digits.
// CHECK-LABEL: @difference_alone
// CHECK: %[[OFFSET:.+]] = gnn.edge_map
// CHECK: gnn.combine %[[OFFSET]]
func.func @difference_alone(%g: !gnn.graph, %x: !x, %w: !w) -> !y {
  %offset = gnn.edge_map %g (%j = source %x : !x, %i = destination %x : !x) -> !x {
    %d = arith.subf %j, %i : f32
    gnn.yield %d
  }
  %y = gnn.combine %offset, %w : !x, !w -> !y
  return %y : !y
}

// CHECK-LABEL: @summed_product
// CHECK-NEXT: %[[SUM:.+]] = gnn.aggregate mean %arg0 (%edge = edge %arg1
// CHECK: gnn.combine %[[SUM]]
func.func @summed_product(%g: !gnn.graph, %e: !x, %w: !w) -> !y {
  %sent = gnn.combine %e, %w : !x, !w -> !y
  %y = gnn.aggregate mean %g (%m = edge %sent : !y) -> !y { gnn.yield %m }
  return %y : !y
}

// CHECK-LABEL: @towers
// CHECK-DAG: %[[SOURCES:.+]] = gnn.concat %arg1[0:4], %arg2[0:4]
// CHECK-DAG: %[[TARGETS:.+]] = gnn.concat %arg2[0:4], %arg1[0:4]
// CHECK: gnn.aggregate mean, max %arg0 (%source = source %[[SOURCES]] {{.*}}destination %[[TARGETS]]
// CHECK-NOT: gnn.aggregate
func.func @towers(%g: !gnn.graph, %a: !x, %b: !x) -> (!pair, !pair) {
  %first = gnn.edge_map %g (%j = source %a : !x, %i = destination %b : !x) -> !x {
    %s = arith.addf %j, %i : f32
    gnn.yield %s
  }
  %second = gnn.edge_map %g (%j = source %b : !x, %i = destination %a : !x) -> !x {
    %s = arith.addf %j, %i : f32
    gnn.yield %s
  }
  %both = gnn.concat %first[0:4], %second[0:4] : !x, !x -> !pair
  %mean = gnn.aggregate mean %g (%m = edge %both : !pair) -> !pair { gnn.yield %m }
  %max = gnn.aggregate max %g (%m = edge %both : !pair) -> !pair { gnn.yield %m }
  return %mean, %max : !pair, !pair
}

// CHECK-LABEL: @slices_of_a_concatenation
// CHECK-NEXT: %[[MIDDLE:.+]] = gnn.concat %arg0[2:4], %arg1[0:2]
// CHECK-NEXT: return %[[MIDDLE]], %arg1
func.func @slices_of_a_concatenation(%a: !x, %b: !x) -> (!x, !x) {
  %both = gnn.concat %a[0:4], %b[0:4] : !x, !x -> !pair
  %middle = gnn.concat %both[2:6] : !pair -> !x
  %last = gnn.concat %both[4:6], %both[6:8] : !pair, !pair -> !x
  return %middle, %last : !x, !x
}

// CHECK-LABEL: @head_sums_of_one_end
// CHECK: %[[SENT:.+]] = gnn.map {{.*}} -> tensor<?x2xf32>
// CHECK:   gnn.head_sum
// CHECK: %[[OWN:.+]] = gnn.map {{.*}} -> tensor<?x2xf32>
// CHECK:   gnn.head_sum
// CHECK: gnn.edge_map %arg0 (%source = source %[[SENT]] {{.*}}destination %[[OWN]]
// CHECK-NOT: gnn.head_sum
// CHECK: return
func.func @head_sums_of_one_end(%g: !gnn.graph, %x: !pair, %a: tensor<8xf32>) -> tensor<?x2xf32> {
  %y = gnn.edge_map %g (%j = source %x : !pair, %i = destination %x : !pair,
                        %p = parameter %a : tensor<8xf32>) -> tensor<?x2xf32> {
    %scaled = arith.mulf %j, %p : f32
    %sent = gnn.head_sum %scaled heads 2 x 4
    %own = gnn.head_sum %i heads 2 x 4
    %score = arith.addf %sent, %own : f32
    gnn.yield %score
  }
  return %y : tensor<?x2xf32>
}

// CHECK-LABEL: @head_sum_of_both_ends
// CHECK-NEXT: gnn.edge_map
// CHECK: gnn.head_sum
func.func @head_sum_of_both_ends(%g: !gnn.graph, %x: !pair) -> tensor<?x2xf32> {
  %y = gnn.edge_map %g (%j = source %x : !pair, %i = destination %x : !pair) -> tensor<?x2xf32> {
    %product = arith.mulf %j, %i : f32
    %dot = gnn.head_sum %product heads 2 x 4
    gnn.yield %dot
  }
  return %y : tensor<?x2xf32>
}
