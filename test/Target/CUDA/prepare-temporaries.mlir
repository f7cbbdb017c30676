// RUN: gnn-opt %s --gnn-prepare-for-emission -o %t
// RUN: FileCheck %s --input-file %t --implicit-check-not gnn_kernel.let
// RUN: gnn-opt %t --gnn-prepare-for-emission | diff - %t

!ints = !gnn_kernel.ptr<i32>
!own = !gnn_kernel.ptr<i32, local>

// CHECK-LABEL: @nothing_to_name
gnn_kernel.func @nothing_to_name(%x: !ints "x", %n: i32 "n") threads 32 {
  %two = arith.constant 2 : i32
  %0 = gnn_kernel.load %x[%two : i32] : !ints
  %1 = arith.muli %0, %two : i32
  gnn_kernel.store %1, %x[%n : i32] : !ints
}

// CHECK-LABEL: @used_twice
// CHECK-NEXT: %[[PRODUCT:.*]] = arith.muli
// CHECK-NEXT: %product = gnn_kernel.let "product" = %[[PRODUCT]]
// CHECK-NEXT: arith.addi %product, %product
gnn_kernel.func @used_twice(%x: !ints "x", %n: i32 "n") threads 32 {
  %0 = arith.muli %n, %n : i32
  %1 = arith.addi %0, %0 : i32
  gnn_kernel.store %1, %x[%n : i32] : !ints
}

// CHECK-LABEL: @already_named
// CHECK-NEXT: arith.muli
// CHECK-NEXT: %square = gnn_kernel.let "square"
// CHECK-NEXT: gnn_kernel.store %square, %x[%n : i32]
// CHECK-NEXT: gnn_kernel.store %square, %x[%square : i32]
gnn_kernel.func @already_named(%x: !ints "x", %n: i32 "n") threads 32 {
  %0 = arith.muli %n, %n : i32
  gnn_kernel.store %0, %x[%n : i32] : !ints
  %1 = gnn_kernel.let "square" = %0 : i32
  gnn_kernel.store %0, %x[%1 : i32] : !ints
}

// CHECK-LABEL: @index_of_an_update
gnn_kernel.func @index_of_an_update(%x: !ints "x", %n: i32 "n") threads 32 {
  %index = arith.muli %n, %n : i32
  %0 = gnn_kernel.load %x[%index : i32] : !ints
  %1 = arith.ori %0, %n : i32
  gnn_kernel.store %1, %x[%index : i32] : !ints
}

// CHECK-LABEL: @load_before_a_store
// CHECK-NEXT: gnn_kernel.load
// CHECK-NEXT: gnn_kernel.let "x_value"
// CHECK-NEXT: gnn_kernel.store
gnn_kernel.func @load_before_a_store(%x: !ints "x", %y: !ints "y", %n: i32 "n") threads 32 {
  %0 = gnn_kernel.load %x[%n : i32] : !ints
  gnn_kernel.store %n, %y[%n : i32] : !ints
  gnn_kernel.store %0, %y[%n : i32] : !ints
}

// The load would move with the sum that holds it.
// CHECK-LABEL: @load_before_a_barrier
// CHECK-NEXT: gnn_kernel.load
// CHECK-NEXT: gnn_kernel.let "x_value"
gnn_kernel.func @load_before_a_barrier(%x: !ints "x", %n: i32 "n") threads 32 {
  %0 = gnn_kernel.load %x[%n : i32] : !ints
  %1 = arith.addi %0, %n : i32
  gnn_kernel.sync_block
  gnn_kernel.store %1, %x[%n : i32] : !ints
}

// CHECK-LABEL: @load_before_a_store_to_another_array
gnn_kernel.func @load_before_a_store_to_another_array(%x: !ints "x", %n: i32 "n") threads 32 {
  %own = gnn_kernel.local "own" size 4 : !own
  %0 = gnn_kernel.load %x[%n : i32] : !ints
  gnn_kernel.store %n, %own[%n : i32] : !own
  gnn_kernel.store %0, %x[%n : i32] : !ints
}

// CHECK-LABEL: @loads_before_a_loop
// CHECK: gnn_kernel.let "ends_value"
// CHECK: gnn_kernel.let "x_value"
// CHECK-NEXT: scf.for
gnn_kernel.func @loads_before_a_loop(%starts: !ints "starts", %ends: !ints "ends", %x: !ints "x",
                                     %n: i32 "n") threads 32 {
  %own = gnn_kernel.local "own" size 4 : !own
  %start = gnn_kernel.load %starts[%n : i32] : !ints
  %end = gnn_kernel.load %ends[%n : i32] : !ints
  %value = gnn_kernel.load %x[%n : i32] : !ints
  scf.for %i = %start to %end step %n : i32 {
    gnn_kernel.store %value, %own[%i : i32] : !own
  }
}

// CHECK-LABEL: @variable_changed_by_a_loop
// CHECK: gnn_kernel.let "old_count"
// CHECK-NEXT: scf.for
gnn_kernel.func @variable_changed_by_a_loop(%x: !ints "x", %n: i32 "n") threads 32 {
  %zero = arith.constant 0 : i32
  %count = gnn_kernel.local "count" zeroed : !own
  %before = gnn_kernel.load %count[%zero : i32] : !own
  scf.for %i = %zero to %n step %n : i32 {
    gnn_kernel.store %before, %x[%i : i32] : !ints
    gnn_kernel.store %i, %count[%zero : i32] : !own
  }
}

// Inside `?:`, only some lanes would call it.
// CHECK-LABEL: @warp_primitive
// CHECK-NEXT: gnn_kernel.warp_max
// CHECK-NEXT: gnn_kernel.let "warp_max"
gnn_kernel.func @warp_primitive(%x: !ints "x", %n: i32 "n") threads 32 {
  %0 = gnn_kernel.warp_max(%n) : (i32) -> i32
  %null = gnn_kernel.is_null %x : !ints
  %1 = arith.select %null, %0, %n : i32
  gnn_kernel.store %1, %x[%n : i32] : !ints
}

// CHECK-LABEL: @dead
// CHECK-NEXT: gnn_kernel.warp_max
// CHECK-NEXT: }
gnn_kernel.func @dead(%x: !ints "x", %n: i32 "n") threads 32 {
  %zero = arith.constant 0 : i32
  %0 = gnn_kernel.load %x[%n : i32] : !ints
  %1 = gnn_kernel.let "unused" = %0 : i32
  %never_read = gnn_kernel.local "never_read" : !own
  scf.for %i = %zero to %n step %n : i32 {
    gnn_kernel.store %1, %never_read[%zero : i32] : !own
  }
  %2 = gnn_kernel.warp_max(%n) : (i32) -> i32
}
