#ifndef GNN_DIALECTS_KERNEL_KERNELOPS_TD
#define GNN_DIALECTS_KERNEL_KERNELOPS_TD

include "dialects/Kernel/KernelDialect.td"
include "dialects/Kernel/KernelPrimitives.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"

def Kernel_FuncOp : Kernel_Op<"func", [
    IsolatedFromAbove, Symbol, SingleBlock, NoTerminator,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "A CUDA kernel";
  let description = [{
    A kernel that runs in blocks of `threads` threads. Its parameters are global pointers and
    `i32`s, named in the CUDA by `parameter_names`. `min_blocks` asks the compiler to leave
    registers for that many blocks on an SM. `shared_bytes`, the size of the block's shared
    memory, is set by `--gnn-prepare-for-emission`. `summary` becomes a comment.

    ```mlir
    gnn_kernel.func @clear(%out: !gnn_kernel.ptr<f32> "out") threads 32 {
      %thread = gnn_kernel.thread_index
      %zero = arith.constant 0.0 : f32
      gnn_kernel.store %zero, %out[%thread : i32] : !gnn_kernel.ptr<f32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrArrayAttr:$parameter_names,
                       I32Attr:$threads, OptionalAttr<I32Attr>:$min_blocks,
                       OptionalAttr<I32Attr>:$shared_bytes, OptionalAttr<StrAttr>:$summary);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "llvm::StringRef":$name, "int":$threads)>];
  let extraClassDeclaration = [{
    mlir::BlockArgument addParameter(llvm::StringRef name, mlir::Type type);
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

class Kernel_NamedOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, traits #
                [DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]>;

def Kernel_LetOp : Kernel_NamedOp<"let", [SameOperandsAndResultType]> {
  let summary = "Gives a value a name, and fixes where it is evaluated";
  let description = [{
    The identity, printed as `const int row = ...;`. Every other value is printed inside the
    expression that uses it.

    ```mlir
    %row = gnn_kernel.let "row" = %0 : i32
    ```
  }];
  let arguments = (ins StrAttr:$name, Kernel_Value:$value);
  let results = (outs Kernel_Value:$result);
  let assemblyFormat = "$name `=` $value attr-dict `:` type($value)";
}

def Kernel_LocalOp : Kernel_NamedOp<"local"> {
  let summary = "A thread's own variable or array";
  let description = [{
    With a `size`, an array aligned to 16 bytes; it stays in registers if every index is a
    constant once loops are unrolled. Without, one variable, whose only index is 0.
    It starts as zeros if `zeroed`, and undefined otherwise.

    ```mlir
    %sums = gnn_kernel.local "sums" size 8 zeroed : !gnn_kernel.ptr<f32, local>
    ```
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<ConfinedAttr<I32Attr, [IntPositive]>>:$size,
                       UnitAttr:$zeroed);
  let results = (outs Res<Kernel_PointerIn<"Local">, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    $name (`size` $size^)? (`zeroed` $zeroed^)? attr-dict `:` qualified(type($result))
  }];
}

def Kernel_SharedOp : Kernel_NamedOp<"shared", [HasParent<"FuncOp">]> {
  let summary = "An array in the block's shared memory";
  let description = [{
    `size` undefined elements, aligned to `alignment` bytes: a power of two up to 1024.
    `--gnn-prepare-for-emission` sets `offset`, its first byte in the block's shared memory.

    ```mlir
    %ring = gnn_kernel.shared "ring" size 8192 alignment 1024 : !gnn_kernel.ptr<f16, shared>
    ```
  }];
  let arguments = (ins StrAttr:$name, ConfinedAttr<I32Attr, [IntPositive]>:$size,
                       I32Attr:$alignment, OptionalAttr<I32Attr>:$offset);
  let results = (outs Res<Kernel_PointerIn<"Shared">, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    $name `size` $size `alignment` $alignment (`offset` $offset^)? attr-dict `:`
    qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Kernel_OffsetOp : Kernel_Op<"offset", [Pure, AllTypesMatch<["pointer", "result"]>]> {
  let summary = "Advances a pointer by a number of elements";
  let description = [{
    ```mlir
    %row = gnn_kernel.offset %x[%start : i64] : !gnn_kernel.ptr<f16>
    ```
  }];
  let arguments = (ins Kernel_PointerType:$pointer, Kernel_Index:$index);
  let results = (outs Kernel_PointerType:$result);
  let assemblyFormat =
      "$pointer `[` $index `:` type($index) `]` attr-dict `:` qualified(type($pointer))";
  let hasFolder = 1;
}

def Kernel_IsNullOp : Kernel_Op<"is_null", [Pure]> {
  let summary = "Whether a pointer is null, as a plan's empty arrays are";
  let description = [{
    ```mlir
    %in_order = gnn_kernel.is_null %edge_ids : !gnn_kernel.ptr<i32>
    ```
  }];
  let arguments = (ins Kernel_PointerIn<"Global">:$pointer);
  let results = (outs I1:$result);
  let assemblyFormat = "$pointer attr-dict `:` qualified(type($pointer))";
}

class Kernel_PointsTo<string value> : TypesMatchWith<
    "the " # value # " has the pointer's element type", "pointer", value,
    "llvm::cast<::gnn::kernel::PointerType>($_self).getElementType()">;

def Kernel_LoadOp : Kernel_Op<"load", [Kernel_PointsTo<"result">]> {
  let summary = "Reads one element";
  let description = [{
    ```mlir
    %weight = gnn_kernel.load %weights[%edge : i32] : !gnn_kernel.ptr<f32>
    ```
  }];
  let arguments = (ins Arg<Kernel_PointerType, "", [MemRead]>:$pointer, Kernel_Index:$index);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat =
      "$pointer `[` $index `:` type($index) `]` attr-dict `:` qualified(type($pointer))";
}

def Kernel_StoreOp : Kernel_Op<"store", [Kernel_PointsTo<"value">]> {
  let summary = "Writes one element";
  let description = [{
    ```mlir
    gnn_kernel.store %sum, %out[%row : i32] : !gnn_kernel.ptr<f32>
    ```
  }];
  let arguments = (ins Kernel_Scalar:$value, Arg<Kernel_PointerType, "", [MemWrite]>:$pointer,
                       Kernel_Index:$index);
  let assemblyFormat = [{
    $value `,` $pointer `[` $index `:` type($index) `]` attr-dict `:` qualified(type($pointer))
  }];
}

def Kernel_CommentOp : Kernel_Op<"comment"> {
  let summary = "A one-line comment in the CUDA";
  let description = [{
    The printer replaces any character that could end the comment.

    ```mlir
    gnn_kernel.comment "Producer warps."
    ```
  }];
  let arguments = (ins StrAttr:$text);
  let assemblyFormat = "$text attr-dict";
}

#endif
