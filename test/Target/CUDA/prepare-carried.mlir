// RUN: gnn-opt %s --gnn-prepare-for-emission | FileCheck %s

!ints = !gnn_kernel.ptr<i32>

// CHECK-LABEL: @swap
// CHECK: %left = gnn_kernel.local "left"
// CHECK: gnn_kernel.store %a, %left
// CHECK: %carried = gnn_kernel.local "carried"
// CHECK: gnn_kernel.store %b, %carried
// CHECK-NEXT: scf.for %{{.*}} = %a to %b step %a : i32 {
// CHECK: %[[LEFT:.*]] = gnn_kernel.load %left
// CHECK-NEXT: %old_left = gnn_kernel.let "old_left" = %[[LEFT]]
// CHECK: %[[RIGHT:.*]] = gnn_kernel.load %carried
// CHECK: gnn_kernel.store %[[RIGHT]], %left
// CHECK: gnn_kernel.store %old_left, %carried
// CHECK-NEXT: } {gnn_kernel.name = "turn", gnn_kernel.unroll = 2 : i32}
// CHECK: %[[RESULT:.*]] = gnn_kernel.load %left
// CHECK-NEXT: gnn_kernel.store %[[RESULT]], %out
gnn_kernel.func @swap(%out: !ints "out", %a: i32 "a", %b: i32 "b") threads 32 {
  %0:2 = scf.for %i = %a to %b step %a iter_args(%x = %a, %y = %b) -> (i32, i32) : i32 {
    scf.yield %y, %x : i32, i32
  } {gnn_kernel.name = "turn", gnn_kernel.unroll = 2 : i32}
  %left = gnn_kernel.let "left" = %0#0 : i32
  gnn_kernel.store %left, %out[%a : i32] : !ints
}

// CHECK-LABEL: @choice
// CHECK: %chosen = gnn_kernel.local "chosen"
// CHECK-NEXT: scf.if %{{.*}} {
// CHECK: gnn_kernel.store %a, %chosen
// CHECK-NEXT: } else {
// CHECK: gnn_kernel.store %b, %chosen
// CHECK-NEXT: }
gnn_kernel.func @choice(%out: !ints "out", %a: i32 "a", %b: i32 "b") threads 32 {
  %less = arith.cmpi slt, %a, %b : i32
  %0 = scf.if %less -> i32 {
    scf.yield %a : i32
  } else {
    scf.yield %b : i32
  }
  gnn_kernel.store %0, %out[%a : i32] : !ints
}

// The value that the condition passes on unchanged needs no second variable.
// CHECK-LABEL: @while
// CHECK-NEXT: %carried = gnn_kernel.local "carried"
// CHECK: %passed = gnn_kernel.local "passed"
// CHECK-NEXT: scf.while : () -> () {
// CHECK-NOT: gnn_kernel.store %{{.*}}, %carried
// CHECK: gnn_kernel.store %{{.*}}, %passed
// CHECK-NEXT: scf.condition(%{{.*}}){{$}}
// CHECK: gnn_kernel.store %{{.*}}, %carried
// CHECK-NEXT: scf.yield{{$}}
gnn_kernel.func @while(%next: !ints "next", %first: i32 "first") threads 32 {
  %0:2 = scf.while (%node = %first) : (i32) -> (i32, i32) {
    %following = gnn_kernel.load %next[%node : i32] : !ints
    %more = arith.cmpi ne, %following, %first : i32
    scf.condition(%more) %node, %following : i32, i32
  } do {
  ^body(%node: i32, %following: i32):
    scf.yield %following : i32
  }
  gnn_kernel.store %0#0, %next[%first : i32] : !ints
}
