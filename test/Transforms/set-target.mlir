// RUN: gnn-opt %s --gnn-set-target | FileCheck %s -DARCH=sm_80
// RUN: gnn-opt %s --gnn-set-target=arch=sm_90a | FileCheck %s -DARCH=sm_90a
// RUN: gnn-opt %s --gnn-set-target=arch=sm_120 | FileCheck %s -DARCH=sm_120
// CHECK: module attributes {gnn.arch = "[[ARCH]]", other.note} {

// RUN: not gnn-opt %s --gnn-set-target=arch=sm_70 2>&1 | FileCheck %s --check-prefix=BAD -DARCH=sm_70
// RUN: not gnn-opt %s --gnn-set-target=arch=sm_80a 2>&1 | FileCheck %s --check-prefix=BAD -DARCH=sm_80a
// RUN: not gnn-opt %s --gnn-set-target=arch=90 2>&1 | FileCheck %s --check-prefix=BAD -DARCH=90
// RUN: not gnn-opt %s --gnn-set-target=arch=sm_080 2>&1 | FileCheck %s --check-prefix=BAD -DARCH=sm_080
// BAD: error: unknown architecture '[[ARCH]]': use sm_90a, or a plain sm_NN from sm_75 on

module attributes {gnn.arch = "sm_86", other.note} {}
