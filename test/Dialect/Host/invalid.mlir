// RUN: gnn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expects parent op 'gnn_host.program'}}
%nodes = gnn_host.extent nodes

// -----

gnn_host.program for @model fingerprint "0" {
  // expected-error @below {{parameter "rows" must be an i64}}
  gnn_host.plan "tiles" {rows = 16 : i32}
}

// -----

gnn_host.program for @model fingerprint "0" {
  // expected-error @below {{parameter "rows" must be an i64}}
  gnn_host.plan "tiles" {rows = "16"}
}

// -----

gnn_host.program for @model fingerprint "0" {
  %nodes = gnn_host.extent nodes
  // expected-error @below {{attribute 'width' failed to satisfy constraint}}
  gnn_host.alloc %nodes x 0 : !gnn_kernel.ptr<f16>
}

// -----

gnn_host.program for @model fingerprint "0" {
^bb0(%x: !gnn_kernel.ptr<f16>, %y: !gnn_kernel.ptr<f32>):
  // expected-error @below {{requires all operands to have the same type}}
  "gnn_host.matmul"(%x, %x, %y)
      : (!gnn_kernel.ptr<f16>, !gnn_kernel.ptr<f16>, !gnn_kernel.ptr<f32>) -> ()
}

// -----

gnn_host.program for @model fingerprint "0" {
  %nodes = gnn_host.extent nodes
  // expected-error @below {{@kernel is not a kernel}}
  gnn_host.launch @kernel() over %nodes per_block 1 slabs 1
}

// -----

gnn_kernel.func @kernel() threads 32 {}
gnn_host.program for @model fingerprint "0" {
  %nodes = gnn_host.extent nodes
  // expected-error @below {{attribute 'per_block' failed to satisfy constraint}}
  gnn_host.launch @kernel() over %nodes per_block 0 slabs 1
}

// -----

gnn_kernel.func @kernel() threads 32 {}
gnn_host.program for @model fingerprint "0" {
  %nodes = gnn_host.extent nodes
  // expected-error @below {{attribute 'slabs' failed to satisfy constraint}}
  gnn_host.launch @kernel() over %nodes per_block 1 slabs 65536
}

// -----

gnn_kernel.func @kernel(%x: !gnn_kernel.ptr<f16> "x") threads 32 {}
gnn_host.program for @model fingerprint "0" {
  %nodes = gnn_host.extent nodes
  // expected-error @below {{passes ('i32'), but @kernel takes ('!gnn_kernel.ptr<f16>')}}
  gnn_host.launch @kernel(%nodes) over %nodes per_block 1 slabs 1 : i32
}

// -----

gnn_kernel.func @kernel(%tasks: !gnn_kernel.ptr<i32> "tasks") threads 32
    attributes {gnn_host.plans = {tiles = {rows = 16}}} {}
gnn_host.program for @model fingerprint "0" {
  // expected-error @below {{has parameters {rows = 32 : i64}, but @kernel was built for {rows = 16}}
  %plan = gnn_host.plan "tiles" {rows = 32}
  %tasks = gnn_host.array %plan["tasks"] : !gnn_kernel.ptr<i32>
  %count = gnn_host.count %plan["tasks"]
  // expected-note @below {{to change a schedule, edit it in the model}}
  gnn_host.launch @kernel(%tasks) over %count per_block 1 slabs 1 : !gnn_kernel.ptr<i32>
}
