// RUN: gnn-opt %s --split-input-file --gnn-lower --verify-diagnostics

!x = tensor<?x16xf16>
func.func @heads(%g: !gnn.graph, %x: !x, %w: tensor<16x16xf16>) -> tensor<?x2xf16> {
  %y = gnn.fusion schedule #gnn.chain<warps = 4, columns = 64, depth = 64> -> tensor<?x2xf16> {
    %product = gnn.combine %x, %w : !x, tensor<16x16xf16> -> !x
    // expected-error @below {{can't be in a chain: it has several heads}}
    %sums = gnn.map (%v = %product : !x) -> tensor<?x2xf16> {
      %sum = gnn.head_sum %v heads 2 x 8
      gnn.yield %sum
    }
    gnn.output %sums : tensor<?x2xf16>
  }
  return %y : tensor<?x2xf16>
}

// -----

!x = tensor<?x16xf16>
func.func @other_rows(%g: !gnn.graph, %x: !x, %w: tensor<16x16xf16>) -> !x {
  %y = gnn.fusion schedule #gnn.chain<warps = 4, columns = 64, depth = 64> -> !x {
    %product = gnn.combine %x, %w : !x, tensor<16x16xf16> -> !x
    // expected-error @below {{can't be in a chain: it has other rows than the chain's first op}}
    %sent = gnn.edge_map %g (%v = source %product : !x) -> !x { gnn.yield %v }
    gnn.output %sent : !x
  }
  return %y : !x
}

// -----

!x = tensor<?x16xf16>
func.func @no_product(%g: !gnn.graph, %x: !x) -> !x {
  // expected-error @below {{is no chain: it has no product}}
  %y = gnn.fusion schedule #gnn.chain<warps = 4, columns = 64, depth = 64> -> !x {
    %copy = gnn.map (%v = %x : !x) -> !x { gnn.yield %v }
    gnn.output %copy : !x
  }
  return %y : !x
}

// -----

!x = tensor<?x512xf16>
func.func @too_large(%g: !gnn.graph, %x: !x, %w: tensor<512x512xf16>) -> !x {
  // expected-error @below {{needs 524304 bytes of shared memory, but sm_80 gives a block 166912}}
  %y = gnn.fusion schedule #gnn.chain<warps = 4, columns = 64, depth = 64> -> !x {
    %product = gnn.combine %x, %w : !x, tensor<512x512xf16> -> !x
    gnn.output %product : !x
  }
  return %y : !x
}

// -----

// expected-error @below {{warps must be 4, 8, 12 or 16, but is 6}}
#schedule = #gnn.chain<warps = 6, columns = 64, depth = 64>

// -----

// expected-error @below {{stages must be from 2 to 16, but is 1}}
#schedule = #gnn.chain<warps = 4, columns = 64, depth = 64, stages = 1>

// -----

// expected-error @below {{producer_warps must be 0 or 4, but is 2}}
#schedule = #gnn.chain<warps = 4, columns = 64, depth = 64, producer_warps = 2>

// -----

!x = tensor<?x16xf16>
#schedule = #gnn.chain<warps = 4, columns = 64, depth = 64, producer_warps = 4>
func.func @producers_on_sm_80(%g: !gnn.graph, %x: !x, %w: tensor<16x16xf16>) -> !x {
  // expected-error @below {{it has producer warps, which need sm_90a}}
  %y = gnn.fusion schedule #schedule -> !x {
    %product = gnn.combine %x, %w : !x, tensor<16x16xf16> -> !x
    gnn.output %product : !x
  }
  return %y : !x
}
