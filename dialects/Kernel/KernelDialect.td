#ifndef GNN_DIALECTS_KERNEL_KERNELDIALECT_TD
#define GNN_DIALECTS_KERNEL_KERNELDIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "gnn_kernel";
  let cppNamespace = "::gnn::kernel";
  let summary = "One GPU thread's program";
  let description = [{
    A kernel is made of these ops and a subset of `scf`, `arith` and `math`. Two attributes
    apply to an `scf.for`: `gnn_kernel.name` names its induction variable, and
    `gnn_kernel.unroll` is an unroll factor, where 0 unrolls the loop fully.
  }];
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let discardableAttrs = (ins "::mlir::StringAttr":$name, "::mlir::IntegerAttr":$unroll);
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_MemorySpace : I32Enum<"MemorySpace", "memory space", [
    I32EnumCase<"Global", 0, "global">,
    I32EnumCase<"Shared", 1, "shared">,
    I32EnumCase<"Local", 2, "local">]> {
  let cppNamespace = "::gnn::kernel";
}

def Kernel_MemorySpaceParameter : EnumParameter<Kernel_MemorySpace> {
  let defaultValue = "MemorySpace::Global";
}

def Kernel_Scalar : AnyTypeOf<[I1, I32, I64, F16, BF16, F32]>;
def Kernel_Index : AnyTypeOf<[I32, I64]>;

def Kernel_PointerType : TypeDef<Kernel_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "pointer";
  let description = [{
    Points into global memory, unless it says otherwise: `!gnn_kernel.ptr<f16, shared>`.
  }];
  let parameters = (ins Kernel_Scalar:$elementType, Kernel_MemorySpaceParameter:$space);
  let builders = [TypeBuilderWithInferredContext<
      (ins "mlir::Type":$elementType, CArg<"MemorySpace", "MemorySpace::Global">:$space),
      "return $_get(elementType.getContext(), elementType, space);">];
  let assemblyFormat = "`<` $elementType (`,` $space^)? `>`";
}

def Kernel_Value : AnyTypeOf<[Kernel_Scalar, Kernel_PointerType]>;

class Kernel_PointerIn<string space> : ConfinedType<Kernel_PointerType,
    [CPred<"llvm::cast<::gnn::kernel::PointerType>($_self).getSpace() == "
           "::gnn::kernel::MemorySpace::" # space>],
    !tolower(space) # " pointer", "::gnn::kernel::PointerType">;

class Kernel_PointerTo<Type element, string space> : ConfinedType<Kernel_PointerIn<space>,
    [SubstLeaves<"$_self", "llvm::cast<::gnn::kernel::PointerType>($_self).getElementType()",
                 element.predicate>],
    !tolower(space) # " pointer to " # element.summary, "::gnn::kernel::PointerType">;

#endif
