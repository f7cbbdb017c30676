"""Reading a graph from a file, with the readers that the command-line tools use."""

import ctypes
import dataclasses
import operator
import os
import sys
from collections.abc import Sequence
from typing import Literal, get_args

import torch

from gnnc._native import capi
from gnnc._torch.graph import Graph
from gnnc._torch.graph import node_count as checked_count

# In the order of GnncDirection.
Direction = Literal["auto", "forward", "reverse", "both"]


@dataclasses.dataclass(frozen=True, eq=False)
class GraphFile:
    """What `read_graph` found. Its tensors are on the CPU, with edges in the file's order."""

    edge_index: torch.Tensor
    """int64, of shape [2, edges]: the sources, then the destinations."""
    edge_weight: torch.Tensor | None
    """Of torch's default dtype, or None if the file has no weights."""
    num_sources: int
    num_destinations: int
    labels: list[str] | None = dataclasses.field(repr=False)
    """After relabelling, each node's id in the file."""
    assumptions: list[str]
    edge_type: torch.Tensor | None = None
    """int64, or None if the file has no types."""
    num_types: int | None = None
    type_labels: list[str] | None = dataclasses.field(default=None, repr=False)
    """Each type's name, if the file has names."""

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    def graph(self, device: torch.device | str = "cpu") -> Graph:
        counts = self.num_sources, self.num_destinations
        types = None if self.edge_type is None else self.edge_type.to(device)
        return Graph.from_edge_index(
            self.edge_index.to(device), counts, edge_type=types, num_types=self.num_types
        )


def _copy(address: int | None, count: int, dtype: torch.dtype) -> torch.Tensor:
    tensor = torch.empty(count, dtype=dtype, device="cpu")
    if address:
        ctypes.memmove(tensor.data_ptr(), address, tensor.nbytes)
    return tensor


def _narrowed(weights: torch.Tensor, path: str | os.PathLike[str]) -> torch.Tensor:
    narrowed = weights.to(torch.get_default_dtype())
    overflowed = weights[narrowed.isinf() & weights.isfinite()]
    if len(overflowed):
        raise ValueError(
            f"{os.fspath(path)}: the weight {overflowed[0].item()} doesn't fit in "
            f"{narrowed.dtype}, torch's default dtype"
        )
    return narrowed


def _lines(text: bytes) -> list[str]:
    return text.decode(errors="surrogateescape").split("\n")[:-1]


def _column_numbers(columns: Sequence[int] | None) -> list[int]:
    if columns is None:
        return []
    if len(columns) not in (2, 3) or not all(
        hasattr(column, "__index__") and 1 <= column < 2**31 for column in columns
    ):
        raise ValueError(
            f"columns must be 2 or 3 numbers that count from 1, such as (1, 2), not {columns!r}"
        )
    return [operator.index(column) for column in columns]


def read_graph(
    path: str | os.PathLike[str],
    *,
    index_base: int | None = None,
    nodes: int | None = None,
    direction: Direction = "auto",
    relabel: bool = False,
    columns: Sequence[int] | None = None,
    header_lines: int | None = None,
    type_column: int | None = None,
    types: int | None = None,
    quiet: bool = False,
) -> GraphFile:
    """Reads an edge list, Matrix Market, a SciPy `.npz`, or an `edge_index` in a tensor file.

    The options are the tools' flags of the same names. What had to be assumed is printed to
    standard error, unless `quiet`. A file that is missing or malformed raises ValueError.
    """
    if direction not in get_args(Direction):
        raise ValueError(f"direction must be one of {get_args(Direction)}, not {direction!r}")
    if index_base not in (None, 0, 1):
        raise ValueError(f"index_base must be 0 or 1, not {index_base!r}")
    counts = {"header_lines": header_lines, "type_column": type_column, "types": types}
    for name, count in counts.items():
        if count is not None and not 0 <= count < 2**63:
            raise ValueError(f"{name} must be a count, not {count!r}")
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("the path has a null character")
    options = capi.ReadOptions(direction=get_args(Direction).index(direction), relabel=relabel)
    if index_base is not None:
        options.index_base = ctypes.pointer(ctypes.c_int64(operator.index(index_base)))
    if nodes is not None:
        options.node_count = ctypes.pointer(ctypes.c_int64(checked_count(nodes)))
    numbers = _column_numbers(columns)

    library = capi.library
    handle = capi.Handle(
        library.gnncGraphFileReadTable,
        encoded,
        options,
        (ctypes.c_int64 * len(numbers))(*numbers),
        len(numbers),
        *[None if n is None else ctypes.c_int64(operator.index(n)) for n in counts.values()],
        destroy=library.gnncGraphFileDestroy,
    )
    file = ctypes.cast(handle._as_parameter_, ctypes.POINTER(capi.GraphFile)).contents
    ends = [_copy(end, file.edge_count, torch.int32) for end in (file.sources, file.destinations)]
    weights = None
    if file.weights:
        weights = _narrowed(_copy(file.weights, file.edge_count, torch.float64), path)
    labels = _lines(ctypes.string_at(file.labels, file.labels_size)) if relabel else None
    assumptions = _lines(file.assumptions)
    is_typed = file.type_count >= 0
    if not quiet:
        for assumption in assumptions:
            print(f"note: {os.fspath(path)}: {assumption}", file=sys.stderr)
    return GraphFile(
        torch.stack(ends).long(),
        weights,
        file.source_count,
        file.destination_count,
        labels,
        assumptions,
        _copy(file.types, file.edge_count, torch.int32).long() if is_typed else None,
        file.type_count if is_typed else None,
        _lines(ctypes.string_at(file.type_labels, file.type_labels_size)) or None,
    )
