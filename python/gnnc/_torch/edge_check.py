"""One pass over an edge list, which checks its indices and takes its fingerprint."""

import ctypes
import functools
import struct
import threading
from collections.abc import Sequence

import torch

from gnnc._native.capi import Handle, Place, check, library
from gnnc._torch.adjacency import Sizes
from gnnc._torch.errors import NodeIndexError
from gnnc._torch.graph import Graph
from gnnc._torch.tensors import batch_memory, describe_device

_pack_edges = struct.Struct("PPqqqq").pack  # GnncEdges


def describe_edges(edges: torch.Tensor, sizes: Sizes, reverse: bool) -> bytes:
    """For edges whose rows are contiguous, and which the caller keeps alive. A vector is both
    rows."""
    first, size = edges.data_ptr(), edges.itemsize
    second = first + edges.stride(0) * size if edges.ndim == 2 else first
    if reverse:
        first, second = second, first
    return _pack_edges(first, second, size, edges.shape[-1], *sizes)


class EdgeCheck:
    """`start` only enqueues, and `finish` waits for nothing that was enqueued after it."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._handle = Handle(
            library.gnncEdgeCheckCreate,
            describe_device(device),
            destroy=library.gnncEdgeCheckDestroy,
        )
        self._pointer = self._handle._as_parameter_
        self._fingerprint = ctypes.create_string_buffer(16)
        self._places: dict[int, object] = {}

    @functools.cached_property
    def side_stream(self) -> int:
        """A cudaStream_t whose work goes ahead of what other streams have queued."""
        return int(torch.cuda.Stream(self.device, priority=-1).cuda_stream)

    def _place_of(self, stream: int) -> object:
        if (place := self._places.get(stream)) is None:
            place = ctypes.byref(Place(describe_device(self.device), stream, None))
            self._places[stream] = place
        return place

    def start(self, edges: bytes, stream: int) -> None:
        if error := library.gnncEdgeCheckStart(self._place_of(stream), self._pointer, edges, None):
            check(error)

    def mark(self, stream: int) -> None:
        if error := library.gnncEdgeCheckMark(self._place_of(stream), self._pointer):
            check(error)

    def start_at_mark(self, lists: Sequence[bytes]) -> None:
        """The pass runs beside what has been enqueued since the mark."""
        if error := library.gnncEdgeCheckStartAtMark(self._pointer, b"".join(lists), len(lists)):
            check(error)

    def start_copying(self, edges: bytes, counts: tuple[int, int, int]) -> Graph:
        """The same pass makes a quick graph. If `finish` raises, its results are worthless."""
        memory = batch_memory(self.device)
        return Graph._own(library.gnncEdgeCheckStart, memory, self._pointer, edges, counts=counts)

    def finish(self) -> bytes:
        if error := library.gnncEdgeCheckFinish(self._pointer, self._fingerprint):
            try:
                check(error)
            except ValueError as bad_index:
                raise NodeIndexError(*bad_index.args) from None
        return self._fingerprint.raw


class _Checks(threading.local):
    def __init__(self) -> None:
        self.by_gpu: dict[int, EdgeCheck] = {}


_checks = _Checks()


def edge_check(edges: torch.Tensor, gpu: int) -> EdgeCheck:
    """This thread's own. `gpu` is the edges' GPU, or -1."""
    known = _checks.by_gpu
    return known.get(gpu) or known.setdefault(gpu, EdgeCheck(edges.device))
