// RUN: gnn-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @zero_offset
// CHECK-NEXT: gnn_kernel.store %n, %x[%n : i32]
gnn_kernel.func @zero_offset(%x: !gnn_kernel.ptr<i32> "x", %n: i32 "n") threads 32 {
  %zero = arith.constant 0 : i64
  %same = gnn_kernel.offset %x[%zero : i64] : !gnn_kernel.ptr<i32>
  gnn_kernel.store %n, %same[%n : i32] : !gnn_kernel.ptr<i32>
}

// Every lane takes part in a warp's op, whether or not it wants the result.
// CHECK-LABEL: @unused_results
// CHECK-NEXT: gnn_kernel.warp_max(%n)
// CHECK-NEXT: }
gnn_kernel.func @unused_results(%n: i32 "n") threads 32 {
  %thread = gnn_kernel.thread_index
  %most = gnn_kernel.warp_max(%n) : (i32) -> i32
}
