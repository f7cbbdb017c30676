#ifndef GNN_PASSES_TD
#define GNN_PASSES_TD

include "mlir/Pass/PassBase.td"

def AttachProfilePass : Pass<"gnn-attach-profile", "mlir::ModuleOp"> {
  let summary = "Reads a graph file and puts its profile on the model's graph argument";
  let description = [{
    Replaces any earlier profile. Later passes see the profile alone, never the graph.
  }];
  let options = [Option<"graph", "graph", "std::string", "", "A SciPy .npz or Matrix Market file">];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def SetTargetPass : Pass<"gnn-set-target", "mlir::ModuleOp"> {
  let summary = "Records the GPU architecture on the module, as `gnn.arch`";
  let description = [{
    `sm_90a` may use `wgmma` and runs on compute capability 9.0 alone. Any other architecture,
    from `sm_80` on, uses `mma.sync`. A module with no target is compiled for `sm_80`.
  }];
  let options = [Option<"arch", "arch", "std::string", "\"sm_80\"", "Such as sm_80 or sm_90a">];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def SetTechniquesPass : Pass<"gnn-set-techniques", "mlir::ModuleOp"> {
  let summary = "Forces techniques on or off, in the module's `gnn.techniques`";
  let description = [{
    `techniques=tiles,no-reorder` forces `tiles` on and `reorder` off. The module's entries for other
    techniques are kept. Only schedules and warp roles that are chosen later are affected.
  }];
  let options = [ListOption<"techniques", "techniques", "std::string", "Such as tiles,no-reorder">];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def DecomposePass : Pass<"gnn-decompose", "mlir::ModuleOp"> {
  let summary = "Rewrites layers, biases and activations into primitives";
  let description = [{
    Leaves `gnn.aggregate`, `gnn.combine`, `gnn.map`, `gnn.degree` and `gnn.self_loops`. Each
    intermediate feature tensor is rounded to the layer's element type; degrees stay in `f32`.
  }];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def FuseMapsPass : Pass<"gnn-fuse-maps", "mlir::ModuleOp"> {
  let summary = "Joins chains of elementwise maps, so that each is one kernel";
  let description = [{
    Needs primitives. A `gnn.map` moves into the one map that uses it, if both have the same shape.
    The value between them then stays in `f32`, where it was rounded to its type. A map that casts
    to a 16-bit type is left alone.
  }];
}

def TilePass : Pass<"gnn-tile", "mlir::ModuleOp"> {
  let summary = "Chooses each aggregation's schedule from the graph's profile";
  let description = [{
    Needs primitives. Gives each `gnn.aggregate` that has no `schedule` the `#gnn.tiling` or
    `#gnn.gather` that the cost model expects to be fastest, among those that `gnn.techniques`
    allows. With no profile, it assumes a large graph with no locality. The schedule decides the
    order of the additions, and so the last bits of the result.
  }];
  let options = [Option<"explain", "explain", "bool", "false", "Give each reason as a remark">];
}

def CondensePass : Pass<"gnn-condense", "mlir::ModuleOp"> {
  let summary = "Moves each aggregation that has a tiling onto a condensed graph";
  let description = [{
    The tiling moves to a `gnn.condense`, which aggregations with the same graph and tiling share.
    Rounding doesn't change.
  }];
}

def AssignWarpRolesPass : Pass<"gnn-assign-warp-roles", "mlir::ModuleOp"> {
  let summary = "Divides each aggregation on tiles between producer and consumer warps";
  let description = [{
    Replaces each `gnn.aggregate` of a condensed graph by a `gnn.pipeline`, with the instruction,
    warp counts and stages that suit its tiling, the target and `gnn.techniques`. A column scale
    moves to `gnn.load_rows`, where the scaled features are rounded to their element type.
  }];
}

def LowerPass : Pass<"gnn-lower", "mlir::ModuleOp"> {
  let summary = "Builds the kernels and the host program of a scheduled model";
  let description = [{
    Needs a schedule on every aggregation, and obeys it. Adds `gnn_kernel.func`s and a
    `gnn_host.program`. The model stays in the module, as the reference that results are checked
    against. If it is edited later, this pass builds the kernels again; otherwise it does nothing.
  }];
  let dependentDialects = ["::gnn::kernel::KernelDialect", "::gnn::host::HostDialect",
                           "mlir::arith::ArithDialect", "mlir::math::MathDialect",
                           "mlir::scf::SCFDialect"];
}

def PrepareForEmissionPass : Pass<"gnn-prepare-for-emission", "mlir::ModuleOp"> {
  let summary = "Makes every decision that printing the kernels as CUDA needs";
  let description = [{
    Turns values carried by `scf` ops into variables, names each value that can't be printed inside
    its user, makes names unique and legal, and lays out shared memory. Running it again changes
    nothing, and it never changes a result.
  }];
  let dependentDialects = ["::gnn::kernel::KernelDialect", "mlir::arith::ArithDialect"];
}

#endif
