"""What the attention layers share. Their models write out a score only where no layer op serves."""

from typing import Any, NamedTuple

from torch import Tensor

from gnnc._ir.builder import SCALARS, Formula, Function, Value
from gnnc._torch.adjacency import Adjacency, Sizes
from gnnc._torch.errors import UnsupportedInput
from gnnc.nn._inputs import Edges, Features, Size, sides
from gnnc.nn._layer import Layer

__all__: list[str] = []

Attended = Tensor | tuple[Tensor, tuple[Adjacency, Tensor]]


def projection_names(*names: str) -> str:
    """Names for the tensors of `joined` projections. The first input is `x`."""
    inputs = ["x", *(f"{name}.x" for name in names[1:])]
    return " ".join(f"{x} {name}.weight {name}.bias" for x, name in zip(inputs, names, strict=True))


def project(model: Function, name: str) -> Value | None:
    x = model.get(f"{name}.x")
    return model.linear(x or model["x"], name) if x or model.get(f"{name}.weight") else None


def writable(sums: Tensor) -> Tensor:
    """The backward pass reads the weighted sums, but a caller may change its output in place."""
    return sums.clone() if sums.requires_grad else sums


class Heads(NamedTuple):
    number: int
    concat: bool

    def attributes(self) -> str:
        return f"heads = {self.number} : i32, concat = {str(bool(self.concat)).lower()}"

    def width(self, values: Value) -> int:
        return values.width if self.concat else values.width // self.number

    def _dropped(self, model: Function, formula: Formula, element: str) -> str:
        return formula.dropout(element, model.get("dropout"), model.get("seed"), self.number)

    def attend(
        self, model: Function, graph: str, formula: Formula, message: str, score: str, like: Value
    ) -> Value:
        message = self._dropped(model, formula, message)
        out = model.softmax_sum(graph, formula, message, score, like, self.number)
        if self.concat or self.number == 1:
            return out
        like = out.resized(self.width(out))
        total = model.emit(f"gnn.merge_heads {out} -> {like.in_f32().type}", like.in_f32())
        formula = Formula()
        return model.map(formula, formula.multiply(formula.read(total), 1 / self.number), like)

    def weights(
        self, model: Function, formula: Formula, score: str, like: Value, drops: bool = False
    ) -> Value:
        """Each edge's attention: if it `drops`, after the layer's dropout."""
        scores = model.edges("edge_map %graph", formula, score, SCALARS.resized(self.number))
        weights = model.edge_softmax(scores)
        formula = Formula()
        weight = formula.read(weights, "edge")
        weight = self._dropped(model, formula, weight) if drops else weight
        return model.edges("edge_map %graph", formula, weight, like.resized(self.number))


class Attention(Layer):
    _gnnc_known_reducers = ("sum",)
    _gnnc_takes_lists = False
    _gnnc_node_dim = 0

    def _gnnc_rows(
        self, x: Features, adjacency: Edges, size: Size = None
    ) -> tuple[Any, Any, Sizes]:
        first, second, sizes = sides(self, x, adjacency, size)
        if first.dim() != 2 or (second is not None and second.dim() != 2):
            name = type(self).__name__
            raise UnsupportedInput(f"{name} takes x as [nodes, features], with no batch")
        return first, second, sizes
