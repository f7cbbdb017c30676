// RUN: gnn-opt %s --gnn-prepare-for-emission | FileCheck %s

// CHECK-LABEL: @none() threads 32 shared_bytes 0
gnn_kernel.func @none() threads 32 {}

// CHECK-LABEL: @strictest_first() threads 32 shared_bytes 1064
// CHECK-NEXT: "full" size 4 alignment 8 offset 1032
// CHECK-NEXT: "ring" size 513 alignment 1024 offset 0
// CHECK-NOT: gnn_kernel.shared "unused"
gnn_kernel.func @strictest_first() threads 32 shared_bytes 8 {
  %full = gnn_kernel.shared "full" size 4 alignment 8 offset 0 : !gnn_kernel.ptr<i64, shared>
  %ring = gnn_kernel.shared "ring" size 513 alignment 1024 : !gnn_kernel.ptr<f16, shared>
  %unused = gnn_kernel.shared "unused" size 64 alignment 16 : !gnn_kernel.ptr<f32, shared>
  %address = gnn_kernel.shared_address(%ring) : (!gnn_kernel.ptr<f16, shared>) -> i32
  gnn_kernel.barrier_init(%full, %address) : (!gnn_kernel.ptr<i64, shared>, i32) -> ()
}
