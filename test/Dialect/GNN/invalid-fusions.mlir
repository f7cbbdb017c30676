// RUN: gnn-opt %s --verify-diagnostics

// Each function is verified on its own, and so each reports its error.

!x = tensor<?x4xf32>

func.func @empty() {
  // expected-error @below {{needs a region with no arguments, of some ops and then gnn.output}}
  gnn.fusion { gnn.output }
  return
}

func.func @layer(%x: !x) {
  %y = gnn.fusion -> !x {
    // expected-error @below {{can't be in a gnn.fusion, which holds primitives on tensors}}
    %bent = gnn.activate relu %x : !x
    gnn.output %bent : !x
  }
  return
}

func.func @other_results(%x: !x) {
  %y = gnn.fusion -> tensor<?x4xf16> {
    %copy = gnn.map (%v = %x : !x) -> !x { gnn.yield %v }
    // expected-error @below {{gives ('tensor<?x4xf32>'), but its fusion's results are ('tensor<?x4xf16>')}}
    gnn.output %copy : !x
  }
  return
}

func.func @passes_through(%x: !x) {
  %y = gnn.fusion -> !x {
    %copy = gnn.map (%v = %x : !x) -> !x { gnn.yield %v }
    // expected-error @below {{operand #0 is not computed in its fusion}}
    gnn.output %x : !x
  }
  return
}

func.func @attribute(%x: !x) {
  // expected-error @below {{takes no attribute but a schedule; put them on its ops}}
  %y = gnn.fusion -> !x attributes {gnn.techniques = {tiles = true}} {
    %copy = gnn.map (%v = %x : !x) -> !x { gnn.yield %v }
    gnn.output %copy : !x
  }
  return
}
