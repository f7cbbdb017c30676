// A kernel may start before the one ahead of it has finished only if its first op waits for that.

// DEFINE: %{lower} = gnn-opt %s --gnn-pipeline="graph=%examples/communities.mtx arch=sm_90a"
// RUN: %{lower} | gnn-translate --gnn-to-cuda -o %t.cu && FileCheck %s --check-prefix=CUDA < %t.cu
// CUDA:      __global__ {{.*}} gather(
// CUDA:      ) {
// CUDA-NEXT:   gnn::await_predecessor();

// RUN: %{lower} | gnn-translate --gnn-to-executable | FileCheck %s --check-prefix=EARLY
// EARLY-COUNT-2: "starts_early": true
// EARLY-NOT: "starts_early"

// RUN: %{lower} | sed /await_predecessor/d | gnn-translate --gnn-to-executable \
// RUN:   | FileCheck %s --check-prefix=LATE
// RUN: %{lower} | sed -e /await_predecessor/d -e '/thread_index/a gnn_kernel.await_predecessor' \
// RUN:   | gnn-translate --gnn-to-executable | FileCheck %s --check-prefix=LATE
// LATE-COUNT-2: "starts_early": false

// The wait ends a basic block, so no load of the earlier kernel's results is scheduled above it.
// RUN: %if nvcc %{ %nvcc -ptx -arch=compute_90a %t.cu -o - | FileCheck %s --check-prefix=PTX %}
// PTX:     .entry gather
// PTX-NOT: ld.global
// PTX:     griddepcontrol.wait
// PTX-NOT: ld.global
// PTX:     bra
// PTX:     ld.global.nc

!x = tensor<?x8xf32>
func.func @model(%graph: !gnn.graph, %x: !x) -> !x {
  %sum = gnn.aggregate sum %graph (%row = source %x : !x) -> !x {
    gnn.yield %row
  }
  return %sum : !x
}
