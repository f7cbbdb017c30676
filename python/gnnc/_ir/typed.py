"""The ops on graphs whose edges have types. Each type's matrix is [in, out], as PyG stores it."""

import math

from gnnc._ir.builder import SCALARS, Formula, Function, Type, Value


def derive(model: Function, op: str, graph: str = "%graph") -> str:
    return model.emit(f"gnn.{op} {graph}", SCALARS).name


def rows_argument(model: Function, name: str, given: Type | None) -> Value | None:
    """A tensor whose rows are flattened. None if it isn't given."""
    if given is None:
        return None
    dtype, (_, *shape), given_as = given
    return model.argument(name, dtype, (None, math.prod(filter(None, shape))), given_as)


class Matrices:
    """A model's argument with a matrix for each type: [types, in, out], or with blocks between.

    It is added to the model, unless its `value` is given.
    """

    def __init__(self, model: Function, name: str, given: Type, value: Value | None = None) -> None:
        dtype, shape, given_as = given
        sizes = [size or 0 for size in shape[1:]]
        if 0 in sizes:
            raise ValueError(f"{name} has no values, with a size of 0 in its shape")
        self._model, self._name = model, name
        self._blocks = math.prod(sizes[:-2])
        self.inputs, self.outputs = (self._blocks * size for size in sizes[-2:])
        self.value = value or model.argument(name, dtype, (None, math.prod(sizes)), given_as)

    def multiply(self, types: str, endpoint: str, x: Value, transposed: bool = True) -> Value:
        """`types` is a graph whose destinations are the types."""
        inputs, outputs = (self.inputs, self.outputs)[:: 1 if transposed else -1]
        if self.value.element != x.element:
            raise ValueError(
                f"{self._name} is {self.value.element}, but is given {x.element} features: "
                "convert either, or use autocast"
            )
        if x.width != inputs:
            raise ValueError(f"{self._name} takes {inputs} features, but is given {x.width}")
        like = x.resized(outputs)
        return self._model.emit(
            f"gnn.typed_combine {types}, {endpoint} {x.name}, {self.value.name} "
            f"{'transposed ' * transposed}blocks {self._blocks} "
            f": {x.type}, {self.value.type} -> {like.type}",
            like,
        )


def read_linear(
    model: Function,
    formula: Formula,
    prefix: str,
    x: Value,
    weight: Type,
    bias: Type | None,
    endpoint: str = "edge",
    transposed: bool = False,
    graph: str = "%graph",
) -> tuple[str, Value]:
    """On a `graph` from rows to their types: an element of `x` times its type's weight plus its
    bias, and the product. The two become the model's next arguments."""
    product = Matrices(model, f"{prefix}weight", weight).multiply(graph, endpoint, x, transposed)
    total = formula.read(product, "edge")
    if biases := rows_argument(model, f"{prefix}bias", bias):
        total = formula.add(total, formula.read(biases, "destination"))
    return total, product


def reduce_each_type(
    model: Function,
    reducer: str,
    x: Value,
    matrices: Matrices | None,
    like: Value,
    edge_weight: Value | None = None,
    transposed: bool = True,
) -> Value:
    """For each destination: reduces each type's edges, multiplies, and adds the types up."""
    into = derive(model, "into_pairs")
    if reducer not in ("sum", "mean"):
        formula = Formula()
        message = formula.read(x, "source")
        if edge_weight:
            message = formula.multiply(message, formula.read(edge_weight, "edge"))
        rows = model.edges(f"aggregate {reducer} {into}", formula, message, x)
        pairs = derive(model, "from_pairs")
        if matrices:
            rows = matrices.multiply(derive(model, "by_type", pairs), "edge", rows, transposed)
        formula = Formula()
        return model.edges(f"aggregate sum {pairs}", formula, formula.read(rows, "source"), like)

    if reducer == "mean":
        formula = Formula()
        count = model.degree(into)
        share = formula.op(
            "arith.divf {}, {} : f32",
            formula.read(edge_weight, "edge") if edge_weight else 1.0,
            formula.read(count, "destination"),
        )
        edge_weight = model.edges(f"edge_map {into}", formula, share, SCALARS)
    formula = Formula()
    if matrices:
        products = matrices.multiply(derive(model, "by_type"), "source", x, transposed)
        message = formula.read(products, "edge")
    else:
        message = formula.read(x, "source")
    if edge_weight:
        message = formula.multiply(message, formula.read(edge_weight, "edge"))
    return model.edges("aggregate sum %graph", formula, message, like)
