"""What the layers for typed graphs share: when they are compiled, and a linear map by type."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, fx
from torch.compiler import is_compiling

from gnnc._ir.builder import Formula, Function, promoted
from gnnc._ir.roles import LINEAR_INPUT, ROWS, roles_of
from gnnc._ir.typed import read_linear, rows_argument
from gnnc._torch.checkpointing import initialize_lazy_parts, is_checkpointed
from gnnc._torch.constants import is_intercepted
from gnnc._torch.dispatch import run
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.machine import multiplies_by_type
from gnnc._torch.tensors import active_transform, is_transformed
from gnnc._torch.typed_edges import TypedEdges, refuse_to_capture_types
from gnnc._torch.watching import interprets
from gnnc.nn._derived import twin_of
from gnnc.nn._imported import call_imported
from gnnc.nn._layer import Layer, note_fallback
from gnnc.nn._obstacles import features_obstacle, instance_obstacle, reducers_of

# PyG generates code that imports * from the module of each base class.
__all__: list[str] = []

_LINEAR_ROLES = roles_of(x=LINEAR_INPUT, weight=LINEAR_INPUT, bias=ROWS, addend=ROWS)


def is_left_to_pyg(tensor: object) -> bool:
    """Whether PyG's code is the right one to run now, on tensors like this, and so no fallback."""
    if is_compiling() or isinstance(tensor, fx.Proxy) or is_intercepted():
        return True
    return isinstance(tensor, Tensor) and tensor.is_cpu and not interprets()


def check_call(features: Collection[object], indices: Iterable[object] = ()) -> None:
    check_tensors(features, indices)
    refuse_to_capture_types(next(iter(features), None))


def check_tensors(features: Iterable[object], indices: Iterable[object]) -> None:
    """Raises UnsupportedInput unless these are plain matrices, and plain integers beside them."""
    if transform := active_transform():
        raise UnsupportedInput(f"it is called under {transform}")
    device = None
    for x in features:
        if reason := features_obstacle(x):
            raise UnsupportedInput(reason)
        assert isinstance(x, Tensor)
        device = device or x.device
        if (
            x.dim() != 2
            or x.layout is not torch.strided
            or (not is_compiling() and is_transformed([x]))
        ):
            raise UnsupportedInput("its features aren't a plain matrix of [nodes, features]")
        if x.device != device:
            raise UnsupportedInput("its features are on different devices")
    if device and not multiplies_by_type(device):
        raise UnsupportedInput("products by type need a GPU from sm_80 on")
    for each in indices:
        if not (
            type(each) is Tensor
            and each.layout is torch.strided
            and each.dtype in (torch.int32, torch.int64)
            and each.device == device
        ):
            raise UnsupportedInput("its indices aren't plain integer tensors beside its features")


def check_edges(edge_index: Tensor, edge_type: Tensor | None = None) -> None:
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise UnsupportedInput(f"edge_index must be [2, edges], not {list(edge_index.shape)}")
    if edge_type is not None and edge_type.shape != edge_index.shape[1:]:
        raise UnsupportedInput(
            f"there are {edge_index.shape[1]} edges, but edge_type is {list(edge_type.shape)}"
        )


def join_rows(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(list(tensors))


def _linear(options: tuple[str, bool], types: Any) -> str:
    endpoint, transposed = options
    x_type, weight_type, bias_type, addend_type = types
    model, formula = Function("typed_linear"), Formula()
    x = model.argument("x", *x_type)
    total, out = read_linear(model, formula, "", x, weight_type, bias_type, endpoint, transposed)
    if addend := rows_argument(model, "addend", addend_type):
        total = formula.add(total, formula.read(addend, "edge"))
    like = promoted(out, addend)
    return model.text(
        model.edges("edge_map %graph", formula, total, like) if formula.lines else out
    )


def typed_linear(
    rows: Graph | TypedEdges,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    addend: Tensor | None = None,
    *,
    gathers: bool = False,
    transposed: bool = True,
) -> Tensor:
    """`x @ weight[t] + bias[t] + addend` for each edge of `rows`, which ends at its type `t`.

    With `gathers`, an edge multiplies its source's row. `transposed` matrices are [in, out].
    """
    options = "source" if gathers else "edge", transposed
    return run(_linear, options, rows, (0, 0), x, weight, bias, addend, roles=_LINEAR_ROLES)[0]


def _linears(options: tuple[str], types: Any) -> str:
    model, results = Function("typed_linears"), []
    x = model.argument("x", *types[0])
    for part, (weight, bias) in enumerate(zip(types[1::2], types[2::2], strict=True)):
        formula = Formula()
        total, out = read_linear(model, formula, f"lin{part}.", x, weight, bias, options[0])
        results.append(model.edges("edge_map %graph", formula, total, out) if bias else out)
    return model.text(*results)


def typed_linears(
    rows: Graph, x: Tensor, maps: Sequence[Tensor | None], *, gathers: bool = False
) -> Sequence[Tensor]:
    """As `typed_linear`, for several maps. `maps` has each one's [out, in] weights and biases."""
    roles = LINEAR_INPUT + roles_of(weight=LINEAR_INPUT, bias=ROWS) * (len(maps) // 2)
    return run(_linears, ("source" if gathers else "edge",), rows, (0, 0), x, *maps, roles=roles)


def fall_back(module: Any, refusal: UnsupportedInput, pygs_call: Callable[[], Any]) -> Any:
    name, reason = type(module).__name__, refusal.args[0]
    if module._is_strict:
        raise NotImplementedError(f"{name} is strict, and this call isn't compiled: {reason}")
    note_fallback(name, reason)
    return pygs_call()


class TypedLayer(Layer):
    """A port for edges with types. `_gnnc_compiled` takes a reducer, then the call's arguments."""

    _gnnc_known_reducers: ClassVar[tuple[str, ...]] = ("sum",)
    _gnnc_takes_lists = False
    _gnnc_node_dim = 0

    def _gnnc_for_pyg(self, *arguments: Any) -> tuple[Any, ...]:
        return arguments

    def _gnnc_typed(self, sample: object, *arguments: Any) -> Any:
        """`sample` is one of the call's tensors."""
        forward = self._pyg_class.forward
        if is_left_to_pyg(sample):
            return forward(self, *self._gnnc_for_pyg(*arguments))
        if is_checkpointed():
            initialize_lazy_parts(self, lambda: self._gnnc_typed(sample, *arguments))
        try:
            if reason := instance_obstacle(self, self._pyg_class):
                raise UnsupportedInput(reason)
            reducers = reducers_of(self)
            if self._gnnc_difference(reducers) or self.flow != "source_to_target":
                return call_imported(forward, self, self._gnnc_for_pyg(*arguments), {})
            return self._gnnc_compiled(reducers[0], *arguments)
        except UnsupportedInput as refusal:
            return fall_back(self, refusal, lambda: forward(self, *self._gnnc_for_pyg(*arguments)))


class TypedModule(torch.nn.Module):
    """A port of a PyG class that is no `MessagePassing`. It comes first among the bases."""

    _pyg_class: ClassVar[Any]
    # `accelerate` sets it.
    _is_strict = False

    def __prepare_scriptable__(self) -> Any:
        """TorchScript compiles a twin that has PyG's `forward`."""
        members = vars(type(self))
        kind = members.get("_replaced_class") or members.get("_pyg_class")
        return twin_of(self, kind) if kind else self
