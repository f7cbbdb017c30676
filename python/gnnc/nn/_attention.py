"""What the attention layers share."""

from typing import Any, NamedTuple

from torch import Tensor

from gnnc._ir.builder import Function, Value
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

    def results(self, values: Value, weights: Value | None) -> list[Value]:
        """A layer op's result types. Given `weights`, it also returns those, of that type."""
        out = values if self.concat else values.resized(values.width // self.number)
        return [out, weights.resized(self.number)] if weights else [out]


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
