#ifndef GNN_DIALECTS_KERNEL_KERNELPRIMITIVES_TD
#define GNN_DIALECTS_KERNEL_KERNELPRIMITIVES_TD

include "dialects/Kernel/KernelDialect.td"

def Kernel_Primitive : NativeOpTrait<"Primitive"> { let cppNamespace = "::gnn::kernel"; }

// Is the device header's function of the same name. The op's attributes are the function's
// template arguments, in the order of their names, and its operands are the arguments. A primitive
// that declares no effects may read and write anything.
class Kernel_PrimitiveOp<string mnemonic, string text, list<Trait> traits = []>
    : Kernel_Op<mnemonic, traits # [Kernel_Primitive]> {
  let summary = text;
  let assemblyFormat = "`(` operands `)` attr-dict `:` functional-type(operands, results)";
}

class Kernel_NullaryOp<string mnemonic, string text, list<Trait> traits = []>
    : Kernel_PrimitiveOp<mnemonic, text, traits> {
  let assemblyFormat = "attr-dict";
}

class Kernel_SameElementType<string a, string b> : AllMatchSameOperatorTrait<[a, b],
    "llvm::cast<::gnn::kernel::PointerType>($_self.getType()).getElementType()", "element type">;

def Kernel_Count : ConfinedAttr<I32Attr, [IntPositive]>;
def Kernel_Half : AnyTypeOf<[F16, BF16]>;
def Kernel_Barrier : Kernel_PointerTo<I64, "Shared">;
def Kernel_Fragment : Kernel_PointerTo<I32, "Local">;
def Kernel_Accumulators : Kernel_PointerTo<F32, "Local">;

// Positions

class Kernel_PositionOp<string mnemonic, string text> : Kernel_NullaryOp<mnemonic, text, [Pure]> {
  let results = (outs I32:$result);
}
def Kernel_ThreadIndexOp : Kernel_PositionOp<"thread_index", "The thread's index in its block">;
def Kernel_BlockIndexOp : Kernel_PositionOp<"block_index", "The block's index in its slab">;
def Kernel_SlabIndexOp : Kernel_PositionOp<"slab_index", "The index of the block's slab">;

// Numbers

class Kernel_UnaryOp<string mnemonic, string text> : Kernel_PrimitiveOp<mnemonic, text, [Pure]> {
  let arguments = (ins F32:$value);
  let results = (outs F32:$result);
}
def Kernel_Exp2FastOp : Kernel_UnaryOp<"exp2_fast",
    "A power of two, to 22 bits, and 0 below the normal range (`ex2.approx.ftz`)">;
def Kernel_Log2FastOp : Kernel_UnaryOp<"log2_fast",
    "A logarithm to base 2, to 22 bits after the point (`lg2.approx.ftz`)">;
def Kernel_SettleOp : Kernel_UnaryOp<"settle",
    "Its operand, rounded: the product that makes it is fused into no later addition">;

def Kernel_DivideFastOp : Kernel_PrimitiveOp<"divide_fast",
    "A quotient, to two units in the last place (`div.full`)", [Pure]> {
  let arguments = (ins F32:$dividend, F32:$divisor);
  let results = (outs F32:$result);
}

def Kernel_PackOp : Kernel_PrimitiveOp<"pack",
    "Rounds two floats to `type`, as the halves of a register", [Pure]> {
  let arguments = (ins F32:$low, F32:$high, TypeAttrOf<Kernel_Half>:$type);
  let results = (outs I32:$result);
}

def Kernel_UnpackOp : Kernel_PrimitiveOp<"unpack",
    "Widens half 0 or 1 of a register, which is of `type`", [Pure]> {
  let arguments = (ins I32:$word, I32:$half, TypeAttrOf<Kernel_Half>:$type);
  let results = (outs F32:$result);
}

class Kernel_PairOp<string mnemonic, string text> : Kernel_PrimitiveOp<mnemonic, text, [Pure]> {
  let arguments = (ins I32:$a, I32:$b, TypeAttrOf<Kernel_Half>:$type);
  let results = (outs I32:$result);
}
def Kernel_PairProductOp : Kernel_PairOp<"pair_product",
    "Multiplies two registers' halves, which are of `type`">;
def Kernel_PairMaxOp : Kernel_PairOp<"pair_max",
    "The larger of each of two registers' halves, passing over a NaN">;

def Kernel_HalfMasksOp : Kernel_PrimitiveOp<"half_masks",
    "Fills each half of a register with bit `bit`, from 0 to 15, of that half of `word`", [Pure]> {
  let arguments = (ins I32:$word, I32:$bit);
  let results = (outs I32:$result);
}

// Launches

def Kernel_AwaitPredecessorOp : Kernel_NullaryOp<"await_predecessor",
    "Waits for the kernel before this one to finish (`griddepcontrol.wait`)"> {
  let description = [{
    A kernel whose first op this is may be launched before the one ahead of it has finished.
    Before sm_90 it never is, and this does nothing.
  }];
}

// Blocks and warps. All 32 lanes must take part in a warp's op.

def Kernel_SyncBlockOp : Kernel_NullaryOp<"sync_block", "Waits for the whole block">;
def Kernel_SyncWarpOp : Kernel_NullaryOp<"sync_warp", "Waits for the whole warp">;

def Kernel_ShuffleOp : Kernel_PrimitiveOp<"shuffle",
    "The value of lane `lane % width`, in this thread's group of `width` lanes",
    [AllTypesMatch<["value", "result"]>]> {
  let arguments = (ins AnyTypeOf<[I32, F32]>:$value, I32:$lane, I32Attr:$width);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
  let hasVerifier = 1;
}

def Kernel_ShuffleXorOp : Kernel_PrimitiveOp<"shuffle_xor",
    "The value of the lane whose index differs from this one's by the bits of `mask`",
    [AllTypesMatch<["value", "result"]>]> {
  let arguments = (ins AnyTypeOf<[I32, F32]>:$value, I32:$mask);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
}

def Kernel_WarpAnyOp : Kernel_PrimitiveOp<"warp_any", "Whether any lane's condition holds"> {
  let arguments = (ins I1:$condition);
  let results = (outs I1:$result);
}

def Kernel_WarpMaxOp : Kernel_PrimitiveOp<"warp_max", "The largest of the lanes' values"> {
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
}

// Copies. Pointers must be aligned to the number of bytes moved: a power of two up to 16.

def Kernel_RowOfOp : Kernel_PrimitiveOp<"row_of",
    "Advances a pointer by `row` rows of `width` elements, in one instruction",
    [Pure, AllTypesMatch<["pointer", "result"]>]> {
  let arguments = (ins Kernel_PointerIn<"Global">:$pointer, I32:$row,
                       ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<0xFFFFFFF>]>:$width);
  let results = (outs Kernel_PointerType:$result);
}

def Kernel_ViewAsOp : Kernel_PrimitiveOp<"view_as",
    "The same memory, as elements of `type`; a barrier must separate the two views' uses",
    [Pure]> {
  let arguments = (ins AnyTypeOf<[Kernel_PointerIn<"Shared">, Kernel_PointerIn<"Global">]>:$pointer,
                       TypeAttrOf<Kernel_Scalar>:$type);
  let results = (outs Kernel_PointerType:$result);
  let hasVerifier = 1;
}

def Kernel_CopyOp : Kernel_PrimitiveOp<"copy", "Moves `count` elements in one access",
    [Kernel_SameElementType<"to", "from">]> {
  let arguments = (ins Arg<Kernel_PointerType, "", [MemWrite]>:$to,
                       Arg<Kernel_PointerType, "", [MemRead]>:$from, I32Attr:$count);
  let hasVerifier = 1;
}

def Kernel_FetchOp : Kernel_PrimitiveOp<"fetch",
    "Reads `count` read-only elements in one access if `valid`",
    [Kernel_SameElementType<"to", "from">]> {
  let description = "Otherwise `to` is undefined, unless it held zeros, which it then keeps.";
  let arguments = (ins Arg<Kernel_PointerIn<"Local">, "", [MemWrite]>:$to,
                       Arg<Kernel_PointerIn<"Global">, "", [MemRead]>:$from, I1:$valid,
                       I32Attr:$count);
  let hasVerifier = 1;
}

def Kernel_FetchAheadOp : Kernel_PrimitiveOp<"fetch_ahead",
    "Reads `count` read-only elements in one access, before any later barrier or product starts",
    [Kernel_SameElementType<"to", "from">]> {
  let arguments = (ins Arg<Kernel_PointerIn<"Local">, "", [MemWrite]>:$to,
                       Arg<Kernel_PointerIn<"Global">, "", [MemRead]>:$from, I32Attr:$count);
  let hasVerifier = 1;
}

def Kernel_PrefetchOp : Kernel_PrimitiveOp<"prefetch",
    "Starts to bring the memory at an address into L2",
    [MemoryEffects<[MemWrite<Resource<"::gnn::kernel::Cache">>]>]> {
  let arguments = (ins Kernel_PointerIn<"Global">:$pointer);
}

def Kernel_CopyAsyncOp : Kernel_PrimitiveOp<"copy_async",
    "Starts to copy 16 bytes, or zeros unless `valid` (`cp.async`)",
    [Kernel_SameElementType<"to", "from">]> {
  let arguments = (ins Arg<Kernel_PointerIn<"Shared">, "", [MemWrite]>:$to,
                       Arg<Kernel_PointerIn<"Global">, "", [MemRead]>:$from, I1:$valid);
}

def Kernel_CopyFewAsyncOp : Kernel_PrimitiveOp<"copy_few_async",
    "As `copy_async`, for `count` elements that make 4, 8 or 16 bytes, and through L1",
    [Kernel_SameElementType<"to", "from">]> {
  let arguments = (ins Arg<Kernel_PointerIn<"Shared">, "", [MemWrite]>:$to,
                       Arg<Kernel_PointerIn<"Global">, "", [MemRead]>:$from, I1:$valid,
                       I32Attr:$count);
  let hasVerifier = 1;
}

def Kernel_WaitForCopiesOp
    : Kernel_NullaryOp<"wait_for_copies", "Waits for this thread's asynchronous copies">;

// Barriers in shared memory

def Kernel_BarrierInitOp : Kernel_PrimitiveOp<"barrier_init",
    "Sets how many arrivals complete each phase of an `mbarrier`"> {
  let arguments = (ins Kernel_Barrier:$barrier, I32:$arrivals);
}

def Kernel_BarrierArriveOp : Kernel_PrimitiveOp<"barrier_arrive", "Arrives once"> {
  let arguments = (ins Kernel_Barrier:$barrier);
}

def Kernel_BarrierArriveAfterCopiesOp : Kernel_PrimitiveOp<"barrier_arrive_after_copies",
    "Arrives once, when this thread's asynchronous copies so far have landed"> {
  let arguments = (ins Kernel_Barrier:$barrier);
}

def Kernel_BarrierWaitOp : Kernel_PrimitiveOp<"barrier_wait",
    "Waits while the current phase has the given parity; a new barrier's is 0"> {
  let arguments = (ins Kernel_Barrier:$barrier, I32:$parity);
}

// Tensor Cores, a warp at a time. Fragments have PTX's layouts.

class Kernel_MatrixLoadOp<string mnemonic, string text> : Kernel_PrimitiveOp<mnemonic, text> {
  let arguments = (ins Kernel_Fragment:$fragment, Kernel_PointerTo<Kernel_Half, "Shared">:$row);
}
def Kernel_LoadMatricesOp : Kernel_MatrixLoadOp<"load_matrices",
    "Loads four 8x8 matrices, with lane `i` pointing at row `i` (`ldmatrix.x4`)">;
def Kernel_LoadMatricesTransposedOp : Kernel_MatrixLoadOp<"load_matrices_transposed",
    "As `load_matrices`, but transposes each matrix (`ldmatrix.x4.trans`)">;

def Kernel_LoadFragmentOp : Kernel_PrimitiveOp<"load_fragment",
    "Loads eight adjacent 16-bit values as the four registers of a fragment"> {
  let arguments = (ins Kernel_Fragment:$fragment,
                       AnyTypeOf<[Kernel_PointerTo<Kernel_Half, "Local">,
                                  Kernel_PointerTo<Kernel_Half, "Shared">,
                                  Kernel_PointerTo<Kernel_Half, "Global">]>:$values);
}

def Kernel_MmaOp : Kernel_PrimitiveOp<"mma",
    "Adds a 16x16 by 16x8 product to four accumulators (`mma.sync.m16n8k16`)"> {
  let arguments = (ins Kernel_Accumulators:$accumulators, Kernel_Fragment:$a, Kernel_Fragment:$b,
                       TypeAttrOf<Kernel_Half>:$type);
}

def Kernel_MmaSparseOp : Kernel_PrimitiveOp<"mma_sparse",
    "Adds a 2:4 sparse 16x32 by 32x8 product to four accumulators (`mma.sp.m16n8k32`)"> {
  let description = "Lanes whose `lane / 2 % 2` is `selector` supply the `pattern`.";
  let arguments = (ins Kernel_Accumulators:$accumulators, Kernel_Fragment:$a, Kernel_Fragment:$b,
                       I32:$pattern, ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<1>]>:$selector,
                       TypeAttrOf<Kernel_Half>:$type);
}

class Kernel_PeelingOp<string mnemonic, string text> : Kernel_PrimitiveOp<mnemonic, text> {
  let arguments = (ins Kernel_PointerTo<F32, "Local">:$pair);
  let results = (outs I32:$result);
}
def Kernel_PeelOp : Kernel_PeelingOp<"peel",
    "Subtracts from two floats their leading `bf16` terms, and returns those as a register">;
def Kernel_PeelFiniteOp : Kernel_PeelingOp<"peel_finite",
    "As `peel`, but an infinity's term is finite, so that the float stays infinite. A NaN's is NaN">;

// Tensor Cores, four warps at a time: sm_90a only.

def Kernel_SharedAddressOp : Kernel_PrimitiveOp<"shared_address",
    "A pointer's byte address in shared memory, for a matrix descriptor", [Pure]> {
  let arguments = (ins Kernel_PointerIn<"Shared">:$pointer);
  let results = (outs I32:$result);
}

def Kernel_FenceAsyncProxyOp : Kernel_NullaryOp<"fence_async_proxy",
    "Makes the shared-memory writes that this thread has seen visible to `wgmma`">;

def Kernel_CopyBulkOp : Kernel_PrimitiveOp<"copy_bulk",
    "Starts to copy `count` elements, and arrives at `barrier` when they land (`cp.async.bulk`)",
    [Kernel_SameElementType<"to", "from">]> {
  let description = "They make a multiple of 16 bytes. `wgmma` sees them with no fence.";
  let arguments = (ins Arg<Kernel_PointerIn<"Shared">, "", [MemWrite]>:$to,
                       Arg<Kernel_PointerIn<"Global">, "", [MemRead]>:$from,
                       Arg<Kernel_Barrier, "", [MemWrite]>:$barrier, Kernel_Count:$count);
}

def Kernel_PinFragmentsOp : Kernel_PrimitiveOp<"pin_fragments",
    "Has `count` registers of fragments computed by this point"> {
  let description = [{
    The CUDA compiler may move arithmetic past a `wgmma_fence`. If that arithmetic makes a left
    operand, ptxas may then wait for each `wgmma` of the kernel before it starts the next.
  }];
  let arguments = (ins Kernel_Fragment:$fragments, Kernel_Count:$count);
}

def Kernel_WgmmaFenceOp : Kernel_PrimitiveOp<"wgmma_fence",
    "Orders writes to `count` accumulators and to fragments before the next `wgmma`"> {
  let arguments = (ins Kernel_Accumulators:$accumulators, Kernel_Count:$count);
}

class Kernel_GroupProductOp<string mnemonic, string text> : Kernel_PrimitiveOp<mnemonic, text> {
  let arguments = (ins Kernel_Accumulators:$accumulators, Kernel_Fragment:$a, I64:$b_descriptor,
                       I32Attr:$n, TypeAttrOf<Kernel_Half>:$type);
  let hasVerifier = 1;
}
def Kernel_WgmmaOp : Kernel_GroupProductOp<"wgmma",
    "Starts to add a 64x16 by 16xn product to n/2 accumulators; B's rows are contiguous">;
def Kernel_WgmmaDotsOp : Kernel_GroupProductOp<"wgmma_dots",
    "As `wgmma`, but B's columns are contiguous (K-major), as in dot products of rows">;

def Kernel_WgmmaCommitOp
    : Kernel_NullaryOp<"wgmma_commit", "Closes a group of started `wgmma`s">;

def Kernel_WgmmaWaitOp : Kernel_PrimitiveOp<"wgmma_wait",
    "Waits for every committed `wgmma`, after which `count` accumulators may be read"> {
  let arguments = (ins Kernel_Accumulators:$accumulators, Kernel_Count:$count);
}

#endif
