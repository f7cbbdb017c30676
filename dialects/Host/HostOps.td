#ifndef GNN_DIALECTS_HOST_HOSTOPS_TD
#define GNN_DIALECTS_HOST_HOSTOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Host_Dialect : Dialect {
  let name = "gnn_host";
  let cppNamespace = "::gnn::host";
  let summary = "The steps that the runtime takes to run a model";
  let description = [{
    A program has no control flow. Its sizes are `i32`s that are known once the graph is, and its
    buffers are the kernel dialect's pointers. On a kernel, `gnn_host.plans` maps each kind of plan
    that it reads to the parameters that it was built for, and a launch must agree.

    Plans and sizes are those of the model's first graph, unless `of` names another, as
    docs/reference/executable.md describes.
  }];
  let dependentDialects = ["::gnn::kernel::KernelDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let discardableAttrs = (ins "::mlir::DictionaryAttr":$plans);
}

def Host_PlanType : TypeDef<Host_Dialect, "Plan"> {
  let mnemonic = "plan";
  let summary = "plan";
  let description = "The graph's arrays in one format.";
}

def Host_Buffer : Type<CPred<"llvm::isa<::gnn::kernel::PointerType>($_self)">, "pointer",
                       "::gnn::kernel::PointerType">;
def Host_Count : ConfinedAttr<I32Attr, [IntPositive]>;

def Host_Extent : I32Enum<"Extent", "what a graph has a number of", [
    I32EnumCase<"Sources", 0, "sources">, I32EnumCase<"Destinations", 1, "destinations">,
    I32EnumCase<"Nodes", 2, "nodes">, I32EnumCase<"Edges", 3, "edges">,
    I32EnumCase<"Types", 4, "types">]> {
  let cppNamespace = "::gnn::host";
}

def Host_ExtentAttr : EnumAttr<Host_Dialect, Host_Extent, "extent">;

def Host_ProgramOp : Op<Host_Dialect, "program", [
    IsolatedFromAbove, SingleBlock, NoTerminator, HasParent<"mlir::ModuleOp">]> {
  let summary = "A model's buffers, launches and dense products";
  let description = [{
    The arguments are the model's tensors: its inputs, then its results. `fingerprint` identifies
    the model and target that the program was built from.

    ```mlir
    gnn_host.program for @model fingerprint "5c1e" {
    ^bb0(%x: !gnn_kernel.ptr<f16>, %w: !gnn_kernel.ptr<f16>, %y: !gnn_kernel.ptr<f16>):
      gnn_host.matmul %x, %w into %y : !gnn_kernel.ptr<f16>
    }
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$model, StrAttr:$fingerprint);
  let regions = (region SizedRegion<1>:$steps);
  let assemblyFormat = "`for` $model `fingerprint` $fingerprint attr-dict-with-keyword $steps";
}

class Host_Op<string mnemonic, list<Trait> traits = []>
    : Op<Host_Dialect, mnemonic, traits # [HasParent<"ProgramOp">]>;

// Its result is printed under the name that `name` computes.
class Host_NamedOp<string mnemonic, code name, list<Trait> traits = []> : Host_Op<mnemonic,
    traits # [DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let extraClassDefinition = [{
    void $cppClass::getAsmResultNames(mlir::OpAsmSetValueNameFn setName) {
      setName(getResult(), }] # name # [{);
    }
  }];
}

def Host_PlanOp : Host_NamedOp<"plan", "getKind()", [Pure]> {
  let summary = "The graph in a format that docs/internals/plans.md describes";
  let description = [{
    ```mlir
    %plan = gnn_host.plan "tiles" {rows = 64, columns = 64, task_tiles = 16}
    ```
  }];
  let arguments = (ins StrAttr:$kind, DictionaryAttr:$parameters, OptionalAttr<StrAttr>:$graph);
  let results = (outs Host_PlanType:$result);
  let assemblyFormat = "$kind $parameters (`of` $graph^)? attr-dict";
  let hasVerifier = 1;
}

def Host_ArrayOp : Host_NamedOp<"array", "getArrayName()", [Pure]> {
  let summary = "One of a plan's arrays";
  let arguments = (ins Host_PlanType:$plan, StrAttr:$array_name);
  let results = (outs Host_Buffer:$result);
  let assemblyFormat = "$plan `[` $array_name `]` attr-dict `:` qualified(type($result))";
}

def Host_CountOp : Host_NamedOp<"count", "(getCountName() + \"_count\").str()", [Pure]> {
  let summary = "One of a plan's counts";
  let arguments = (ins Host_PlanType:$plan, StrAttr:$count_name);
  let results = (outs I32:$result);
  let assemblyFormat = "$plan `[` $count_name `]` attr-dict";
}

def Host_ExtentOp : Host_NamedOp<"extent", "stringifyExtent(getExtent())", [Pure]> {
  let summary = "The graph's number of sources, destinations, nodes, edges or types";
  let arguments = (ins Host_ExtentAttr:$extent, OptionalAttr<StrAttr>:$graph);
  let results = (outs I32:$result);
  let assemblyFormat = "`` $extent (`of` $graph^)? attr-dict";
}

def Host_ConstantOp : Host_NamedOp<"constant", "\"size\"", [Pure]> {
  let summary = "A size that is the same for every graph";
  let arguments = (ins Host_Count:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Host_PartsOp : Host_NamedOp<"parts", "\"parts\"", [Pure]> {
  let summary = "How many parts a sum over rows is cut into";
  let description = [{
    One for every `rows` rows, rounding up, but no more than `most`.

    ```mlir
    %parts = gnn_host.parts nodes every 512 most 256
    ```
  }];
  let arguments = (ins Host_ExtentAttr:$extent, Host_Count:$rows, Host_Count:$most,
                       OptionalAttr<StrAttr>:$graph);
  let results = (outs I32:$result);
  let assemblyFormat = "`` $extent (`of` $graph^)? `every` $rows `most` $most attr-dict";
}

def Host_AllocOp : Host_NamedOp<"alloc", "getKept() ? \"kept\" : \"scratch\""> {
  let summary = "Scratch memory that lasts for one run, or is kept between runs";
  let description = [{
    A `kept` buffer holds what depends only on the graph. A launch whose buffers are all kept
    happens once, when the program is bound to a graph; other steps may only read them.

    ```mlir
    %hidden = gnn_host.alloc %nodes x 128 : !gnn_kernel.ptr<f16>
    %degree = gnn_host.alloc kept %nodes x 1 : !gnn_kernel.ptr<f32>
    ```
  }];
  let arguments = (ins I32:$rows, Host_Count:$width, UnitAttr:$kept);
  let results = (outs Res<Host_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`kept` $kept^)? $rows `x` $width attr-dict `:` qualified(type($result))";
}

def Host_MatmulOp : Host_Op<"matmul", [SameTypeOperands]> {
  let summary = "Writes `features * transpose(weight)`, by cuBLASLt";
  let description = "A `transposed` weight is `[in, out]`, and is multiplied as it is.";
  let arguments = (ins Host_Buffer:$features, Host_Buffer:$weight, Host_Buffer:$product,
                       UnitAttr:$transposed);
  let assemblyFormat = [{
    $features `,` $weight (`transposed` $transposed^)? `into` $product attr-dict `:`
    qualified(type($features))
  }];
}

def Host_OuterOp : Host_Op<"outer", [AllTypesMatch<["left", "right"]>]> {
  let summary = "Writes partial sums of `transpose(left) * right`, by cuBLASLt";
  let description = [{
    The operands' rows are shared among the rows of `partials`, each of which is a whole product in
    `f32`. A kernel then adds those up.

    ```mlir
    gnn_host.outer %dy, %x into %partials : !gnn_kernel.ptr<f16>, !gnn_kernel.ptr<f32>
    ```
  }];
  let arguments = (ins Host_Buffer:$left, Host_Buffer:$right, Host_Buffer:$partials);
  let assemblyFormat = [{
    $left `,` $right `into` $partials attr-dict `:` qualified(type($left)) `,`
    qualified(type($partials))
  }];
}

def Host_LaunchOp : Host_Op<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches a kernel";
  let description = [{
    Launches a block for every `per_block` items, rounding up, in each of `slabs` slabs.

    ```mlir
    gnn_host.launch @gather(%items, %x, %y) over %count per_block 16 slabs 1
        : !gnn_kernel.ptr<i32>, !gnn_kernel.ptr<f16>, !gnn_kernel.ptr<f16>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, I32:$items, Host_Count:$per_block,
                       ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<65535>]>:$slabs,
                       Variadic<AnyTypeOf<[Host_Buffer, I32]>>:$arguments);
  let assemblyFormat = [{
    $kernel `(` $arguments `)` `over` $items `per_block` $per_block `slabs` $slabs attr-dict
    (`:` type($arguments)^)?
  }];
}

#endif
