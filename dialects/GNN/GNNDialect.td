#ifndef GNN_DIALECTS_GNN_GNNDIALECT_TD
#define GNN_DIALECTS_GNN_GNNDIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def GNN_Dialect : Dialect {
  let name = "gnn";
  let cppNamespace = "::gnn";
  let summary = "Graph neural network layers, as sparse aggregation and dense combination";
  let description = [{
    A model is a `func.func` of one or more `!gnn.graph`s and some tensors. A tensor's first
    dimension is `?` if it counts nodes, edges or types; every other dimension is static, and at
    least 1. `gnn.name` on an argument or a result is its name in tensor files and errors, and
    `gnn.profile` on a graph is its profile.

    What an argument's rows count is inferred from its uses, or given by `gnn.rows`. That is the
    first graph's `"sources"`, `"destinations"`, `"edges"` or `"types"`, or another graph's, as in
    `"1.edges"`. Or it is the name of a *domain*, such as `"users"`, which a graph gives to one of its
    ends with `gnn.sources` or `gnn.destinations`. Rows of two domains can't be mixed.

    `gnn.arch` on the module is the GPU architecture that it is compiled for, and
    `gnn.techniques` forces techniques on or off: `{reorder = false, tiles = true}`.

    A *formula* is a region that computes one element from one element of each input, in `f32`,
    with `arith` and `math` ops. Its *width* is that of its widest tensor or `gnn.head_sum`. Every
    other tensor has one value a row, or one for each *head*: a formula has one number of heads,
    which divides its features into equal runs, as viewing `[rows, H * C]` as `[rows, H, C]` does.
    A value is as wide as its widest operand, and narrower ones are broadcast.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::math::MathDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    static constexpr llvm::StringLiteral kArchAttr = "gnn.arch";
    static constexpr llvm::StringLiteral kTechniquesAttr = "gnn.techniques";
    static constexpr llvm::StringLiteral kNameAttr = "gnn.name";
    static constexpr llvm::StringLiteral kProfileAttr = "gnn.profile";
    static constexpr llvm::StringLiteral kRowsAttr = "gnn.rows";
    static constexpr llvm::StringLiteral kSourcesAttr = "gnn.sources";
    static constexpr llvm::StringLiteral kDestinationsAttr = "gnn.destinations";
  }];
}

// Structural, so that its message comes before that of a type constraint.
def GNN_NoZeroDimensions : NativeOpTrait<"NoZeroDimensions">, StructuralOpTrait {
  let cppNamespace = "::gnn";
}

class GNN_Op<string mnemonic, list<Trait> traits = []>
    : Op<GNN_Dialect, mnemonic, !listconcat(traits, [GNN_NoZeroDimensions])>;

class GNN_Type<string name, string typeMnemonic> : TypeDef<GNN_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def GNN_GraphType : GNN_Type<"Graph", "graph"> {
  let summary = "graph";
  let description = [{
    Directed edges from source nodes to destination nodes. The two counts are known only at run
    time and may differ. An edge may repeat, and each copy counts. A *typed* graph also has a
    number of types, and one of them on each edge.
  }];
}

def GNN_TilesType : GNN_Type<"Tiles", "tiles"> {
  let summary = "condensed graph";
  let description = "A graph's adjacency as bitmap tiles. See `gnn.condense`.";
}

def GNN_Float : AnyTypeOf<[F16, BF16, F32]>;

class GNN_TensorOf<list<int> ranks, code shape, string summary> : ConfinedType<
    RankedTensorOf<[GNN_Float]>,
    [HasAnyRankOfPred<ranks>, CPred<shape # "(llvm::cast<mlir::RankedTensorType>($_self))">],
    summary # " of f16, bf16 or f32", "::mlir::RankedTensorType">;

def GNN_Features : GNN_TensorOf<[2], "::gnn::hasDynamicRows", "tensor<?xWIDTH>">;
def GNN_Scalars : GNN_TensorOf<[1], "::gnn::hasDynamicRows", "tensor<?>">;
def GNN_Rows : GNN_TensorOf<[1, 2], "::gnn::hasDynamicRows", "tensor<?> or tensor<?xWIDTH>">;
def GNN_Weight : GNN_TensorOf<[2], "::gnn::isParameter", "tensor<OUTxIN>">;
def GNN_Bias : GNN_TensorOf<[1], "::gnn::isParameter", "tensor<WIDTH>">;
def GNN_Tensor : AnyTypeOf<[GNN_Rows, GNN_Bias, GNN_Weight], "", "::mlir::RankedTensorType">;

def GNN_Count : ConfinedAttr<I32Attr, [IntPositive]>;

class GNN_Enum<string name, string summary, list<EnumCase> cases> : I32Enum<name, summary, cases> {
  let cppNamespace = "::gnn";
}

class GNN_EnumAttr<EnumInfo info, string mnemonic> : EnumAttr<GNN_Dialect, info, mnemonic>;

def GNN_Reducer : GNN_Enum<"Reducer", "reducer", [
    I32EnumCase<"Sum", 0, "sum">, I32EnumCase<"Mean", 1, "mean">, I32EnumCase<"Max", 2, "max">,
    I32EnumCase<"Min", 3, "min">, I32EnumCase<"Softmax", 4, "softmax">,
    I32EnumCase<"Var", 5, "var">, I32EnumCase<"Std", 6, "std">]>;
def GNN_ReducerAttr : GNN_EnumAttr<GNN_Reducer, "reducer">;

def GNN_Endpoint : GNN_Enum<"Endpoint", "what a message's input has a row for", [
    I32EnumCase<"Source", 0, "source">, I32EnumCase<"Destination", 1, "destination">,
    I32EnumCase<"Edge", 2, "edge">, I32EnumCase<"Parameter", 3, "parameter">]>;
def GNN_EndpointAttr : GNN_EnumAttr<GNN_Endpoint, "endpoint">;

def GNN_Activation : GNN_Enum<"Activation", "activation", [
    I32EnumCase<"Relu", 0, "relu">, I32EnumCase<"LeakyRelu", 1, "leaky_relu">,
    I32EnumCase<"Elu", 2, "elu">, I32EnumCase<"Sigmoid", 3, "sigmoid">,
    I32EnumCase<"Tanh", 4, "tanh">]>;
def GNN_ActivationAttr : GNN_EnumAttr<GNN_Activation, "activation">;

def GNN_RowOrder : GNN_Enum<"RowOrder", "the order in which rows are worked on", [
    I32EnumCase<"Given", 0, "given">, I32EnumCase<"Clustered", 1, "clustered">,
    I32EnumCase<"Rcm", 2, "rcm">, I32EnumCase<"Components", 3, "components">]>;

def GNN_Technique : GNN_Enum<"Technique", "technique", [
    I32EnumCase<"Reorder", 0, "reorder">, I32EnumCase<"Tiles", 1, "tiles">,
    I32EnumCase<"Hybrid", 2, "hybrid">, I32EnumCase<"Sparse", 3, "sparse">,
    I32EnumCase<"KConcat", 4, "k_concat">, I32EnumCase<"Specialize", 5, "specialize">,
    I32EnumCase<"CAllocation", 6, "c_allocation">, I32EnumCase<"Balance", 7, "balance">,
    I32EnumCase<"SkipZeros", 8, "skip_zeros">, I32EnumCase<"Slabs", 9, "slabs">,
    I32EnumCase<"Tf32", 10, "tf32">, I32EnumCase<"FuseCombine", 11, "fuse_combine">,
    I32EnumCase<"Chains", 12, "chains">, I32EnumCase<"SourcePairs", 13, "source_pairs">,
    I32EnumCase<"DestinationPairs", 14, "destination_pairs">,
    I32EnumCase<"Producers", 15, "producers">, I32EnumCase<"Lockstep", 16, "lockstep">]>;

def GNN_Instruction : GNN_Enum<"Instruction", "Tensor Core instruction", [
    I32EnumCase<"Mma", 0, "mma">, I32EnumCase<"Wgmma", 1, "wgmma">]>;
def GNN_InstructionAttr : GNN_EnumAttr<GNN_Instruction, "instruction">;

#endif
