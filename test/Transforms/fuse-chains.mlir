// RUN: gnn-opt %s --split-input-file --gnn-set-target=arch=sm_90a --gnn-fold-epilogues | FileCheck %s

// The network and the sum are one kernel, which reads its weight through the slice.
// CHECK-LABEL: @edge_network
// CHECK-NEXT: gnn.fusion schedule #gnn.chain<warps = {{[0-9]+}}, columns = 64, depth = 128>
// CHECK-NEXT:   gnn.concat %arg3[0:64]
// CHECK-NEXT:   gnn.combine
// CHECK-NEXT:   gnn.edge_map
// CHECK:        gnn.combine
// CHECK-NEXT:   %[[SUM:.+]] = gnn.aggregate max
// CHECK:        gnn.output %[[SUM]] :
!x = tensor<?x64xbf16>
!w = tensor<64x64xbf16>
func.func @edge_network(%g: !gnn.graph, %x: !x, %e: !x, %both: tensor<64x128xbf16>, %w: !w) -> !x {
  %half = gnn.concat %both[0:64] : tensor<64x128xbf16> -> !w
  %first = gnn.combine %e, %half : !x, !w -> !x
  %hidden = gnn.edge_map %g (%p = edge %first : !x, %xj = source %x : !x) -> !x {
    %sum = arith.addf %p, %xj : f32
    gnn.yield %sum
  }
  %second = gnn.combine %hidden, %w : !x, !w -> !x
  %y = gnn.aggregate max %g (%m = edge %second : !x) -> !x { gnn.yield %m }
  return %y : !x
}

// -----

// The second product could join either chain. With its reader, its result is never stored.
// CHECK-LABEL: @two_layers
// CHECK-NEXT: %[[FIRST:.+]]:2 = gnn.fusion schedule
// CHECK-NEXT:   gnn.combine %arg1
// CHECK-NEXT:   gnn.aggregate
// CHECK:      gnn.fusion schedule
// CHECK-NEXT:   gnn.combine %[[FIRST]]#0
// CHECK-NEXT:   gnn.aggregate
!x = tensor<?x64xf16>
!w = tensor<64x64xf16>
module attributes {gnn.techniques = {chains = true}} {
  func.func @two_layers(%g: !gnn.graph, %e: !x, %w: !w) -> !x {
    %first = gnn.combine %e, %w : !x, !w -> !x
    %second = gnn.combine %first, %w : !x, !w -> !x
    %nodes = gnn.aggregate sum %g (%m = edge %first : !x) -> !x { gnn.yield %m }
    %y = gnn.aggregate sum %g (%m = edge %second : !x, %n = source %nodes : !x) -> !x {
      %message = arith.mulf %m, %n : f32
      gnn.yield %message
    }
    return %y : !x
  }
}

// -----

// A chain has its edges in one order, so the sum towards the other end reads what it stores.
// CHECK-LABEL: @both_ends
// CHECK:      %[[CHAIN:.+]]:2 = gnn.fusion schedule
// CHECK-NEXT:   gnn.combine
// CHECK-NEXT:   gnn.aggregate sum %arg0
// CHECK:      gnn.aggregate sum %0 (%edge = edge %[[CHAIN]]#0
!x = tensor<?x64xf16>
module attributes {gnn.techniques = {chains = true}} {
  func.func @both_ends(%g: !gnn.graph, %e: !x, %w: tensor<64x64xf16>) -> (!x, !x) {
    %reversed = gnn.reverse %g
    %product = gnn.combine %e, %w : !x, tensor<64x64xf16> -> !x
    %in = gnn.aggregate sum %g (%m = edge %product : !x) -> !x { gnn.yield %m }
    %out = gnn.aggregate sum %reversed (%m = edge %product : !x) -> !x { gnn.yield %m }
    return %in, %out : !x, !x
  }
}

// -----

// Products of the same nodes read them once. These weights don't fit in shared memory.
// CHECK-LABEL: @siblings
// CHECK-NEXT: gnn.fusion schedule #gnn.chain<{{.*}}stages
// CHECK-NEXT:   gnn.combine %arg1, %arg2
// CHECK-NEXT:   gnn.combine %arg1, %arg3
!x = tensor<?x1024xbf16>
!y = tensor<?x64xbf16>
!w = tensor<64x1024xbf16>
module attributes {gnn.techniques = {chains = true}} {
  func.func @siblings(%g: !gnn.graph, %x: !x, %a: !w, %b: !w) -> (!y, !y) {
    %first = gnn.combine %x, %a : !x, !w -> !y
    %second = gnn.combine %x, %b : !x, !w -> !y
    return %first, %second : !y, !y
  }
}

// -----

// One 16-bit product gains nothing.
// CHECK-LABEL: @stays
// CHECK-NOT: gnn.fusion
!x = tensor<?x64xf16>
func.func @stays(%g: !gnn.graph, %x: !x, %w: tensor<64x64xf16>) -> !x {
  %product = gnn.combine %x, %w : !x, tensor<64x64xf16> -> !x
  return %product : !x
}

// -----

// CHECK-LABEL: @forced_off
// CHECK-NOT: gnn.fusion
!x = tensor<?x64xf16>
module attributes {gnn.techniques = {chains = false}} {
func.func @forced_off(%g: !gnn.graph, %e: !x, %w: tensor<64x64xf16>) -> !x {
  %product = gnn.combine %e, %w : !x, tensor<64x64xf16> -> !x
  %y = gnn.aggregate sum %g (%m = edge %product : !x) -> !x { gnn.yield %m }
  return %y : !x
}
}

// -----

// cuBLASLt is quicker at the large second product, so the chain ends before it.
// CHECK-LABEL: @cut
// CHECK-NEXT: gnn.fusion schedule #gnn.chain
// CHECK:        gnn.combine
// CHECK:        gnn.output
// CHECK-NEXT: }
// CHECK:      gnn.combine %{{.+}}, %arg3
!x = tensor<?x64xf16>
!y = tensor<?x1024xf16>
func.func @cut(%g: !gnn.graph, %x: !x, %v: tensor<1024x64xf16>, %w: tensor<1024x1024xf16>) -> !y {
  %steps = gnn.edge_map %g (%xj = source %x : !x, %xi = destination %x : !x) -> !x {
    %step = arith.subf %xj, %xi : f32
    gnn.yield %step
  }
  %wide = gnn.combine %steps, %v : !x, tensor<1024x64xf16> -> !y
  %active = gnn.activate relu %wide : !y
  %y = gnn.combine %active, %w : !y, tensor<1024x1024xf16> -> !y
  return %y : !y
}

// -----

// Apart, these would take about as long, but would store the wide rows.
// CHECK-LABEL: @widens
// CHECK-NEXT: gnn.fusion schedule #gnn.chain
// CHECK:        gnn.output
// CHECK-NEXT: }
// CHECK-NEXT: return
!x = tensor<?x128xf32>
!wide = tensor<?x256xf32>
!w = tensor<256x128xf32>
func.func @widens(%g: !gnn.graph, %x: !x, %w: !w) -> !x {
  %wide = gnn.combine %x, %w : !x, !w -> !wide
  %centred = gnn.map (%v = %wide : !wide) -> !wide {
    %sum = gnn.head_sum %v heads 1 x 256
    %less = arith.subf %v, %sum : f32
    gnn.yield %less
  }
  %y = gnn.combine %centred, %w transposed : !wide, !w -> !x
  return %y : !x
}

// -----

// CHECK-LABEL: @producers
// CHECK-NEXT: gnn.fusion schedule #gnn.chain<{{.*}}producer_warps = 4>
!x = tensor<?x64xf16>
module attributes {gnn.techniques = {chains = true, producers = true}} {
  func.func @producers(%g: !gnn.graph, %e: !x, %w: tensor<64x64xf16>) -> !x {
    %product = gnn.combine %e, %w : !x, tensor<64x64xf16> -> !x
    %y = gnn.aggregate max %g (%m = edge %product : !x) -> !x { gnn.yield %m }
    return %y : !x
  }
}
