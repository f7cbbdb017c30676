"""A model in MLIR as a Python function."""

from typing import Any

import torch

from gnnc._ir.builder import ELEMENT_TYPES
from gnnc._torch.adjacency import Adjacency
from gnnc._torch.dispatch import bind, check_tensors, own_text, run
from gnnc._torch.model import outline
from gnnc._torch.tensors import is_any_autocast_on


def _autocast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Under autocast, torch's ops choose the types of what they give a model. The text's win."""
    is_chosen = tensor.dtype in ELEMENT_TYPES and torch.is_autocast_enabled(tensor.device.type)
    return tensor.to(dtype) if is_chosen else tensor


class CompiledModel:
    """What `gnnc.compile` returns. `input_names` are its tensor arguments' names, in order."""

    def __init__(self, mlir_text: str) -> None:
        if not isinstance(mlir_text, str):
            raise TypeError(f"a model must be MLIR text, not {type(mlir_text).__name__}")
        self.mlir_text = mlir_text
        ports = outline(mlir_text).inputs
        self.input_names = tuple(port.name for port in ports)
        self._dtypes = tuple(port.dtype for port in ports)
        self._roles = "".join("r" if port.rows else "p" for port in ports)

    def __call__(self, graph: Adjacency, /, *tensors: torch.Tensor, **named: torch.Tensor) -> Any:
        """Returns the model's result, or a tuple if it has several."""
        if named or len(tensors) != len(self.input_names):
            tensors = tuple(bind(self.input_names, tensors, named, {}).values())
        for i, tensor in enumerate(tensors):
            if not isinstance(tensor, torch.Tensor):
                check_tensors(**{self.input_names[i]: tensor})
        if is_any_autocast_on():
            tensors = tuple([_autocast(each, self._dtypes[i]) for i, each in enumerate(tensors)])
        results = run(own_text, (self.mlir_text,), graph, None, *tensors, roles=self._roles)
        return results[0] if len(results) == 1 else tuple(results)


def compile(mlir_text: str) -> CompiledModel:
    """Checks a model, and returns it as a function `model(graph, *tensors, **tensors_by_name)`.

    The names are the arguments' `gnn.name`s. The first call for each graph, `scheduling` and set of
    inputs that require gradients compiles and plans; later ones only launch.
    """
    return CompiledModel(mlir_text)
