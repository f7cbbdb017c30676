// Lowering again does nothing, unless the model or the target has changed.

// RUN: gnn-opt %s --gnn-lower -o %t
// RUN: gnn-opt %t --gnn-lower | diff - %t
// RUN: gnn-opt %s --gnn-lower --mlir-print-debuginfo --mlir-print-op-generic \
// RUN:   | gnn-opt --gnn-lower | diff - %t

// So a kernel that was edited by hand is kept.
// RUN: sed 's/summary "/summary "Edited. /' %t | gnn-opt --gnn-lower | FileCheck %s --check-prefix=KEPT
// KEPT: summary "Edited.

// An edited schedule gives what it would have from the start, with no old kernel left over.
// RUN: sed 's/warps = 2/warps = 4/' %s | gnn-opt --gnn-lower -o %t.fresh
// RUN: sed 's/warps = 2/warps = 4/' %t | gnn-opt --gnn-lower | diff - %t.fresh
// RUN: FileCheck %s --check-prefix=REBUILT < %t.fresh
// REBUILT: gnn_kernel.func @gather({{.*}}) threads 128

// RUN: sed 's/summary "/summary "Edited. /' %t | gnn-opt --gnn-set-target=arch=sm_90a --gnn-lower \
// RUN:   | not grep Edited

// A plan that was edited instead of the schedule is refused.
// RUN: sed '/gnn_host.plan "/s/groups = 32/groups = 16/' %t | not gnn-opt 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PLAN
// PLAN: error: 'gnn_host.plan' op has parameters {groups = 16
// PLAN: note: to change a schedule, edit it in the model

!x = tensor<?x16xf16>
func.func @model(%g: !gnn.graph, %x: !x) -> !x {
  %y = gnn.aggregate sum %g (%xj = source %x : !x)
      schedule #gnn.gather<lanes = 2, features = 16, unroll = 1, warps = 2, piece = 8, split = 64,
                           sort_span = 64> -> !x { gnn.yield %xj }
  return %y : !x
}
