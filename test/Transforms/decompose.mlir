// RUN: gnn-opt %s --gnn-decompose -o %t
// RUN: FileCheck %s --implicit-check-not gnn.gcn --implicit-check-not gnn.self_loops < %t

// Primitives are left as they are.
// RUN: gnn-opt %t --gnn-decompose | diff - %t

!x = tensor<?x4xf16>
!w = tensor<4x4xf16>
!b = tensor<4xf16>
!e = tensor<?xf16>

// CHECK-LABEL: @gcn
// CHECK-SAME: (%[[G:.+]]: !gnn.graph, %[[X:.+]]: tensor<?x4xf16>, %[[W:.+]]: tensor<4x4xf16>, %[[B:.+]]: tensor<4xf16>)
func.func @gcn(%g: !gnn.graph, %x: !x, %w: !w, %b: !b) -> !x {
  // CHECK:      %[[LOOPED:.+]] = gnn.self_loops %[[G]]{{$}}
  // CHECK-NEXT: %[[DEGREE:.+]] = gnn.degree %[[LOOPED]] : tensor<?xf32>
  // CHECK-NEXT: %[[SCALE:.+]] = gnn.map (%[[D:.+]] = %[[DEGREE]] : tensor<?xf32>) -> tensor<?xf32>
  // CHECK-DAG:    %[[ZERO:.+]] = arith.constant 0.0
  // CHECK-DAG:    %[[EMPTY:.+]] = arith.cmpf oeq, %[[D]], %[[ZERO]]
  // CHECK-DAG:    %[[ROOT:.+]] = math.rsqrt %[[D]]
  // CHECK:        arith.select %[[EMPTY]], %[[ZERO]], %[[ROOT]]
  // CHECK:      %[[H:.+]] = gnn.combine %[[X]], %[[W]]
  // CHECK-NEXT: %[[SUM:.+]] = gnn.aggregate sum %[[LOOPED]] (%source = source %[[H]] : tensor<?x4xf16>)
  // CHECK-SAME:   row_scale(%[[SCALE]] : tensor<?xf32>) column_scale(%[[SCALE]] : tensor<?xf32>)
  // CHECK-NEXT:   gnn.yield %source
  // CHECK:      %[[Y:.+]] = gnn.map (%{{.+}} = %[[SUM]] : tensor<?x4xf16>, %{{.+}} = %[[B]] :
  // CHECK:      return %[[Y]]
  %y = gnn.gcn %g, %x weight(%w : !w) bias(%b : !b) : !x -> !x
  return %y : !x
}

// CHECK-LABEL: @weighted
// CHECK-SAME: %[[E:[^ ]+]]: tensor<?xf16>)
func.func @weighted(%g: !gnn.graph, %x: !x, %w: !w, %e: !e) -> !x {
  // CHECK:      %[[LOOPED:.+]] = gnn.self_loops %{{.+}} fill 2.0
  // CHECK-NEXT: gnn.aggregate sum %[[LOOPED]] (%edge = edge %[[E]] : tensor<?xf16>) -> tensor<?xf32>
  // CHECK:      gnn.aggregate sum %[[LOOPED]] (%source = source %{{.+}}, %edge = edge %[[E]] :
  // CHECK-NEXT:   arith.mulf %source, %edge
  %y = gnn.gcn %g, %x weight(%w : !w) edge_weight(%e : !e) {improved} : !x -> !x
  return %y : !x
}

// CHECK-LABEL: @improved_needs_weights
func.func @improved_needs_weights(%g: !gnn.graph, %x: !x, %w: !w) -> !x {
  // CHECK: gnn.self_loops %{{[^ ]+$}}
  %y = gnn.gcn %g, %x weight(%w : !w) {improved} : !x -> !x
  return %y : !x
}

// CHECK-LABEL: @no_loops
// CHECK-SAME: (%[[G:.+]]: !gnn.graph
func.func @no_loops(%g: !gnn.graph, %x: !x, %w: !w) -> !x {
  // CHECK: gnn.degree %[[G]]
  // CHECK: gnn.aggregate sum %[[G]] {{.*}} row_scale
  %y = gnn.gcn %g, %x weight(%w : !w) {self_loops = false} : !x -> !x
  return %y : !x
}

// CHECK-LABEL: @unnormalized
// CHECK-SAME: (%[[G:.+]]: !gnn.graph
func.func @unnormalized(%g: !gnn.graph, %x: !x, %w: !w) -> !x {
  // CHECK-NEXT: %[[H:.+]] = gnn.combine
  // CHECK-NEXT: gnn.aggregate sum %[[G]] (%source = source %[[H]] : tensor<?x4xf16>) ->
  %y = gnn.gcn %g, %x weight(%w : !w) {normalize = false} : !x -> !x
  return %y : !x
}

// CHECK-LABEL: @equal_normalizations_are_shared
func.func @equal_normalizations_are_shared(%g: !gnn.graph, %x: !x, %w: !w, %e: !e) -> !x {
  // CHECK: gnn.self_loops
  // CHECK: column_scale(%[[SCALE:.+]] : tensor<?xf32>)
  %first = gnn.gcn %g, %x weight(%w : !w) : !x -> !x
  // CHECK-NOT: gnn.degree
  // CHECK: column_scale(%[[SCALE]] :
  %second = gnn.gcn %g, %first weight(%w : !w) : !x -> !x
  // CHECK: gnn.self_loops
  // CHECK: %[[WEIGHTED:.+]] = gnn.map
  // CHECK: column_scale(%[[WEIGHTED]] :
  %third = gnn.gcn %g, %second weight(%w : !w) edge_weight(%e : !e) : !x -> !x
  return %third : !x
}

// CHECK-LABEL: @bias
func.func @bias(%x: !x, %b: !b) -> !x {
  // CHECK-NEXT: gnn.map (%[[V:.+]] = %{{.+}} : tensor<?x4xf16>, %[[B:.+]] = %{{.+}} : tensor<4xf16>)
  // CHECK-NEXT:   %[[SUM:.+]] = arith.addf %[[V]], %[[B]]
  // CHECK-NEXT:   gnn.yield %[[SUM]]
  %y = gnn.bias %x, %b : !x, !b
  return %y : !x
}

// CHECK-LABEL: @activations
func.func @activations(%x: !x) -> !x {
  // maximumf, unlike maxnumf, passes a NaN on.
  // CHECK: gnn.map
  // CHECK: arith.maximumf
  %0 = gnn.activate relu %x : !x
  // CHECK: gnn.map
  // CHECK: arith.constant 0.00999999977
  // CHECK: arith.select
  %1 = gnn.activate leaky_relu %0 : !x
  // CHECK: gnn.map
  // CHECK-DAG: math.expm1
  // CHECK-DAG: arith.constant 5.0{{0*}}e-01
  // CHECK: arith.select
  %2 = gnn.activate elu %1 alpha 0.5 : !x
  // CHECK: gnn.map
  // CHECK: gnn.sigmoid %
  %3 = gnn.activate sigmoid %2 : !x
  // CHECK: gnn.map
  // CHECK-NEXT: math.tanh
  %4 = gnn.activate tanh %3 : !x
  return %4 : !x
}

// CHECK-LABEL: @gin
func.func @gin(%g: !gnn.graph, %x: !x, %eps: tensor<1xf32>) -> !x {
  // CHECK-NEXT: %[[SUM:.+]] = gnn.aggregate sum %{{.+}} (%source = source %[[X:.+]] : tensor<?x4xf16>) ->
  // CHECK:      gnn.map (%{{.+}} = %[[SUM]] : tensor<?x4xf16>, %{{.+}} = %[[X]] :
  %y = gnn.gin %g, %x eps(%eps : tensor<1xf32>) : !x -> !x
  return %y : !x
}

// CHECK-LABEL: @sage
func.func @sage(%g: !gnn.graph, %x: !x, %w: !w) -> !x {
  // CHECK-NEXT: %[[MAX:.+]] = gnn.aggregate max
  // CHECK:      %[[Y:.+]] = gnn.combine %[[MAX]]
  // CHECK-NEXT: return %[[Y]]
  %y = gnn.sage max %g, %x weight(%w : !w) : !x -> !x
  return %y : !x
}

// Scores are f32, and the edges are passed over once.
// CHECK-LABEL: @gat
func.func @gat(%g: !gnn.graph, %x: !x, %a: !b, %seed: tensor<1xf32>) -> tensor<?x2xf16> {
  // CHECK-NEXT:    %[[LOOPED:.+]] = gnn.self_loops
  // CHECK-COUNT-2: gnn.map {{.*}} -> tensor<?x2xf32>
  // CHECK:         %[[Y:.+]]:2 = gnn.aggregate softmax %[[LOOPED]] {{.*}} -> tensor<?x4xf16>, tensor<?x2xf32>
  // CHECK:           gnn.random %parameter stream 3 width 2
  // CHECK:         gnn.merge_heads %[[Y]]#0
  %y = gnn.gat %g, %x att_src(%a : !b) att_dst(%a : !b) seed(%seed : tensor<1xf32>)
      {heads = 2 : i32, concat = false, dropout = 0.5 : f32, stream = 3 : i32} : !x -> tensor<?x2xf16>
  return %y : tensor<?x2xf16>
}

// CHECK-LABEL: @deviation
func.func @deviation(%g: !gnn.graph, %x: !x) -> !x {
  // CHECK-NEXT: %[[MEAN:.+]] = gnn.aggregate mean {{.*}} -> tensor<?x4xf32>
  // CHECK:      %[[VARIANCE:.+]] = gnn.aggregate mean {{.*}} destination %[[MEAN]] {{.*}} -> tensor<?x4xf32>
  // CHECK:      gnn.map (%{{.+}} = %[[VARIANCE]] : tensor<?x4xf32>) -> tensor<?x4xf16>
  // CHECK:        math.sqrt
  %y = gnn.aggregate std %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  return %y : !x
}

// CHECK-LABEL: @weights
func.func @weights(%g: !gnn.graph, %x: !x) -> !e {
  // CHECK:      %[[SCORES:.+]] = gnn.edge_map {{.*}} -> tensor<?xf32>
  // CHECK:      %[[SOFTMAX:.+]] = gnn.edge_softmax %{{.+}}, %[[SCORES]]
  // CHECK-NEXT: %[[WEIGHTS:.+]] = gnn.edge_map {{.*}} edge %[[SOFTMAX]] {{.*}} -> tensor<?xf16>
  // CHECK:      return %[[WEIGHTS]]
  %y, %weights = gnn.transformer %g, %x query(%x : !x) key(%x : !x) : !x -> !x, !e
  return %weights : !e
}
