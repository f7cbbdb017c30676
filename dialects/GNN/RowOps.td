// The primitives that don't read a graph.
#ifndef GNN_DIALECTS_GNN_ROWOPS_TD
#define GNN_DIALECTS_GNN_ROWOPS_TD

include "dialects/GNN/Interfaces.td"
include "dialects/GNN/LegacyOps.td"

def GNN_MapOp : GNN_Op<"map", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Computes each row from the inputs' rows at the same place";
  let description = [{
    The region is a formula. An input has the result's rows, or is a `tensor<WIDTH>`: one row for
    all.

    ```mlir
    %y = gnn.map (%v = %x : tensor<?x16xf16>, %s = %scale : tensor<?xf32>) -> tensor<?x16xf16> {
      %scaled = arith.mulf %v, %s : f32
      gnn.yield %scaled
    }
    ```
  }];
  let arguments = (ins Variadic<GNN_Tensor>:$inputs, GNN_LegacyFused:$fused);
  let results = (outs GNN_Tensor:$result);
  let regions = (region SizedRegion<1>:$formula);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def GNN_CombineOp : GNN_Op<"combine", [Pure, GNN_ProductOpInterface]> {
  let summary = "Multiplies each row by a weight matrix";
  let description = [{
    `out[i, o] = sum over k of features[i, k] * weight[o, k]`, accumulated in `f32`.
    The weight is `[out, in]`, as torch stores it, or `[in, out]` if `transposed`. All three have
    one element type.

    ```mlir
    %h = gnn.combine %x, %w : tensor<?x128xf16>, tensor<16x128xf16> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_Features:$features, GNN_Weight:$weight, UnitAttr:$transposed,
                       GNN_LegacyFused:$fused);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = [{
    (`fused` $fused^)? $features `,` $weight (`transposed` $transposed^)? attr-dict `:`
    type($features) `,` type($weight) `->` type($result)
  }];
  let hasVerifier = 1;
}

def GNN_OuterOp : GNN_Op<"outer", [Pure]> {
  let summary = "Sums the outer products of two tensors' rows: a weight's gradient";
  let description = [{
    `out[o, k] = sum over i of left[i, o] * right[i, k]`, accumulated in `f32`. All three have one
    element type.

    ```mlir
    %dw = gnn.outer %dy, %x : tensor<?x16xf16>, tensor<?x128xf16> -> tensor<16x128xf16>
    ```
  }];
  let arguments = (ins GNN_Features:$left, GNN_Features:$right);
  let results = (outs GNN_Weight:$result);
  let assemblyFormat = "$left `,` $right attr-dict `:` type($left) `,` type($right) `->` type($result)";
  let hasVerifier = 1;
}

def GNN_LookupOp : GNN_Op<"lookup", [Pure, AllElementTypesMatch<["table", "result"]>]> {
  let summary = "Gives each row the row of a table that its index names";
  let description = [{
    `out[i, f] = table[indices[i], f]`, as an embedding of types does. The table has at most 4096
    rows, and an index is one `f32`. One that is no row's number gives a row of NaN.

    If the rows are edges, gathers and chains read them straight from the table, and they aren't
    stored.

    ```mlir
    %e = gnn.lookup %table[%kinds] : tensor<5x16xf16>, tensor<?xf32> -> tensor<?x16xf16>
    ```
  }];
  let arguments = (ins GNN_Weight:$table, GNN_Rows:$indices);
  let results = (outs GNN_Features:$result);
  let assemblyFormat = [{
    $table `[` $indices `]` attr-dict `:` type($table) `,` type($indices) `->` type($result)
  }];
  let hasVerifier = 1;
}

def GNN_SumByOp : GNN_Op<"sum_by", [Pure, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Adds together the rows that have the same index: a table's gradient";
  let description = [{
    `out[t, f] = sum of input[i, f] over the rows i whose index is t`, in `f32` and in a fixed order.
    The result and the indices are as the table and the indices of a `gnn.lookup`.

    ```mlir
    %dt = gnn.sum_by %de[%kinds] : tensor<?x16xf16>, tensor<?xf32> -> tensor<5x16xf16>
    ```
  }];
  let arguments = (ins GNN_Features:$input, GNN_Rows:$indices);
  let results = (outs GNN_Weight:$result);
  let assemblyFormat = [{
    $input `[` $indices `]` attr-dict `:` type($input) `,` type($indices) `->` type($result)
  }];
  let hasVerifier = 1;
}

def GNN_ConcatOp : GNN_Op<"concat", [Pure]> {
  let summary = "Puts runs of columns side by side";
  let description = [{
    `%x[a:b]` is the columns of `%x` from `a` up to `b`, and `zeros n` is `n` columns of zeros. With
    one piece, it is a slice. The inputs have the result's rows and element type, and may be
    weights. `--gnn-fuse` moves it from edges to nodes where it can.

    ```mlir
    %y = gnn.concat %x[0:16], zeros 4, %e[8:20] : tensor<?x16xf16>, tensor<?x32xf16>
        -> tensor<?x32xf16>
    ```
  }];
  let arguments = (ins Variadic<GNN_Tensor>:$inputs, DenseI64ArrayAttr:$starts,
                       DenseI64ArrayAttr:$counts);
  let results = (outs GNN_Tensor:$result);
  let builders = [OpBuilder<(ins "llvm::ArrayRef<Piece>":$pieces)>];
  let extraClassDeclaration = [{ llvm::SmallVector<Piece> getPieces(); }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

class GNN_ReshapingOp<string mnemonic> : GNN_Op<mnemonic, [Pure]> {
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def GNN_SumRowsOp : GNN_ReshapingOp<"sum_rows"> {
  let summary = "Adds all rows together, in `f32` and in a fixed order";
  let description = [{
    ```mlir
    %db = gnn.sum_rows %dy : tensor<?x16xf16> -> tensor<16xf32>
    ```
  }];
  let arguments = (ins GNN_Rows:$input, GNN_LegacyFused:$fused);
  let results = (outs GNN_Bias:$result);
  let assemblyFormat = "(`fused` $fused^)? $input attr-dict `:` type($input) `->` type($result)";
}

def GNN_MergeHeadsOp : GNN_ReshapingOp<"merge_heads"> {
  let summary = "Adds each row's heads together";
  let description = [{
    `out[i, c] = sum over h of input[i, h * C + c]`, in `f32`, where `C` is the result's width.

    ```mlir
    %merged = gnn.merge_heads %x : tensor<?x128xf16> -> tensor<?x32xf16>
    ```
  }];
  let arguments = (ins GNN_Features:$input);
  let results = (outs GNN_Features:$result);
}

def GNN_RepeatHeadsOp : GNN_ReshapingOp<"repeat_heads"> {
  let summary = "Repeats each row for every head";
  let description = [{
    `out[i, h * C + c] = input[i, c]`, where `C` is the input's width. It broadcasts `[rows, 1, C]`
    to `[rows, H, C]`.

    ```mlir
    %repeated = gnn.repeat_heads %x : tensor<?x32xf16> -> tensor<?x128xf16>
    ```
  }];
  let arguments = (ins GNN_Features:$input);
  let results = (outs GNN_Features:$result);
}

#endif
