// RUN: gnn-opt %s --verify-diagnostics

// Each function is verified on its own, and so each reports its error.

!x = tensor<?x4xf16>
!n = tensor<?x2xf16>
!b = tensor<4xf16>
!w = tensor<4x4xf16>
!one = tensor<1xf32>

func.func @gin0(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{eps has width 4, but 1 is needed}}
  %y = gnn.gin %g, %x eps(%b : !b) : !x -> !x
  return
}

func.func @gin1(%g: !gnn.graph, %x: !x, %n: !n) {
  // expected-error @+1 {{edge_features has width 2, but 4 is needed}}
  %y = gnn.gin %g, %x edge_features(%n : !n) : !x -> !x
  return
}

func.func @sage2(%g: !gnn.graph, %x: !x, %w: !w) {
  // expected-error @+1 {{reduces by sum, mean, max, min, var or std}}
  %y = gnn.sage softmax %g, %x weight(%w : !w) : !x -> !x
  return
}

func.func @sage3(%g: !gnn.graph, %x: !x, %w: !w) {
  // expected-error @+1 {{has destinations, but no root_weight}}
  %y = gnn.sage sum %g, %x destinations(%x : !x) weight(%w : !w) : !x -> !x
  return
}

func.func @sage4(%g: !gnn.graph, %x: !x, %n: !n, %w: !w) {
  // expected-error @+1 {{weight has 4 columns, but the features have 2}}
  %y = gnn.sage sum %g, %x destinations(%n : !n) weight(%w : !w) root_weight(%w : !w) : !x -> !x
  return
}

func.func @gat5(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{can't divide 4 features among 3 heads}}
  %y = gnn.gat %g, %x att_src(%b : !b) {heads = 3 : i32} : !x -> !x
  return
}

func.func @gat6(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{the result has width 4, but 2 is needed}}
  %y = gnn.gat %g, %x att_src(%b : !b) {heads = 2 : i32, concat = false} : !x -> !x
  return
}

func.func @gat7(%g: !gnn.graph, %x: !x, %n: !n, %b: !b) {
  // expected-error @+1 {{edge_scores has width 2, but 1 is needed}}
  %y = gnn.gat %g, %x att_src(%b : !b) edge_scores(%n : !n) : !x -> !x
  return
}

func.func @gat8(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{has destinations, but no att_dst}}
  %y = gnn.gat %g, %x destinations(%x : !x) att_src(%b : !b) : !x -> !x
  return
}

func.func @gatv29(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{dropout needs a seed, of type tensor<1xf32>}}
  %y = gnn.gatv2 %g, %x att(%b : !b) {dropout = 0.5 : f32} : !x -> !x
  return
}

func.func @gatv210(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{dropout needs a seed, of type tensor<1xf32>}}
  %y = gnn.gatv2 %g, %x att(%b : !b) seed(%b : !b) : !x -> !x
  return
}

func.func @gatv211(%g: !gnn.graph, %x: !x, %b: !b, %one: !one) {
  // expected-error @+1 {{dropout must be from 0 to 1}}
  %y = gnn.gatv2 %g, %x att(%b : !b) seed(%one : !one) {dropout = 1.5 : f32} : !x -> !x
  return
}

func.func @two_rates(%g: !gnn.graph, %x: !x, %b: !b, %one: !one) {
  // expected-error @+1 {{has dropout both as an attribute and as an operand}}
  %y = gnn.gatv2 %g, %x att(%b : !b) dropout(%one : !one) seed(%one : !one)
      {dropout = 0.0 : f32} : !x -> !x
  return
}

func.func @two_slopes(%g: !gnn.graph, %x: !x, %b: !b, %one: !one) {
  // expected-error @+1 {{has negative_slope both as an attribute and as an operand}}
  %y = gnn.gat %g, %x att_src(%b : !b) negative_slope(%one : !one)
      {negative_slope = 0.2 : f32} : !x -> !x
  return
}

func.func @rate_without_seed(%g: !gnn.graph, %x: !x, %b: !b, %one: !one) {
  // expected-error @+1 {{dropout needs a seed, of type tensor<1xf32>}}
  %y = gnn.transformer %g, %x query(%x : !x) key(%x : !x) dropout(%one : !one) : !x -> !x
  return
}

func.func @wide_slope(%g: !gnn.graph, %x: !x, %b: !b, %one: !one) {
  // expected-error @+1 {{must be tensor<1xf32>, but got 'tensor<4xf16>'}}
  %y = gnn.gatv2 %g, %x att(%b : !b) negative_slope(%b : !b) : !x -> !x
  return
}

func.func @agnn12(%g: !gnn.graph, %x: !x, %one: !one) {
  %looped = gnn.self_loops %g
  // expected-error @+1 {{has its self loops already; set self_loops = false}}
  %y = gnn.agnn %looped, %x beta(%one : !one) : !x -> !x
  return
}

func.func @agnn13(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{beta has width 4, but 1 is needed}}
  %y = gnn.agnn %g, %x beta(%b : !b) : !x -> !x
  return
}

func.func @transformer14(%g: !gnn.graph, %x: !x, %n: !n) {
  // expected-error @+1 {{key has width 2, but 4 is needed}}
  %y = gnn.transformer %g, %x query(%x : !x) key(%n : !n) : !x -> !x
  return
}

func.func @transformer15(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{beta is three vectors, and needs a root}}
  %y = gnn.transformer %g, %x query(%x : !x) key(%x : !x) root(%x : !x) beta(%b : !b) : !x -> !x
  return
}

func.func @gcn_aggr(%g: !gnn.graph, %x: !x) {
  // expected-error @+1 {{aggr must be "sum", "mean", "max" or "min"}}
  %y = gnn.gcn %g, %x {aggr = "var"} : !x -> !x
  return
}

func.func @gcn_without_weight(%g: !gnn.graph, %x: !x) {
  // expected-error @+1 {{the result has width 2, but 4 is needed}}
  %y = gnn.gcn %g, %x : !x -> !n
  return
}

func.func @gin_aggr(%g: !gnn.graph, %x: !x) {
  // expected-error @+1 {{aggr must be "sum", "mean", "max", "min", "var" or "std"}}
  %y = gnn.gin %g, %x {aggr = "median"} : !x -> !x
  return
}

func.func @scaled_spread(%g: !gnn.graph, %x: !x, %s: tensor<?xf32>) {
  // expected-error @+1 {{std takes no scales or schedule}}
  %y = gnn.aggregate std %g (%xj = source %x : !x) row_scale(%s : tensor<?xf32>) -> !x {
    gnn.yield %xj
  }
  return
}

func.func @weights_of_added_loops(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{returns weights only with self_loops = false}}
  %y:2 = gnn.gatv2 %g, %x att(%b : !b) {heads = 2 : i32} : !x -> !x, !n
  return
}

func.func @wide_weights(%g: !gnn.graph, %x: !x) {
  // expected-error @+1 {{the second result has width 2, but 1 is needed}}
  %y:2 = gnn.transformer %g, %x query(%x : !x) key(%x : !x) : !x -> !x, !n
  return
}

func.func @loops_without_edges(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{has loop_values, which need self loops and values on the edges}}
  %y = gnn.gatv2 %g, %x att(%b : !b) loop_values(%x : !x) : !x -> !x
  return
}

func.func @narrow_loops(%g: !gnn.graph, %x: !x, %n: !n, %b: !b) {
  // expected-error @+1 {{loop_values has width 2, but 4 is needed}}
  %y = gnn.gatv2 %g, %x att(%b : !b) edge_features(%x : !x) loop_values(%n : !n) : !x -> !x
  return
}

func.func @two_fills(%g: !gnn.graph, %x: !x, %b: !b) {
  // expected-error @+1 {{has its loops' values both as an attribute and as an operand}}
  %y = gnn.gatv2 %g, %x att(%b : !b) edge_features(%x : !x) loop_values(%x : !x)
      {fill = 0.0 : f32} : !x -> !x
  return
}
