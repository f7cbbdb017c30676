"""Which edge lists have come back often enough to be prepared in full.

The rule only counts bytes, so a program makes the same choices on every run. A graph is prepared
once its calls have taken about as long as preparing will, which bounds what a wrong guess costs.
"""

import contextlib
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable

import torch

from gnnc._torch.graph import Graph

# A device, the sources and destinations, and the number of edges.
Shape = tuple[torch.device, tuple[int, int], int]

# Costs are in bytes that a gather would fetch in the same time. Compiling is the fixed part.
PRICE = 160 * 10**9
PRICE_PER_EDGE = 3000
SORT_PER_EDGE = 200

_MOST_REMEMBERED = 1024
_MOST_KEPT = 64
_KEPT_SHARE_OF_MEMORY = 8
_KEPT_ON_CPU = 2**30
_GRAPH_BYTES_PER_EDGE = 16

_lock = threading.RLock()
_histories: OrderedDict[tuple[Shape, Hashable], "History"] = OrderedDict()
# Prepared graphs that outlive their tensors, since the same edges have come in several.
_kept: OrderedDict["History", Graph] = OrderedDict()
_prepared: weakref.WeakKeyDictionary[Graph, Shape] = weakref.WeakKeyDictionary()


class History:
    """What has been done with one edge list, in whichever tensors it came."""

    __slots__ = "_spent", "fingerprint", "prepared", "shape", "tensors"

    def __init__(self, shape: Shape, fingerprint: Hashable) -> None:
        self.shape, self.fingerprint = shape, fingerprint
        self.tensors = self._spent = 0
        self.prepared: Callable[[], Graph | None] = lambda: None

    def spend(self, bytes_per_edge: int) -> bool:
        """Counts a call on a quick graph, and says whether it is time to prepare."""
        self._spent += bytes_per_edge * self.shape[2]
        return self._spent >= PRICE + PRICE_PER_EDGE * self.shape[2]

    def prepare(self, build: Callable[[], Graph]) -> Graph | None:
        # If this graph is ever dropped, another must be paid for again.
        self._spent = 0
        with contextlib.suppress(MemoryError, torch.OutOfMemoryError):
            graph = build()
            with _lock:
                self.prepared, _prepared[graph] = weakref.ref(graph), self.shape
            self.keep(graph)
            return graph
        return None

    def keep(self, graph: Graph) -> None:
        if self.tensors < 2:
            return
        room = _KEPT_ON_CPU
        if graph.device.type == "cuda":
            room = torch.cuda.get_device_properties(graph.device).total_memory
            room //= _KEPT_SHARE_OF_MEMORY
        with _lock:
            _kept[self] = graph
            _kept.move_to_end(self)
            sizes = [_GRAPH_BYTES_PER_EDGE * g.num_edges + g.plan_bytes for g in _kept.values()]
            while len(sizes) > _MOST_KEPT or sum(sizes) > room:
                del sizes[0]
                _kept.popitem(last=False)


def history_of(shape: Shape, fingerprint: Hashable) -> History:
    key = shape, fingerprint
    with _lock:
        if (history := _histories.get(key)) is not None:
            _histories.move_to_end(key)
            return history
        if len(_histories) == _MOST_REMEMBERED:
            _kept.pop(_histories.popitem(last=False)[1], None)
        return _histories.setdefault(key, History(shape, fingerprint))


def is_prepared_unasked(graph: Graph) -> bool:
    return graph in _prepared


def is_any_prepared(shape: Shape) -> bool:
    if not _prepared:
        return False
    with _lock:
        return shape in _prepared.values()


def forget_all() -> None:
    with _lock:
        _histories.clear()
        _kept.clear()
        _prepared.clear()
