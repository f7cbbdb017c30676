// Names and locations stay text, in the CUDA and in a saved executable.

// RUN: gnn-translate --gnn-to-cuda %s | not grep '^#error'
// RUN: gnn-opt %s --gnn-pipeline --mlir-print-debuginfo | gnn-translate --gnn-to-executable -o %t.gnn
// RUN: %run %t.gnn --graph %examples/communities.mtx --random-inputs --check | FileCheck %s
// CHECK: check passed: '", "type": "\ */'

!x = tensor<?x4xf32>
func.func @"*/\0A#error model\0A\22\\"(%g: !gnn.graph, %x: !x {gnn.name = "x\0A#error input\0A"})
    -> (!x {gnn.name = "\22, \22type\22: \22\\ */"}) {
  %y = gnn.aggregate sum %g (%xj = source %x : !x) -> !x {
    %square = arith.mulf %xj, %xj : f32 loc("\0A#error step\0A")
    gnn.yield %square
  } loc("\0A#error aggregate\0A")
  return %y : !x
}
