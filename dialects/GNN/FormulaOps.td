// The ops that a formula may hold, beside those of arith and math.
#ifndef GNN_DIALECTS_GNN_FORMULAOPS_TD
#define GNN_DIALECTS_GNN_FORMULAOPS_TD

include "dialects/GNN/Interfaces.td"

class GNN_FormulaOp<string mnemonic, list<Trait> traits = []>
    : GNN_Op<mnemonic, traits # [Pure, ParentOneOf<["AggregateOp", "EdgeMapOp", "MapOp"]>]>;

class GNN_EdgeFormulaOp<string mnemonic>
    : GNN_Op<mnemonic, [Pure, ParentOneOf<["AggregateOp", "EdgeMapOp"]>]>;

def GNN_YieldOp : GNN_FormulaOp<"yield", [Terminator]> {
  let summary = "The elements that a formula computes, one for each result";
  let arguments = (ins Variadic<F32>:$values);
  let assemblyFormat = "$values attr-dict";
}

class GNN_HeadOp<string mnemonic> : GNN_FormulaOp<mnemonic, [GNN_HeadOpInterface]> {
  let arguments = (ins F32:$value, GNN_Count:$heads, GNN_Count:$features);
  let results = (outs F32:$result);
  let assemblyFormat = "$value `heads` $heads `x` $features attr-dict";
}

def GNN_HeadSumOp : GNN_HeadOp<"head_sum"> {
  let summary = "Sums a value over each head's features";
  let description = [{
    `gnn.head_sum %product heads 4 x 32` broadcasts its operand to 128 features, and gives the
    sums of their four runs of 32.
  }];
}

def GNN_HeadPeakOp : GNN_HeadOp<"head_peak"> {
  let summary = "The largest of each head's features, as a softmax subtracts it";
  let description = [{
    It is written as `gnn.head_sum` is. No gradient passes through it, and it passes over a NaN.
  }];
}

def GNN_IsLoopOp : GNN_EdgeFormulaOp<"is_loop"> {
  let summary = "Whether the edge's source and destination have the same index";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def GNN_RandomOp : GNN_EdgeFormulaOp<"random"> {
  let summary = "`width` numbers for each edge, uniform in [0, 1), from a counter-based generator";
  let description = [{
    `gnn.random %seed stream 1 width 4` depends on nothing but its arguments and the edge, so a
    backward pass draws the same numbers. `seed` is the element of a `tensor<1xf32>` parameter.
    With `mix` as SplitMix64's finalizer, number `n` of an edge is the top 24 bits of

    `mix(mix(stream << 32 | bits of seed) + 0x9E3779B97F4A7C15 * (n << 32 | edge))`

    where `edge` is its place in the given order, or on an added loop the 32-bit complement of its
    node.
  }];
  let arguments = (ins F32:$seed, ConfinedAttr<I32Attr, [IntNonNegative]>:$stream,
                       GNN_Count:$width);
  let results = (outs F32:$result);
  let assemblyFormat = "$seed `stream` $stream `width` $width attr-dict";
  let hasVerifier = 1;
}

def GNN_SigmoidOp : GNN_FormulaOp<"sigmoid"> {
  let summary = "`1 / (1 + exp(-value))`";
  let description = [{
    Its derivative needs only its result. A kernel uses the GPU's approximate exponential and
    division for it, so a result below 1e-38 may be 0.
  }];
  let arguments = (ins F32:$value);
  let results = (outs F32:$result);
  let assemblyFormat = "$value attr-dict";
}

def GNN_SoftplusOp : GNN_FormulaOp<"softplus"> {
  let summary = "`log(1 + exp(value))`";
  let description = [{
    It doesn't overflow, and its derivative is `gnn.sigmoid`. A result below 1e-38 may be 0.
  }];
  let arguments = (ins F32:$value);
  let results = (outs F32:$result);
  let assemblyFormat = "$value attr-dict";
}

def GNN_DetachOp : GNN_FormulaOp<"detach"> {
  let summary = "Its operand, through which no gradient passes";
  let arguments = (ins F32:$value);
  let results = (outs F32:$result);
  let assemblyFormat = "$value attr-dict";
}

def GNN_RoundOp : GNN_FormulaOp<"round"> {
  let summary = "Its operand, rounded to `f32` here and now";
  let description = [{
    A kernel may otherwise fuse a product into an addition, and the interpreter works in `f64`. The
    gradient of `max` uses it to compute the very same message twice.
  }];
  let arguments = (ins F32:$value);
  let results = (outs F32:$result);
  let assemblyFormat = "$value attr-dict";
}

#endif
