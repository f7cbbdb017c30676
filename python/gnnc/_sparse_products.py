"""Modules that multiply by a torch sparse matrix, as in `torch.spmm(adjacency, x)`.

Dynamo can't trace a sparse tensor. So their code runs as it is, and only those products are gnnc's.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.overrides import TorchFunctionMode

from gnnc._code_words import methods_with_sparse_products
from gnnc._ir.builder import ELEMENT_TYPES
from gnnc._torch.adjacency import SPARSE_LAYOUTS
from gnnc._torch.checkpointing import is_checkpointed
from gnnc._torch.constants import is_intercepted
from gnnc._torch.machine import gpu_obstacle
from gnnc._torch.tensors import active_transform, autocast_types
from gnnc._torch.watching import interprets
from gnnc.nn._derived import class_like, members_replacing, twin_of
from gnnc.ops import spmm

_PRODUCTS = {
    torch.spmm,
    torch.sparse.mm,
    torch.mm,
    torch.matmul,
    Tensor.mm,
    Tensor.matmul,
    Tensor.__matmul__,
}
_PLAIN = Tensor, torch.nn.Parameter


def _is_ours(matrix: Any, x: Any) -> bool:
    """A learned matrix isn't: some of torch's products give it a gradient where it has no entry."""
    return (
        type(matrix) in _PLAIN
        and type(x) in _PLAIN
        and matrix.layout in SPARSE_LAYOUTS
        and x.layout is torch.strided
        and (matrix.dim(), matrix.dense_dim(), x.dim()) == (2, 0, 2)
        and (matrix.shape[1], matrix.dtype, matrix.device) == (x.shape[0], x.dtype, x.device)
        and x.dtype in ELEMENT_TYPES
        and not (matrix.requires_grad or is_intercepted() or active_transform() or autocast_types())
        # Its recomputation may run outside the method, and must save the same tensors.
        and not is_checkpointed()
        and (not gpu_obstacle(x.device.index) if x.is_cuda else x.is_cpu and interprets())
    )


class _SparseProducts(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, _types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if function in _PRODUCTS and len(args) == 2 and not kwargs and _is_ours(*args):
            return spmm(*args)
        return function(*args, **kwargs or {})


def _with_our_products(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return method(*args, **kwargs)
        with _SparseProducts():
            return method(*args, **kwargs)

    return call


@functools.cache
def sparse_class(kind: Any) -> Any:
    """A subclass with the same name and members, whose methods' sparse products are compiled."""
    names = methods_with_sparse_products(kind)
    members: dict[str, Any] = {name: _with_our_products(getattr(kind, name)) for name in names}
    members |= members_replacing(kind, sparse_class) | {"_gnnc_multiplies": True}
    members["__prepare_scriptable__"] = lambda module: twin_of(module, kind)
    return class_like(kind, (kind,), members)
