// RUN: gnn-opt %s | gnn-opt | FileCheck %s --implicit-check-not "loc("
// RUN: gnn-opt %s --mlir-print-debuginfo | gnn-opt | FileCheck %s
// RUN: gnn-opt %s --mlir-print-op-generic | gnn-opt | FileCheck %s

// CHECK-LABEL: gnn_kernel.func @empty() threads 1 {
gnn_kernel.func @empty() threads 1 {}

// CHECK-LABEL: gnn_kernel.func @header(%x: !gnn_kernel.ptr<f16> "x", %rows: i32 "rows")
// CHECK-SAME: threads 128 min_blocks 2 shared_bytes 64 summary "Adds." attributes {other.note} {
gnn_kernel.func @header(%0: !gnn_kernel.ptr<f16, global> "x", %1: i32 "rows")
    threads 128 min_blocks 2 shared_bytes 64 summary "Adds." attributes {other.note} {}

// CHECK-LABEL: @declarations
gnn_kernel.func @declarations(%n: i32 "n") threads 32 {
  // CHECK-NEXT: %row = gnn_kernel.let "row" = %n : i32
  %0 = gnn_kernel.let "row" = %n : i32
  // CHECK-NEXT: %done = gnn_kernel.local "done" : !gnn_kernel.ptr<i1, local>
  %1 = gnn_kernel.local "done" : !gnn_kernel.ptr<i1, local>
  // CHECK-NEXT: %sums = gnn_kernel.local "sums" size 8 zeroed : !gnn_kernel.ptr<f32, local>
  %2 = gnn_kernel.local "sums" size 8 zeroed : !gnn_kernel.ptr<f32, local>
  // CHECK-NEXT: %ring = gnn_kernel.shared "ring" size 64 alignment 128 : !gnn_kernel.ptr<bf16, shared>
  %3 = gnn_kernel.shared "ring" size 64 alignment 128 : !gnn_kernel.ptr<bf16, shared>
  // CHECK-NEXT: %full = gnn_kernel.shared "full" size 2 alignment 8 offset 128 :
  %4 = gnn_kernel.shared "full" size 2 alignment 8 offset 128 : !gnn_kernel.ptr<i64, shared>
  // CHECK-NEXT: gnn_kernel.comment "Producer warps."
  gnn_kernel.comment "Producer warps."
  // CHECK: } {gnn_kernel.name = "tile", gnn_kernel.unroll = 4 : i32}
  scf.for %i = %n to %n step %n : i32 {
  } {gnn_kernel.name = "tile", gnn_kernel.unroll = 4 : i32}
}

// CHECK-LABEL: @memory
gnn_kernel.func @memory(%x: !gnn_kernel.ptr<f32> "x", %n: i32 "n") threads 32 {
  // CHECK-NEXT: %[[WIDE:.*]] = arith.extsi
  %wide = arith.extsi %n : i32 to i64
  // CHECK-NEXT: %[[ROW:.*]] = gnn_kernel.offset %x[%[[WIDE]] : i64] : !gnn_kernel.ptr<f32>
  %row = gnn_kernel.offset %x[%wide : i64] : !gnn_kernel.ptr<f32>
  // CHECK-NEXT: gnn_kernel.is_null %x : !gnn_kernel.ptr<f32>
  %null = gnn_kernel.is_null %x : !gnn_kernel.ptr<f32>
  // CHECK-NEXT: %[[VALUE:.*]] = gnn_kernel.load %[[ROW]][%n : i32] : !gnn_kernel.ptr<f32>
  %value = gnn_kernel.load %row[%n : i32] : !gnn_kernel.ptr<f32>
  // CHECK-NEXT: gnn_kernel.store %[[VALUE]], %x[%n : i32] : !gnn_kernel.ptr<f32>
  gnn_kernel.store %value, %x[%n : i32] : !gnn_kernel.ptr<f32>
}

// CHECK-LABEL: @primitives
gnn_kernel.func @primitives() threads 32 {
  // CHECK-NEXT: %[[THREAD:.*]] = gnn_kernel.thread_index
  %thread = gnn_kernel.thread_index
  // CHECK-NEXT: gnn_kernel.shuffle(%[[THREAD]], %[[THREAD]]) {width = 8 : i32} : (i32, i32) -> i32
  %other = gnn_kernel.shuffle(%thread, %thread) {width = 8 : i32} : (i32, i32) -> i32
  // CHECK-NEXT: gnn_kernel.sync_block
  gnn_kernel.sync_block
  %sums = gnn_kernel.local "sums" size 4 : !gnn_kernel.ptr<f32, local>
  %a = gnn_kernel.local "a" size 4 : !gnn_kernel.ptr<i32, local>
  // CHECK: gnn_kernel.mma(%sums, %a, %a) {type = bf16} : (!gnn_kernel.ptr<f32, local>, {{.*}}) -> ()
  gnn_kernel.mma(%sums, %a, %a) {type = bf16}
      : (!gnn_kernel.ptr<f32, local>, !gnn_kernel.ptr<i32, local>, !gnn_kernel.ptr<i32, local>) -> ()
}
