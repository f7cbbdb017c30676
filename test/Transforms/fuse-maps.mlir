// RUN: gnn-opt %s --gnn-fuse-maps -o %t
// RUN: FileCheck %s --implicit-check-not gnn.map < %t
// RUN: gnn-opt %t --gnn-fuse-maps | diff - %t

!x = tensor<?x8xf16>
!b = tensor<8xf16>
!s = tensor<?xf32>

// CHECK-LABEL: @chain
// CHECK-SAME: (%[[X:[^:]+]]: tensor<?x8xf16>, %[[B:[^:]+]]: tensor<8xf16>)
// CHECK: %[[Y:.+]] = gnn.map (%[[XI:[^ ]+]] = %[[X]] : tensor<?x8xf16>, %[[BI:[^ ]+]] = %[[B]] : tensor<8xf16>)
// CHECK-NEXT: %[[SUM:.+]] = arith.addf %[[XI]], %[[BI]]
// CHECK-NEXT: %[[TANH:.+]] = math.tanh %[[SUM]]
// CHECK-NEXT: %[[SQUARE:.+]] = arith.mulf %[[TANH]], %[[TANH]]
// CHECK-NEXT: %[[OUT:.+]] = arith.subf %[[SQUARE]], %[[XI]]
// CHECK-NEXT: gnn.yield %[[OUT]]
// CHECK: return %[[Y]]
func.func @chain(%x: !x, %b: !b) -> !x {
  %biased = gnn.map (%v = %x : !x, %c = %b : !b) -> !x {
    %sum = arith.addf %v, %c : f32
    gnn.yield %sum
  }
  %active = gnn.map (%v = %biased : !x) -> !x {
    %tanh = math.tanh %v : f32
    gnn.yield %tanh
  }
  %y = gnn.map (%u = %active : !x, %v = %active : !x, %skip = %x : !x) -> !x {
    %square = arith.mulf %u, %v : f32
    %out = arith.subf %square, %skip : f32
    gnn.yield %out
  }
  return %y : !x
}

// CHECK-LABEL: @used_elsewhere
// CHECK-COUNT-2: gnn.map
func.func @used_elsewhere(%x: !x) -> (!x, !x) {
  %a = gnn.map (%v = %x : !x) -> !x { gnn.yield %v }
  %y = gnn.map (%v = %a : !x) -> !x { gnn.yield %v }
  return %a, %y : !x, !x
}

// CHECK-LABEL: @broadcast
// CHECK-COUNT-2: gnn.map
func.func @broadcast(%s: !s) -> !x {
  %a = gnn.map (%v = %s : !s) -> !s { gnn.yield %v }
  %y = gnn.map (%v = %a : !s) -> !x { gnn.yield %v }
  return %y : !x
}

// CHECK-LABEL: @cast
// CHECK-COUNT-2: gnn.map
func.func @cast(%s: !s) -> !s {
  %a = gnn.map (%v = %s : !s) -> tensor<?xf16> { gnn.yield %v }
  %y = gnn.map (%v = %a : tensor<?xf16>) -> !s { gnn.yield %v }
  return %y : !s
}
