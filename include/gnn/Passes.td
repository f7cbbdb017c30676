#ifndef GNN_PASSES_TD
#define GNN_PASSES_TD

include "mlir/Pass/PassBase.td"

def UpgradePass : Pass<"gnn-upgrade", "mlir::ModuleOp"> {
  let summary = "Replaces the syntax of gnnc 0.1 in a stored model";
  let description = [{
    Ops marked `fused` move into a `gnn.fusion`, with the op before them. A `gnn.pipeline` becomes a
    `gnn.aggregate` with a `#gnn.roles` schedule. Kernels that the module already has are kept.

    Every tool and pass that needs it does this by itself. Run it to bring a file up to date.
  }];
}

def AttachProfilePass : Pass<"gnn-attach-profile", "mlir::ModuleOp"> {
  let summary = "Reads a graph file and puts its profile on the model's graph argument";
  let description = [{
    Replaces any earlier profile. Later passes see the profile alone, never the graph.
  }];
  let options = [
    Option<"argument", "argument", "unsigned", "0", "Which of the model's graphs it is, from 0">,
    Option<"graph", "graph", "std::string", "", "A graph file">];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def SetTargetPass : Pass<"gnn-set-target", "mlir::ModuleOp"> {
  let summary = "Records the GPU architecture on the module, as `gnn.arch`";
  let description = [{
    `sm_90a` may use `wgmma` and runs on compute capability 9.0 alone. Any other architecture,
    from `sm_80` on, uses `mma.sync`. `sm_75` has only the kernels that run on CUDA cores. A module
    with no target is compiled for `sm_80`.

    Schedules are sized for an H100 SXM, unless the module describes another GPU:
    `gnn.gpu = {sms = 108, l2_bytes = 41943040, shared_bytes_per_sm = 167936}`. `gnn-run` and the C
    API read that from the device, when they compile for its own architecture.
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
    Attention becomes one `gnn.aggregate softmax`, and a `var` or `std` two means. Each intermediate
    feature tensor is rounded to the layer's element type; degrees, scores and lengths stay in `f32`.
  }];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def FusePass : Pass<"gnn-fuse", "mlir::ModuleOp"> {
  let summary = "Joins primitives, so that fewer kernels run and less is stored";
  let description = [{
    Needs primitives. Moves maps into maps, edge maps into the ops that read them, and each
    `gnn.edge_softmax` into the sums that it weights; any other is expanded. Merges aggregations
    that read the same wide rows, and makes one sum of two that are only added to each other. Writes
    a message that is linear in the source as a sparse product, which may use tiles. Drops repeated
    and unused ops. An op that has a schedule, or is in a `gnn.fusion`, is kept.

    Work on one end of an edge moves to the nodes. So a product of `[e, x_j, x_i]` becomes three, of
    which only the first has a row for each edge, and a `gnn.head_sum` of one end's row is stored
    for each node. A product that is only summed moves after the sum.

    A value that is no longer stored stays in `f32`, where it was rounded to its type. A map that
    casts to a 16-bit type is left alone.
  }];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def OrderProductsPass : Pass<"gnn-order-products", "mlir::ModuleOp"> {
  let summary = "Multiplies by each weight on the side of an aggregation that makes it narrower";
  let description = [{
    Runs after `--gnn-fuse`. Moves a `gnn.combine` across a sum or mean of source features, with or
    without a multiple of the node's own. Equal widths keep their order. It changes which
    intermediate is rounded.

    It also decides where each `gnn.typed_combine` multiplies, from its graph's profile: on each
    edge, once for each pair of a source and a type, or once for each pair of a destination and a
    type. The last needs a product that is only summed, and isn't `f16`. With no profile, it
    takes the last of these that is possible. The techniques
    `source_pairs` and `destination_pairs` overrule it.
  }];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def DifferentiatePass : Pass<"gnn-differentiate", "mlir::ModuleOp"> {
  let summary = "Makes a model compute its gradients, in reverse mode";
  let description = [{
    Takes layers or primitives, drops their schedules, and leaves primitives. The gradient of `NAME`
    is named `NAME.grad`. `wrt` defaults to every tensor argument but dropout seeds and the
    layers' `dropout` and `negative_slope` operands.

    | `stage` | Arguments after the model's | Results |
    |---|---|---|
    | `both` | A gradient for each result | The model's, then a gradient for each of `wrt` |
    | `forward` | None | The model's, then what `backward` needs |
    | `backward` | The results of `forward`, then a gradient for each of the model's | A gradient for each of `wrt` |
    | `gradients` | A gradient for each result | A gradient for each of `wrt` |

    Gradients of `wrt` are in the order of the arguments. For second derivatives, run the pass again
    on the result of `gradients` or `both`.
  }];
  let options = [
    ListOption<"wrt", "wrt", "std::string", "The `gnn.name`s of the arguments to differentiate by">,
    Option<"stage", "stage", "std::string", "\"both\"", "both, forward, backward or gradients">];
  let dependentDialects = ["::gnn::GNNDialect"];
}

def FoldEpiloguesPass : Pass<"gnn-fold-epilogues", "mlir::ModuleOp"> {
  let summary = "Puts ops that can share a kernel in a `gnn.fusion`";
  let description = [{
    Needs primitives. First finds the chains of products and maps on edges, with the aggregations
    that end them, and schedules the parts that the cost model or the `chains` technique accepts.
    A chain then takes in the weights' gradients and other maps of its rows, if that saves time.
    A typed product takes in the gather before it. If it pays, or `destination_pairs` is forced, its
    chain also reduces each pair of a destination and a type, and a second aggregation finishes.

    Then it joins every other aggregation with the `gnn.map`s that follow it. If the
    aggregation has no schedule yet, and the cost model or the `fuse_combine` technique says so, it
    adds a `gnn.combine` too, after moving one with a square weight past the aggregation. Values
    inside a kernel stay in `f32`, except as a product's operand.

    A sum's `column_scale` moves into the product that makes its features, where it costs nothing.

    Chains on nodes come next. Of what is left, an edge map takes in the maps of its rows, maps that
    sum the heads of one tensor share a kernel, a map joins an `f32` product that has a kernel of
    its own, such products join each other if they are only added up, and a sum of rows joins a
    kernel that has those rows. `gnn.fusion` lists what may follow what.

    To save memory, a cheap product on edges is computed again for a reader that comes much later,
    and each `gnn.outer` moves up to follow its factors.
  }];
}

def TilePass : Pass<"gnn-tile", "mlir::ModuleOp"> {
  let summary = "Chooses each aggregation's schedule from the graph's profile";
  let description = [{
    Needs primitives. Gives each `gnn.aggregate` that has no `schedule` the `#gnn.tiling`,
    `#gnn.gather` or `#gnn.lockstep` that the cost model expects to be fastest, among those that
    `gnn.techniques` allows. With no profile, it assumes a large graph with no locality. The
    schedule decides the order of the additions, and so the last bits of the result.
  }];
  let options = [Option<"explain", "explain", "bool", "false", "Give each reason as a remark">];
}

def CondensePass : Pass<"gnn-condense", "mlir::ModuleOp"> {
  let summary = "Moves each aggregation or edge map that has a tiling onto a condensed graph";
  let description = [{
    The tiling moves to a `gnn.condense`, which ops with the same graph and tiling share.
    Rounding doesn't change.
  }];
}

def AssignWarpRolesPass : Pass<"gnn-assign-warp-roles", "mlir::ModuleOp"> {
  let summary = "Divides each op on tiles between producer and consumer warps";
  let description = [{
    Gives each op on a condensed graph that has no schedule a `#gnn.roles`: the instruction, warp
    counts and stages that suit its tiling, the target and `gnn.techniques`. From then on, features
    with a column scale are rounded to their element type once they are scaled.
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
