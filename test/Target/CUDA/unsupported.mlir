// RUN: gnn-opt %s --gnn-prepare-for-emission --split-input-file --verify-diagnostics

gnn_kernel.func @kernel(%out: !gnn_kernel.ptr<f32> "out", %n: i32 "n") threads 32 {
  %one = arith.constant 1.0 : f32
  // expected-error @below {{'math.cbrt' op is not supported in a kernel}}
  %0 = math.cbrt %one : f32
  gnn_kernel.store %0, %out[%n : i32] : !gnn_kernel.ptr<f32>
}

// -----

gnn_kernel.func @kernel(%out: !gnn_kernel.ptr<i32> "out", %n: i32 "n") threads 32 {
  // expected-error @below {{uses 'i8', but a kernel has only i1, i32, i64, f16, bf16, f32 and pointers}}
  %byte = arith.trunci %n : i32 to i8
  %0 = arith.extui %byte : i8 to i32
  gnn_kernel.store %0, %out[%n : i32] : !gnn_kernel.ptr<i32>
}

// -----

gnn_kernel.func @kernel(%out: !gnn_kernel.ptr<f16> "out", %n: i32 "n") threads 32 {
  %one = arith.constant 1.0 : f16
  // expected-error @below {{computes in 'f16', but a kernel computes only in f32}}
  %0 = arith.addf %one, %one : f16
  gnn_kernel.store %0, %out[%n : i32] : !gnn_kernel.ptr<f16>
}

// -----

gnn_kernel.func @kernel(%out: !gnn_kernel.ptr<bf16> "out", %n: i32 "n") threads 32 {
  // expected-error @below {{computes in 'bf16', but a kernel computes only in f32}}
  %0 = arith.sitofp %n : i32 to bf16
  gnn_kernel.store %0, %out[%n : i32] : !gnn_kernel.ptr<bf16>
}

// -----

gnn_kernel.func @kernel(%out: !gnn_kernel.ptr<f16> "out", %n: i32 "n") threads 32 {
  %one = arith.constant 1.0 : f32
  // expected-error @below {{rounds downward, but a kernel rounds only to_nearest_even}}
  %0 = arith.truncf %one downward : f32 to f16
  gnn_kernel.store %0, %out[%n : i32] : !gnn_kernel.ptr<f16>
}

// -----

gnn_kernel.func @kernel(%out: !gnn_kernel.ptr<i32> "out", %n: i32 "n") threads 32 {
  // expected-error @below {{must count with a signed i32 or i64 in a kernel}}
  scf.for %i = %n to %n step %n : i32 {
    gnn_kernel.sync_block
  } {unsignedCmp}
  gnn_kernel.store %n, %out[%n : i32] : !gnn_kernel.ptr<i32>
}

// -----

gnn_kernel.func @kernel(%out: !gnn_kernel.ptr<i32> "out", %n: i32 "n") threads 32 {
  // expected-error @below {{carries '!gnn_kernel.ptr<i32>', but a variable holds only a number}}
  %end = scf.for %i = %n to %n step %n iter_args(%row = %out) -> !gnn_kernel.ptr<i32> : i32 {
    scf.yield %row : !gnn_kernel.ptr<i32>
  }
  gnn_kernel.store %n, %end[%n : i32] : !gnn_kernel.ptr<i32>
}

// -----

gnn_kernel.func @kernel(%n: i32 "n") threads 32 {
  // expected-error @below {{ends at byte 4294967296 of shared memory, but offsets stop at 2^31 - 1}}
  %ring = gnn_kernel.shared "ring" size 1073741824 alignment 4 : !gnn_kernel.ptr<i32, shared>
  gnn_kernel.store %n, %ring[%n : i32] : !gnn_kernel.ptr<i32, shared>
}
