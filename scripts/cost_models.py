"""The models that fit_costs.py times. Each has one op on edges, and perhaps a product after it."""

from functools import partial
from itertools import product

DOT = "%qk = arith.mulf %q, %k : f32 %score = gnn.head_sum %qk heads {heads} x {head_width}"
GAT = """%sum = arith.addf %b, %a : f32 %slope = arith.constant 0.2 : f32
    %leak = arith.mulf %sum, %slope : f32 %score = arith.maximumf %leak, %sum : f32"""
DROPOUT = """%draw = gnn.random %seed stream 0 width {heads}
    %half = arith.constant 0.5 : f32 %zero = arith.constant 0.0 : f32
    %drops = arith.cmpf olt, %draw, %half : f32 %kept = arith.divf %v, %half : f32
    %message = arith.select %drops, %zero, %kept : f32"""
BACKWARD = """%sum = arith.addf %b, %a : f32 %weight = math.exp %sum : f32
    %message = arith.mulf %k, %weight : f32 %change = arith.mulf %score, %weight : f32"""

# By name, a formula's inputs: what each has a row for, and its type.
Inputs = dict[str, tuple[str, str]]


def model(
    op: str,
    inputs: Inputs,
    formula: str,
    result: str,
    weight: str = "",
    techniques: str = "",
    second: str = "",
) -> str:
    """A `weight` is the type of a square matrix, by which the op's result is multiplied.

    `second` is the type of the op's second result, if it has one.
    """
    arguments = [f"%{name}_all: {type_}" for name, (_, type_) in inputs.items()]
    bound = [f"%{name} = {end} %{name}_all : {type_}" for name, (end, type_) in inputs.items()]
    names, types = ("%y, %second", f"{result}, {second}") if second else ("%y", result)
    body = [f"{names} = gnn.{op} %graph ({', '.join(bound)}) -> {types} {{ {formula} }}"]
    if op != "aggregate sum":  # Only a sum's second result would be dropped if nothing read it.
        names, types = "%y", result
    if weight:
        names = "%z"
        arguments.append(f"%w: {weight}")
        body.append(f"%z = gnn.combine %y, %w : {result}, {weight} -> {result}")
    return f"""module attributes {{gnn.techniques = {{{techniques}}}}} {{
    func.func @model(%graph: !gnn.graph, {", ".join(arguments)}) -> ({types}) {{
      {" ".join(body)}
      return {names} : {types}
    }}}}"""


def sums(width: int, element: str) -> dict[str, str]:
    rows = f"tensor<?x{width}x{element}>"
    plain = ("aggregate sum", {"x": ("source", rows)}, "gnn.yield %x", rows)
    weighted = {"x": ("source", rows), "e": ("edge", f"tensor<?x{element}>")}
    scale = "%message = arith.mulf %e, %x : f32 gnn.yield %message"
    found = {
        "sum": model(*plain),
        "weighted": model("aggregate sum", weighted, scale, rows),
    }
    if width == 128 and element == "f32":
        found["sparse"] = model(*plain, techniques="sparse = true, reorder = true")
    if width == 128 and element == "f16":
        found["unspecialized"] = model(*plain, techniques="specialize = false, reorder = true")
    if width in (32, 128):
        found["mma"] = model(*plain, techniques="skip_zeros = true")
        found["hybrid"] = model(*plain, techniques="hybrid = true, reorder = true")
    # Other float32 products have a kernel of their own, which the cost model doesn't estimate.
    if width == 32 or (width >= 128 and element == "f16"):
        weight = f"tensor<{width}x{width}x{element}>"
        found["fused.product"] = model(*plain, weight, "fuse_combine = true")
        found["unfused.product"] = model(*plain, weight, "fuse_combine = false")
    return found


def attentions(heads: int, head_width: int, element: str) -> dict[str, str]:
    rows, scores = (f"tensor<?x{width}x{element}>" for width in (heads * head_width, heads))
    values = {"v": ("source", rows)}
    keys = {"k": ("source", rows), "q": ("destination", rows)}
    ends = {"a": ("source", scores), "b": ("destination", scores)}
    halves = values | ends
    seeded = halves | {"seed": ("parameter", "tensor<1xf32>")}
    dot, dropout = (text.format(heads=heads, head_width=head_width) for text in (DOT, DROPOUT))
    sums = f"tensor<?x{heads}xf32>"
    softmax = partial(model, "aggregate softmax", second=sums)
    backward = f"{dot} {BACKWARD} gnn.yield %message, %change"
    return {
        "gat": softmax(halves, f"{GAT} gnn.yield %v, %score", rows),
        "dropout": softmax(seeded, f"{GAT} {dropout} gnn.yield %message, %score", rows),
        "transformer": softmax(values | keys, f"{dot} gnn.yield %v, %score", rows),
        "sddmm": model("edge_map", keys, f"{dot} gnn.yield %score", scores),
        "backward": model("aggregate sum", keys | ends, backward, rows, second=sums),
    }


def models() -> dict[str, str]:
    """Each model's MLIR, by name. Names that differ only before a dot are rivals for one job."""
    found: dict[str, str] = {}
    for width, element in product((16, 32, 41, 64, 128, 256), ("f16", "f32")):
        found |= {f"{name}_{width}x{element}": text for name, text in sums(width, element).items()}
    for (heads, width), element in product([(1, 64), (1, 128), (4, 32), (8, 16)], ("f16", "f32")):
        for name, text in attentions(heads, width, element).items():
            found[f"{name}_{heads}x{width}x{element}"] = text
    return found
