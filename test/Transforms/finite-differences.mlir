// On the interpreter, each model's gradients match finite differences, and its stages agree.
// Layers are compared with PyG's gradients too, in layers-pyg.test.

// REQUIRES: numpy, safetensors
// RUN: rm -rf %t && mkdir %t && cd %t && %python %S/Inputs/finite_differences.py %s

!x = tensor<?x6xf32>
!h = tensor<?x2xf32>
!c = tensor<?x3xf32>
!s = tensor<?xf32>
!p = tensor<6xf32>
!one = tensor<1xf32>
!w = tensor<3x6xf32>

func.func @dense(%g: !gnn.graph, %x: !x, %w: !w, %v: !w) -> (!x, tensor<6xf32>, !w) {
  %h = gnn.combine %x, %w : !x, !w -> !c
  %y = gnn.combine %h, %v transposed : !c, !w -> !x
  %merged = gnn.merge_heads %y : !x -> !c
  %repeated = gnn.repeat_heads %merged : !c -> !x
  %sum = gnn.sum_rows %y : !x -> !p
  %outer = gnn.outer %h, %x : !c, !x -> !w
  return %repeated, %sum, %outer : !x, !p, !w
}

func.func @broadcasts(%g: !gnn.graph, %x: !x, %h: !h, %s: !s, %p: !p, %q: tensor<2xf32>, %o: !one)
    -> (!x, !x) {
  %y = gnn.map (%xi = %x : !x, %hi = %h : !h, %si = %s : !s, %pi = %p : !p,
                %qi = %q : tensor<2xf32>, %oi = %o : !one) -> !x {
    %0 = arith.mulf %xi, %pi : f32
    %1 = gnn.head_sum %0 heads 2 x 3
    %2 = arith.mulf %si, %oi : f32
    %3 = math.fma %1, %2, %qi : f32
    %4 = gnn.head_sum %hi heads 2 x 3
    %5 = math.fma %3, %4, %2 : f32
    %6 = math.fma %5, %xi, %si : f32
    gnn.yield %6
  }
  %spread = gnn.map (%si = %s : !s) -> !x { gnn.yield %si }
  return %y, %spread : !x, !x
}

func.func @parameter_maps(%g: !gnn.graph, %x: !x, %w: !w, %p: !p, %o: !one, %unused: !p) -> !c {
  %square = gnn.map (%v = %w : !w) -> !w {
    %0 = arith.mulf %v, %v : f32
    gnn.yield %0
  }
  %scaled = gnn.map (%v = %p : !p, %f = %o : !one) -> !p {
    %0 = arith.mulf %v, %f : f32
    gnn.yield %0
  }
  %biased = gnn.bias %x, %scaled : !x, !p
  %y = gnn.combine %biased, %square : !x, !w -> !c
  return %y : !c
}

func.func @scaled_product(%g: !gnn.graph, %x: !x, %w: !s, %r: !s, %c: !s) -> !x {
  %y = gnn.aggregate mean %g (%xj = source %x : !x, %wji = edge %w : !s)
      row_scale(%r : !s) column_scale(%c : !s) -> !x {
    %0 = arith.mulf %xj, %wji : f32
    gnn.yield %0
  }
  return %y : !x
}

func.func @factors(%g: !gnn.graph, %x: !x, %w: !s, %r: !s, %c: !s, %d: !x, %o: !one) -> (!x, !x) {
  %y = gnn.aggregate sum %g (%xj = source %x : !x, %wji = edge %w : !s, %ri = destination %r : !s,
                             %cj = source %c : !s, %f = parameter %o : !one) -> !x {
    %0 = math.exp %wji : f32
    %1 = arith.mulf %xj, %0 : f32
    %2 = arith.mulf %ri, %cj : f32
    %3 = arith.divf %1, %2 : f32
    %4 = arith.negf %3 : f32
    %5 = arith.mulf %4, %f : f32
    gnn.yield %5
  }
  %z = gnn.aggregate mean %g (%xj = source %x : !x, %di = destination %d : !x) -> !x {
    %0 = arith.mulf %xj, %di : f32
    gnn.yield %0
  }
  return %y, %z : !x, !x
}

func.func @several_means(%g: !gnn.graph, %x: !x, %d: !h, %e: !s, %p: !p, %o: !one, %r: !s, %c: !s)
    -> (!x, !h, !s) {
  %y, %z, %t = gnn.aggregate mean %g (%xj = source %x : !x, %di = destination %d : !h,
      %eji = edge %e : !s, %pi = parameter %p : !p, %oi = parameter %o : !one)
      row_scale(%r : !s) column_scale(%c : !s) -> !x, !h, !s {
    %0 = math.fma %xj, %di, %pi : f32
    %1 = math.tanh %0 : f32
    %2 = arith.mulf %eji, %oi : f32
    %3 = arith.mulf %1, %2 : f32
    %4 = gnn.head_sum %3 heads 2 x 3
    gnn.yield %3, %4, %2
  }
  return %y, %z, %t : !x, !h, !s
}

func.func @extremes(%g: !gnn.graph, %x: !x, %d: !x, %e: !s, %r: !s, %c: !s) -> (!x, !x, !h) {
  %max = gnn.aggregate max %g (%xj = source %x : !x) -> !x { gnn.yield %xj }
  %min = gnn.aggregate min %g (%xj = source %x : !x, %di = destination %d : !x, %eji = edge %e : !s)
      row_scale(%r : !s) column_scale(%c : !s) -> !x {
    %0 = arith.mulf %xj, %eji : f32
    %1 = arith.addf %0, %di : f32
    gnn.yield %1
  }
  %dot = gnn.aggregate max %g (%xj = source %x : !x, %di = destination %d : !x) -> !h {
    %0 = arith.mulf %xj, %di : f32
    %1 = gnn.head_sum %0 heads 2 x 3
    %2 = math.sin %1 : f32
    gnn.yield %2
  }
  return %max, %min, %dot : !x, !x, !h
}

func.func @max_of_softmax(%g: !gnn.graph, %scores: !h) -> !h {
  %alpha = gnn.edge_softmax %g, %scores : !h
  %y = gnn.aggregate max %g (%a = edge %alpha : !h) -> !h { gnn.yield %a }
  return %y : !h
}

func.func @softmax(%g: !gnn.graph, %q: !x, %k: !x, %e: !s, %t: !one) -> (!x, !h) {
  %y, %statistics = gnn.aggregate softmax %g (%qi = destination %q : !x, %kj = source %k : !x,
      %eji = edge %e : !s, %ti = parameter %t : !one) -> !x, !h {
    %0 = arith.mulf %qi, %kj : f32
    %1 = gnn.head_sum %0 heads 2 x 3
    %2 = math.fma %1, %ti, %eji : f32
    %3 = arith.mulf %kj, %eji : f32
    gnn.yield %3, %2
  }
  return %y, %statistics : !x, !h
}

func.func @softmax_of_each_feature(%g: !gnn.graph, %x: !x, %e: !s) -> (!x, !s) {
  %y, %0 = gnn.aggregate softmax %g (%xj = source %x : !x) -> !x, !x { gnn.yield %xj, %xj }
  %z, %1 = gnn.aggregate softmax %g (%xj = source %x : !x, %eji = edge %e : !s) -> !s, !s {
    %2 = gnn.head_sum %xj heads 1 x 6
    gnn.yield %eji, %2
  }
  return %y, %z : !x, !s
}

func.func @attention_in_steps(%g: !gnn.graph, %q: !x, %k: !x, %v: !x) -> (!x, !h) {
  %scores = gnn.edge_map %g (%qi = destination %q : !x, %kj = source %k : !x) -> !h {
    %0 = arith.mulf %qi, %kj : f32
    %1 = gnn.head_sum %0 heads 2 x 3
    gnn.yield %1
  }
  %alpha = gnn.edge_softmax %g, %scores : !h
  %y = gnn.aggregate sum %g (%a = edge %alpha : !h, %vj = source %v : !x) -> !x {
    %0 = arith.mulf %a, %vj : f32
    gnn.yield %0
  }
  return %y, %alpha : !x, !h
}

func.func @reversed(%g: !gnn.graph, %x: !x, %d: !x) -> (!x, !x) {
  %r = gnn.reverse %g
  %differences = gnn.edge_map %g (%xj = source %x : !x, %di = destination %d : !x) -> !x {
    %0 = arith.subf %xj, %di : f32
    gnn.yield %0
  }
  %active = gnn.activate sigmoid %differences : !x
  %y = gnn.aggregate mean %r (%e = edge %active : !x) -> !x { gnn.yield %e }
  %alpha = gnn.edge_softmax %r, %active : !x
  return %y, %alpha : !x, !x
}

func.func @added_loops(%g: !gnn.graph, %x: !x, %e: !s) -> (!x, !x, !x) {
  %looped = gnn.self_loops %g fill 0.5
  %scores = gnn.edge_map %looped (%xj = source %x : !x, %xi = destination %x : !x,
                                  %eji = edge %e : !s) -> !x {
    %0 = math.fma %xj, %eji, %xi : f32
    gnn.yield %0
  }
  %alpha = gnn.edge_softmax %looped, %scores : !x
  %y = gnn.aggregate sum %looped (%a = edge %alpha : !x, %xj = source %x : !x) -> !x {
    %0 = arith.mulf %a, %xj : f32
    gnn.yield %0
  }
  return %scores, %alpha, %y : !x, !x, !x
}

func.func @gcn(%g: !gnn.graph, %x: !c, %w: tensor<6x3xf32>, %b: !p, %v: !w, %e: !s) -> !c {
  %h = gnn.gcn %g, %x weight(%w : tensor<6x3xf32>) bias(%b : !p) edge_weight(%e : !s) {improved}
      : !c -> !x
  %active = gnn.activate relu %h : !x
  %y = gnn.gcn %g, %active weight(%v : !w) edge_weight(%e : !s) {self_loops = false} : !x -> !c
  return %y : !c
}

func.func @gin(%g: !gnn.graph, %x: !x, %eps: !one, %e: !x, %w: !w) -> !c {
  %h = gnn.gin %g, %x edge_features(%e : !x) : !x -> !x
  %sum = gnn.gin %g, %h eps(%eps : !one) : !x -> !x
  %y = gnn.combine %sum, %w : !x, !w -> !c
  return %y : !c
}

func.func @sage(%g: !gnn.graph, %x: !x, %d: !x, %w: !w, %r: !w) -> !c {
  %y = gnn.sage mean %g, %x destinations(%d : !x) weight(%w : !w) root_weight(%r : !w) {normalize}
      : !x -> !c
  return %y : !c
}

func.func @gat(%g: !gnn.graph, %z: !x, %s: !p, %d: !p, %e: !h, %seed: !one {gnn.name = "seed"}) -> !c {
  %y = gnn.gat %g, %z att_src(%s : !p) att_dst(%d : !p) edge_scores(%e : !h) seed(%seed : !one)
      {heads = 2 : i32, concat = false, dropout = 0.3 : f32} : !x -> !c
  return %y : !c
}

func.func @gatv2(%g: !gnn.graph, %z: !x, %a: !p, %e: !x, %seed: !one {gnn.name = "seed"}) -> !x {
  %y = gnn.gatv2 %g, %z att(%a : !p) edge_features(%e : !x) seed(%seed : !one)
      {heads = 3 : i32, dropout = 0.5 : f32, stream = 1 : i32} : !x -> !x
  return %y : !x
}

func.func @agnn(%g: !gnn.graph, %x: !x, %beta: !one) -> !x {
  %y = gnn.agnn %g, %x beta(%beta : !one) : !x -> !x
  return %y : !x
}

func.func @transformer(%g: !gnn.graph, %q: !x, %k: !x, %v: !x, %r: !x, %a: !p, %b: !p) -> !x {
  %y = gnn.transformer %g, %v query(%q : !x) key(%k : !x) root(%r : !x) beta(%a, %b, %a : !p, !p, !p)
      {heads = 6 : i32} : !x -> !x
  return %y : !x
}

// The message is 1, so the scale alone decides the winner.
func.func @greatest_scale(%g: !gnn.graph, %s: !s) -> !s {
  %y = gnn.aggregate max %g () column_scale(%s : !s) -> !s {
    %one = arith.constant 1.0 : f32
    gnn.yield %one
  }
  return %y : !s
}

func.func @columns(%g: !gnn.graph, %x: !x, %s: !s, %w: !w) -> (!x, !x, !c) {
  %joined = gnn.concat %x[1:4], zeros 1, %x[2:4] : !x, !x -> !x
  %scales = gnn.concat %s[0:1], %s[0:1], %x[5:6] : !s, !s, !x -> !c
  %part = gnn.concat %w[2:5] : !w -> tensor<3x3xf32>
  %product = gnn.combine %scales, %part : !c, tensor<3x3xf32> -> !c
  %mean, %most = gnn.aggregate mean, max %g (%j = source %joined : !x) -> !x, !x {
    gnn.yield %j, %j
  }
  return %mean, %most, %product : !x, !x, !c
}

func.func @edge_network(%g: !gnn.graph, %x: !c, %e: !c, %w: tensor<6x9xf32>) -> !x {
  %xj = gnn.edge_map %g (%v = source %x : !c) -> !c { gnn.yield %v }
  %xi = gnn.edge_map %g (%v = destination %x : !c) -> !c { gnn.yield %v }
  %all = gnn.concat %xi[0:3], %e[0:3], %xj[0:3] : !c, !c, !c -> tensor<?x9xf32>
  %sent = gnn.combine %all, %w : tensor<?x9xf32>, tensor<6x9xf32> -> !x
  %y = gnn.aggregate sum %g (%m = edge %sent : !x) -> !x {
    %active = math.tanh %m : f32
    gnn.yield %active
  }
  return %y : !x
}

// The destination's gradient comes from slopes that the forward pass sums. The bias shares it.
func.func @gated(%g: !gnn.graph, %k: !x, %q: !x, %b: !p, %e: !s, %r: !s) -> !x {
  %y = gnn.aggregate mean %g (%ki = destination %k : !x, %qj = source %q : !x,
      %bi = parameter %b : !p, %eji = edge %e : !s) row_scale(%r : !s) -> !x {
    %0 = arith.addf %ki, %qj : f32
    %1 = arith.addf %0, %bi : f32
    %gate = gnn.sigmoid %1
    %curve = gnn.softplus %qj
    %2 = arith.mulf %gate, %curve : f32
    %3 = arith.mulf %2, %eji : f32
    gnn.yield %3
  }
  return %y : !x
}

func.func @shifted_maximum(%g: !gnn.graph, %a: !x, %b: !x, %p: !p, %s: !s) -> !x {
  %y = gnn.aggregate max %g (%ai = destination %a : !x, %bj = source %b : !x,
      %pi = parameter %p : !p, %si = destination %s : !s) -> !x {
    %0 = arith.addf %ai, %bj : f32
    %1 = arith.addf %0, %pi : f32
    %2 = arith.subf %1, %si : f32
    gnn.yield %2
  }
  return %y : !x
}

func.func @softmax_of_each_feature(%g: !gnn.graph, %x: !x, %d: !x, %t: !one) -> (!x, !x) {
  %y, %log = gnn.aggregate softmax %g (%xj = source %x : !x, %di = destination %d : !x,
      %ti = parameter %t : !one) -> !x, !x {
    %0 = arith.mulf %xj, %ti : f32
    %1 = arith.mulf %0, %di : f32
    gnn.yield %xj, %1
  }
  return %y, %log : !x, !x
}

func.func @scaled_copies(%g: !gnn.graph, %x: !x, %o: !c, %s: !s, %w: tensor<2x21xf32>) -> !h {
  %more = gnn.map (%v = %x : !x, %f = %s : !s) -> !x {
    %0 = arith.mulf %v, %f : f32
    gnn.yield %0
  }
  %less = gnn.map (%v = %x : !x, %f = %s : !s) -> !x {
    %0 = math.exp %f : f32
    %1 = arith.divf %v, %0 : f32
    gnn.yield %1
  }
  %all = gnn.concat %more[0:6], %o[0:3], %x[0:6], %less[0:6] : !x, !c, !x, !x -> tensor<?x21xf32>
  %y = gnn.combine %all, %w : tensor<?x21xf32>, tensor<2x21xf32> -> !h
  return %y : !h
}

func.func @several_messages(%g: !gnn.graph, %x: !x, %a: !h) -> (!x, !h, !x) {
  %y, %logs, %ones, %narrow, %wide = gnn.aggregate softmax %g
      (%xj = source %x : !x, %aj = source %a : !h, %ai = destination %a : !h)
      -> !x, !h, !h, !h, !x {
    %score = arith.mulf %ai, %aj : f32
    %square = arith.mulf %xj, %xj : f32
    gnn.yield %xj, %score, %aj, %square
  }
  return %y, %narrow, %wide : !x, !h, !x
}
