// RUN: gnn-opt %s --gnn-prepare-for-emission | gnn-translate --gnn-to-cuda \
// RUN:   | FileCheck %s --match-full-lines --strict-whitespace --implicit-check-not ignored

!floats = !gnn_kernel.ptr<f32>
!ints = !gnn_kernel.ptr<i32>
!own = !gnn_kernel.ptr<f32, local>

module @ignored {}

//      CHECK:#define GNN_DEVICE_HEADER
//      CHECK:// Sums each row's positive neighbours.
// CHECK-NEXT:extern "C" __global__ void __launch_bounds__(128, 2) row_sums(
// CHECK-NEXT:    const int *__restrict__ starts,
// CHECK-NEXT:    const float *__restrict__ x,
// CHECK-NEXT:    float *__restrict__ out) {
// CHECK-NEXT:  const int row = gnn::block_index() * 128 + gnn::thread_index();
// CHECK-NEXT:  const int end = starts[row + 1];
// CHECK-EMPTY:
// CHECK-NEXT:  // One edge at a time.
// CHECK-NEXT:  float sum = 0.0f;
// CHECK-NEXT:#pragma unroll 4
// CHECK-NEXT:  for (int edge = starts[row]; edge < end; ++edge) {
// CHECK-NEXT:    const float x_value = x[edge];
// CHECK-NEXT:    if (x_value > 0.0f) {
// CHECK-NEXT:      sum += x_value;
// CHECK-NEXT:    }
// CHECK-NEXT:  }
// CHECK-NEXT:  float *target = out + row;
// CHECK-NEXT:  target[0] = sum;
// CHECK-NEXT:}
gnn_kernel.func @row_sums(%starts: !ints "starts", %x: !floats "x", %out: !floats "out")
    threads 128 min_blocks 2 summary "Sums each row's positive neighbours." {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c128 = arith.constant 128 : i32
  %zero = arith.constant 0.0 : f32
  %block = gnn_kernel.block_index
  %thread = gnn_kernel.thread_index
  %0 = arith.muli %block, %c128 overflow<nsw> : i32
  %1 = arith.addi %0, %thread overflow<nsw> : i32
  %row = gnn_kernel.let "row" = %1 : i32
  %2 = arith.addi %row, %c1 overflow<nsw> : i32
  %3 = gnn_kernel.load %starts[%2 : i32] : !ints
  %end = gnn_kernel.let "end" = %3 : i32
  gnn_kernel.comment "One edge at a time."
  %start = gnn_kernel.load %starts[%row : i32] : !ints
  %4 = scf.for %edge = %start to %end step %c1 iter_args(%partial = %zero) -> f32 : i32 {
    %value = gnn_kernel.load %x[%edge : i32] : !floats
    %positive = arith.cmpf ogt, %value, %zero : f32
    %next = scf.if %positive -> f32 {
      %added = arith.addf %partial, %value : f32
      scf.yield %added : f32
    } else {
      scf.yield %partial : f32
    }
    scf.yield %next : f32
  } {gnn_kernel.name = "edge", gnn_kernel.unroll = 4 : i32}
  %sum = gnn_kernel.let "sum" = %4 : f32
  %5 = gnn_kernel.offset %out[%row : i32] : !floats
  %target = gnn_kernel.let "target" = %5 : !floats
  gnn_kernel.store %sum, %target[%c0 : i32] : !floats
}

//      CHECK:  int chosen;
// CHECK-NEXT:  if (a < b) {
// CHECK-NEXT:    chosen = a;
// CHECK-NEXT:  } else if (a == b) {
// CHECK-NEXT:    chosen = 0;
// CHECK-NEXT:  } else {
// CHECK-NEXT:    chosen = b;
// CHECK-NEXT:  }
// CHECK-NEXT:  if (out != nullptr) {
// CHECK-NEXT:    out[0] = chosen;
// CHECK-NEXT:  }
gnn_kernel.func @branches(%out: !ints "out", %a: i32 "a", %b: i32 "b") threads 32 {
  %zero = arith.constant 0 : i32
  %less = arith.cmpi slt, %a, %b : i32
  %0 = scf.if %less -> i32 {
    scf.yield %a : i32
  } else {
    %equal = arith.cmpi eq, %a, %b : i32
    %1 = scf.if %equal -> i32 {
      scf.yield %zero : i32
    } else {
      scf.yield %b : i32
    }
    scf.yield %1 : i32
  }
  %null = gnn_kernel.is_null %out : !ints
  scf.if %null {
  } else {
    gnn_kernel.store %0, %out[%zero : i32] : !ints
  }
}

//      CHECK:  int node = first;
// CHECK-NEXT:  while (next[node] != first) {
// CHECK-NEXT:    node = next[node];
// CHECK-NEXT:  }
// CHECK-NEXT:  while (true) {
// CHECK-NEXT:    const int warp_max = gnn::warp_max(next[node]);
// CHECK-NEXT:    if (warp_max >= first) break;
// CHECK-NEXT:    next[node] = first;
// CHECK-NEXT:  }
gnn_kernel.func @whiles(%next: !ints "next", %first: i32 "first") threads 32 {
  %0 = scf.while (%node = %first) : (i32) -> i32 {
    %following = gnn_kernel.load %next[%node : i32] : !ints
    %more = arith.cmpi ne, %following, %first : i32
    scf.condition(%more) %node : i32
  } do {
  ^body(%node: i32):
    %following = gnn_kernel.load %next[%node : i32] : !ints
    scf.yield %following : i32
  }
  %last = gnn_kernel.let "node" = %0 : i32
  scf.while : () -> () {
    %own = gnn_kernel.load %next[%last : i32] : !ints
    %most = gnn_kernel.warp_max(%own) : (i32) -> i32
    %more = arith.cmpi slt, %most, %first : i32
    scf.condition(%more)
  } do {
    gnn_kernel.store %first, %next[%last : i32] : !ints
    scf.yield
  }
}

//      CHECK:    const float *__restrict__ x,
// CHECK-NEXT:    float *__restrict__ out) {
// CHECK-NEXT:  float *staged = gnn::shared_array<float>(0);
// CHECK-NEXT:  alignas(16) float sums[8] = {};
// CHECK-NEXT:  float scale;
// CHECK-NEXT:  gnn::fetch<1>(&scale, x, true);
// CHECK-NEXT:#pragma unroll
// CHECK-NEXT:  for (long long i = 0LL; i < 8LL; i += 2LL) {
// CHECK-NEXT:    sums[i ^ 2LL] -= scale * staged[i];
// CHECK-NEXT:  }
// CHECK-NEXT:  gnn::copy<4>(out, sums + 2LL);
gnn_kernel.func @arrays(%x: !floats "x", %out: !floats "out") threads 32 {
  %true = arith.constant true
  %c0 = arith.constant 0 : i64
  %c2 = arith.constant 2 : i64
  %c8 = arith.constant 8 : i64
  %staged = gnn_kernel.shared "staged" size 8 alignment 16 : !gnn_kernel.ptr<f32, shared>
  %sums = gnn_kernel.local "sums" size 8 zeroed : !own
  %scale = gnn_kernel.local "scale" : !own
  gnn_kernel.fetch(%scale, %x, %true) {count = 1 : i32} : (!own, !floats, i1) -> ()
  scf.for %i = %c0 to %c8 step %c2 : i64 {
    %index = arith.xori %i, %c2 : i64
    %0 = gnn_kernel.load %sums[%index : i64] : !own
    %1 = gnn_kernel.load %scale[%c0 : i64] : !own
    %2 = gnn_kernel.offset %staged[%i : i64] : !gnn_kernel.ptr<f32, shared>
    %3 = gnn_kernel.load %2[%c0 : i64] : !gnn_kernel.ptr<f32, shared>
    %4 = arith.mulf %1, %3 : f32
    %5 = arith.subf %0, %4 : f32
    gnn_kernel.store %5, %sums[%index : i64] : !own
  } {gnn_kernel.unroll = 0 : i32}
  %tail = gnn_kernel.offset %sums[%c2 : i64] : !own
  gnn_kernel.copy(%out, %tail) {count = 4 : i32} : (!floats, !own) -> ()
}

//      CHECK:  // A comment that is too long for a line of a hundred columns is broken between two of its words,
// CHECK-NEXT:  // like so.
// CHECK-NEXT:  out[0] = (a_parameter_with_a_long_name + 1) * a_parameter_with_a_long_name +
// CHECK-NEXT:      min(a_parameter_with_a_long_name, 1);
gnn_kernel.func @long_lines(%out: !ints "out", %n: i32 "a_parameter_with_a_long_name") threads 32 {
  gnn_kernel.comment "A comment that is too long for a line of a hundred columns is broken between two of its words, like so."
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %0 = arith.addi %n, %c1 overflow<nsw> : i32
  %1 = arith.muli %0, %n overflow<nsw> : i32
  %2 = arith.minsi %n, %c1 : i32
  %3 = arith.addi %1, %2 overflow<nsw> : i32
  gnn_kernel.store %3, %out[%c0 : i32] : !ints
}
