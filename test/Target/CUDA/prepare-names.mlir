// RUN: gnn-opt %s --gnn-prepare-for-emission --allow-unregistered-dialect | FileCheck %s

!ints = !gnn_kernel.ptr<i32>

// CHECK-LABEL: @scopes(%x: !gnn_kernel.ptr<i32> "x", %x_2: i32 "x_2")
gnn_kernel.func @scopes(%x: !ints "x", %n: i32 "x") threads 32 {
  scf.for %i = %n to %n step %n : i32 {
    // CHECK: gnn_kernel.let "row" =
    %outer = gnn_kernel.let "row" = %i : i32
    scf.for %j = %n to %n step %n : i32 {
      // CHECK: gnn_kernel.let "row_2" =
      %inner = gnn_kernel.let "row" = %j : i32
      gnn_kernel.store %outer, %x[%inner : i32] : !ints
    // CHECK: } {gnn_kernel.name = "j"}
    }
  // CHECK-NEXT: } {gnn_kernel.name = "i"}
  }
  scf.for %i = %n to %n step %n : i32 {
    // CHECK: gnn_kernel.let "row" =
    %sibling = gnn_kernel.let "row" = %i : i32
    gnn_kernel.store %sibling, %x[%n : i32] : !ints
  // CHECK: } {gnn_kernel.name = "i"}
  }
}

// Both regions of a `while` print as one block.
// CHECK-LABEL: @loop_regions
gnn_kernel.func @loop_regions(%x: !ints "x", %n: i32 "n") threads 32 {
  scf.while : () -> () {
    %0 = gnn_kernel.load %x[%n : i32] : !ints
    // CHECK: gnn_kernel.let "row" =
    %row = gnn_kernel.let "row" = %0 : i32
    %more = arith.cmpi slt, %row, %n : i32
    scf.condition(%more)
  } do {
    // CHECK: gnn_kernel.let "row_2" =
    %row = gnn_kernel.let "row" = %n : i32
    gnn_kernel.store %row, %x[%n : i32] : !ints
    scf.yield
  }
}

// CHECK: gnn_kernel.func @layer_1_2()
gnn_kernel.func @"layer.1"() threads 32 {}
// CHECK: gnn_kernel.func @layer_1()
gnn_kernel.func @layer_1() threads 32 {}
// CHECK: gnn_kernel.func @tanh_2()
gnn_kernel.func @tanh() threads 32 {}
// CHECK: "other.launch"() {kernels = [@layer_1_2, @layer_1, @tanh_2]}
"other.launch"() {kernels = [@"layer.1", @layer_1, @tanh]} : () -> ()
