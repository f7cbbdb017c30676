// RUN: gnn-opt %s | gnn-opt --mlir-print-op-generic | gnn-opt | FileCheck %s

!x = tensor<?x4xf16>
!n = tensor<?x2xf16>
!b = tensor<4xf16>
!w = tensor<4x4xf16>
!one = tensor<1xf32>

func.func @layers(%g: !gnn.graph, %x: !x, %e: !x, %s: !n, %b: !b, %w: !w, %one: !one) {
  // CHECK: gnn.gin %arg0, %arg1 destinations(%arg1 : {{.*}}) eps(%arg6 : {{.*}}) edge_features(%arg2 :
  %0 = gnn.gin %g, %x destinations(%x : !x) eps(%one : !one) edge_features(%e : !x) : !x -> !x
  // CHECK: gnn.sage min %arg0, %arg1 weight(%arg5 : {{.*}}) bias(%arg4 : {{.*}}) root_weight(%arg5 : {{.*}}) {normalize}
  %1 = gnn.sage min %g, %x weight(%w : !w) bias(%b : !b) root_weight(%w : !w) {normalize} : !x -> !x
  // CHECK: gnn.gat %arg0, %arg1 att_src({{.*}}) att_dst({{.*}}) edge_scores(%arg3 : {{.*}}) {concat = false, fill = 0.0{{.*}}, heads = 2 : i32}
  %2 = gnn.gat %g, %x att_src(%b : !b) att_dst(%b : !b) edge_scores(%s : !n)
      {heads = 2 : i32, concat = false, fill = 0.0 : f32} : !x -> !n
  // CHECK: gnn.gatv2 %arg0, %arg1 att({{.*}}) seed(%arg6 : tensor<1xf32>) {dropout = 5.0{{.*}}, stream = 2 : i32}
  %3 = gnn.gatv2 %g, %x att(%b : !b) seed(%one : !one) {dropout = 0.5 : f32, stream = 2 : i32} : !x -> !x
  // CHECK: gnn.agnn %arg0, %arg1 beta(%arg6 : tensor<1xf32>) {self_loops = false}
  %4 = gnn.agnn %g, %x beta(%one : !one) {self_loops = false} : !x -> !x
  // CHECK: gnn.transformer %arg0, %arg1 query({{.*}}) key({{.*}}) root({{.*}}) beta(%arg4, %arg4, %arg4 :
  %5 = gnn.transformer %g, %x query(%x : !x) key(%x : !x) root(%x : !x) beta(%b, %b, %b : !b, !b, !b)
      : !x -> !x
  // CHECK: gnn.gat %arg0, %arg1 att_src({{.*}}) negative_slope(%arg6 : tensor<1xf32>) dropout(%arg6 : tensor<1xf32>) seed(
  %6 = gnn.gat %g, %x att_src(%b : !b) negative_slope(%one : !one) dropout(%one : !one)
      seed(%one : !one) : !x -> !x
  // CHECK: gnn.gatv2 %arg0, %arg1 att({{.*}}) negative_slope(%arg6 : tensor<1xf32>) :
  %7 = gnn.gatv2 %g, %x att(%b : !b) negative_slope(%one : !one) : !x -> !x
  // CHECK: gnn.transformer %arg0, %arg1 query({{.*}}) key({{.*}}) dropout(%arg6 : tensor<1xf32>) seed(
  %8 = gnn.transformer %g, %x query(%x : !x) key(%x : !x) dropout(%one : !one) seed(%one : !one)
      : !x -> !x
  return
}

// CHECK-LABEL: @options
func.func @options(%g: !gnn.graph, %x: !x, %e: tensor<?xf32>, %s: !n, %b: !b, %w: !w) {
  // CHECK: gnn.gcn_scale %arg0 edge_weight(%arg2 : tensor<?xf32>) : tensor<?xf32>
  %0 = gnn.gcn_scale %g edge_weight(%e : tensor<?xf32>) : tensor<?xf32>
  // CHECK: gnn.gcn %arg0, %arg1 {aggr = "max"} : tensor<?x4xf16> -> tensor<?x4xf32>
  %1 = gnn.gcn %g, %x {aggr = "max"} : !x -> tensor<?x4xf32>
  // CHECK: gnn.gin %arg0, %arg1 edge_weight(%arg2 : tensor<?xf32>) {aggr = "var"}
  %2 = gnn.gin %g, %x edge_weight(%e : tensor<?xf32>) {aggr = "var"} : !x -> !x
  // CHECK: gnn.sage std %arg0, %arg1 weight({{.*}}) edge_weight(%arg2 :
  %3 = gnn.sage std %g, %x weight(%w : !w) edge_weight(%e : tensor<?xf32>) : !x -> !x
  // CHECK: gnn.gat %arg0, %arg1 att_src({{.*}}) edge_scores({{.*}}) loop_values(%arg3 :
  %4 = gnn.gat %g, %x att_src(%b : !b) edge_scores(%s : !n) loop_values(%s : !n)
      {heads = 2 : i32} : !x -> !x
  // CHECK: gnn.transformer {{.*}} edge_values(%arg1 : {{.*}} -> tensor<?x4xf16>, tensor<?x2xf16>
  %5:2 = gnn.transformer %g, %x query(%x : !x) key(%x : !x) edge_values(%x : !x)
      {heads = 2 : i32} : !x -> !x, !n
  return
}

// A stored model in generic form may list no sizes for the `dropout` and `negative_slope` operands.
// CHECK-LABEL: @stored
func.func @stored(%g: !gnn.graph, %x: !x, %b: !b, %one: !one) {
  // CHECK: gnn.gat %arg0, %arg1 att_src(%arg2 : tensor<4xf16>) seed(%arg3 : tensor<1xf32>) {dropout = 5.0
  %y = "gnn.gat"(%g, %x, %b, %one) <{dropout = 0.5 : f32, negative_slope = 0.2 : f32,
      operandSegmentSizes = array<i32: 1, 1, 0, 1, 0, 0, 1>}> : (!gnn.graph, !x, !b, !one) -> !x
  return
}
