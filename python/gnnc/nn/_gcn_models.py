"""The models of GCNConv, SGConv and APPNP, whose options start with those of `_Matrix`."""

from typing import Any

from gnnc._ir.builder import ELEMENT_TYPES, SCALARS, Formula, Function, Types, Value, promoted


class _Matrix:
    """The matrix of a model that multiplies by it in steps of its own.

    A `fill` of 0 adds no loops.
    """

    def __init__(
        self, model: Function, reducer: str, normalize: bool, fill: float, is_sparse: bool
    ) -> None:
        self._model, self._reducer = model, reducer
        self._weights = weights = _edge_weights(model, fill, is_sparse)
        self._graph = graph = model.self_loops(fill) if fill else "%graph"
        self.scales = ""
        if normalize:
            operands = f"{graph} edge_weight({weights})" if weights else graph
            scale = model.emit(f"gnn.gcn_scale {operands} : {SCALARS.type}", SCALARS)
            self.scales = f" row_scale({scale}) column_scale({scale})"

    def times(self, x: Value, like: Value | None = None, rounds: int = 1) -> Value:
        """If the model has dropout, the matrix has been through it `rounds` times."""
        formula = Formula()
        message = formula.read(x, "source")
        if self._weights:
            message = formula.multiply(message, formula.read(self._weights, "edge"))
        share, seed = self._model.get("dropout"), self._model.get("seed")
        message = formula.dropout(message, share, seed, rounds=rounds)
        op = f"aggregate {self._reducer} {self._graph}"
        return self._model.edges(op, formula, message, like or x, self.scales)


def _edge_weights(model: Function, fill: float, is_sparse: bool) -> Value | None:
    """A loop in an edge list keeps its weight, but one in a sparse matrix has the fill added."""
    weights = model.get("edge_weight")
    if not (weights and fill and is_sparse):
        return weights
    formula = Formula()
    weight = formula.add(formula.read(weights, "edge"), formula.on_loops(fill, 0.0))
    return model.edges("edge_map %graph", formula, weight, SCALARS)


def gcn_model(options: tuple[Any, ...], types: Types) -> str:
    model = Function("gcn", types, "x edge_weight lin.weight bias")
    reducer, normalize, fill, is_sparse, norm_dtype = options
    x, weight, bias = model["x"], model.get("lin.weight"), model.get("bias")
    norm = norm_dtype and Value("", ELEMENT_TYPES[norm_dtype], ())
    like = x.resized(model.width_after(x, "lin")) if weight else x
    sums = promoted(like, norm, model.get("edge_weight"))
    result = promoted(sums, bias)
    # Where PyG's sums are float32, a hub's may not fit float16. They always fit bfloat16.
    if weight and reducer == "sum" and x.element != "f16":
        sums = like
    attributes = f'aggr = "{reducer}", normalize = {normalize}, self_loops = {fill > 0}'.lower()
    attributes += ", improved" * (fill == 2)
    weights = _edge_weights(model, fill, is_sparse)
    operands = {"weight": weight, "bias": bias if result == sums else None, "edge_weight": weights}
    [out] = model.layer("gcn", x, [sums], attributes, **operands)
    return model.text(out if result == sums else model.sum(out, bias, like=result))


def product_model(options: tuple[Any, ...], types: Types) -> str:
    """One product with the matrix before its columns are scaled. It has options of its own."""
    reducer, fill = options
    model = Function("product", types, "x edge_weight row_scale dropout seed")
    matrix = _Matrix(model, reducer, False, fill, False)
    if scale := model.get("row_scale"):
        matrix.scales = f" row_scale({scale})"
    return model.text(matrix.times(model["x"]))


def sgc_model(options: tuple[Any, ...], types: Types) -> str:
    model = Function("sgc", types, "x edge_weight lin.weight lin.bias")
    matrix, x = _Matrix(model, *options[:4]), model["x"]
    like = x if model.get("lin.weight") else promoted(x, model.get("edge_weight"))
    for _ in range(options[4]):
        x = matrix.times(x, like)
    return model.text(model.linear(x, "lin"))


def appnp_model(options: tuple[Any, ...], types: Types) -> str:
    model = Function("appnp", types, "x edge_weight alpha dropout seed")
    matrix, x = _Matrix(model, *options[:4]), model["x"]
    like = promoted(x, model.get("edge_weight"))
    for done in range(options[4]):
        spread = matrix.times(x, like, done + 1)
        formula = Formula()
        alpha = formula.read(model["alpha"])
        kept = formula.multiply(formula.read(spread), formula.subtract(1.0, alpha))
        restart = formula.multiply(formula.read(model["x"]), alpha)
        x = model.map(formula, formula.add(kept, restart), like)
    return model.text(x)
