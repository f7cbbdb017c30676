"""One pass over an edge list, which checks its indices and takes its fingerprint."""

import ctypes
import struct
import threading

import torch

from gnnc._native.capi import Handle, check, library
from gnnc._torch.adjacency import Sizes
from gnnc._torch.errors import NodeIndexError
from gnnc._torch.graph import Graph
from gnnc._torch.tensors import GraphMemory, describe_device

_pack_edges = struct.Struct("PPqqqq").pack  # GnncEdges


class EdgeCheck:
    """`start` only enqueues, and `finish` waits for nothing that was enqueued after it."""

    def __init__(self, device: torch.device) -> None:
        self._memory = GraphMemory(device, is_quick=True)
        self._handle = Handle(
            library.gnncEdgeCheckCreate,
            describe_device(device),
            destroy=library.gnncEdgeCheckDestroy,
            outlived_by=self._memory,
        )
        self._pointer = self._handle._as_parameter_
        self._fingerprint = ctypes.create_string_buffer(16)

    @staticmethod
    def describe(edges: torch.Tensor, sizes: Sizes, reverse: bool) -> bytes:
        """For edges whose rows are contiguous, and which the caller keeps alive."""
        first, size = edges.data_ptr(), edges.itemsize
        second = first + edges.stride(0) * size
        if reverse:
            first, second = second, first
        return _pack_edges(first, second, size, edges.shape[1], *sizes)

    def start(self, edges: bytes) -> None:
        place = self._memory.enqueueing_place()
        if error := library.gnncEdgeCheckStart(place, self._pointer, edges, None):
            check(error)

    def start_copying(self, edges: bytes) -> Graph:
        """The same pass makes a quick graph. If `finish` raises, its results are worthless."""
        memory = GraphMemory(self._memory.device, is_quick=True)
        return Graph._own(library.gnncEdgeCheckStart, memory, self._pointer, edges)

    def finish(self) -> bytes:
        if error := library.gnncEdgeCheckFinish(self._pointer, self._fingerprint):
            try:
                check(error)
            except ValueError as bad_index:
                raise NodeIndexError(*bad_index.args) from None
        return self._fingerprint.raw


class _Checks(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[torch.device, EdgeCheck] = {}


_checks = _Checks()


def edge_check(device: torch.device) -> EdgeCheck:
    """This thread's own."""
    known = _checks.by_device
    return known.get(device) or known.setdefault(device, EdgeCheck(device))
