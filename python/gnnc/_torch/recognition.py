"""Runs a model on the edges that a tensor holds now, with the best graph that is known for them.

Nothing tells when a tensor is written through `.data`, NumPy or another library, so every call
reads the edges for their fingerprint. To keep the GPU busy, it launches on the graph that it
expects before it waits for that, and launches again if it was wrong.
"""

import weakref
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

from gnnc._torch import history
from gnnc._torch.adjacency import Sizes, check_adjacency, edge_list, sizes_of
from gnnc._torch.checkpointing import is_checkpointed
from gnnc._torch.edge_check import EdgeCheck, describe_edges, edge_check
from gnnc._torch.errors import NodeIndexError
from gnnc._torch.graph import Graph
from gnnc._torch.history import History, Shape
from gnnc._torch.tensors import current_capture

# The graph that was used, its runner, and the outputs.
Launched = tuple[Graph, Any, list[Tensor]]
Launch = Callable[[Graph], Launched]
# A stream, the sizes, whether the edges are reversed, and whether the results must be repeatable.
# Nothing orders a quick graph's plan before another stream's work, and a prepared graph adds in
# another order than a quick one.
Use = tuple[int, Sizes, bool, bool]

# After a wrong guess, this many calls on the same tensor wait for the fingerprint first.
WARY_CALLS = 64


class Guess:
    """What a tensor held in its last call."""

    __slots__ = "graph", "history", "wary_calls"

    def __init__(self, graph: Graph, past: History, wary_calls: int = 0) -> None:
        self.graph, self.history, self.wary_calls = graph, past, wary_calls

    def count_call(self, bytes_per_edge: int, prepare: Callable[[], Graph]) -> None:
        """After a call on a quick graph. Moves on to a prepared one, once that has paid."""
        prepared = self.history.prepared()
        if not prepared and self.history.spend(bytes_per_edge):
            prepared = self.history.prepare(prepare)
        self.graph = prepared or self.graph


class _Sightings:
    def __init__(self) -> None:
        # By a living tensor's id: what removes the entry, its state, and what each use has left.
        self.tensors: dict[int, tuple[weakref.ref[Tensor], tuple[Any, ...], dict[Any, Any]]] = {}
        # Whether a tensor's edges have ever changed while its version did not.
        self.has_hidden_writes = False
        # Each empties another module's cache of graphs.
        self.caches: list[Callable[[], None]] = []

    def uses_of(
        self, adjacency: Tensor, edges: Tensor, gpu: int, check: Any = check_adjacency
    ) -> dict[Any, Any]:
        version = None if adjacency.is_inference() else adjacency._version
        # `Module.to` moves a parameter, and leaves both its id and its version.
        state = version, edges.shape, edges.dtype, gpu
        key = id(adjacency)
        entry = self.tensors.get(key)
        if entry is None or entry[1] != state:
            if check:
                check(adjacency)
            forget = self.tensors.pop
            entry = weakref.ref(adjacency, lambda _: forget(key, None)), state, {}
            self.tensors[key] = entry
        return entry[2]

    def is_written(self, edges: Tensor) -> bool:
        """Whether these are a slice of edges that a call has read, and that haven't changed."""
        base = edges._base
        entry = None if base is None or self.has_hidden_writes else self.tensors.get(id(base))
        if entry is None or edges.is_inference() or entry[1][0] != edges._version:
            return False
        return any(isinstance(guess, Guess) for guess in [*entry[2].values()])


seen = _Sightings()


def release_graphs() -> None:
    """Frees the graphs and plans that gnnc has made for edge_index tensors and sparse matrices.

    Later calls make them again. A `gnnc.Graph` is not affected.
    """
    seen.tensors.clear()
    seen.has_hidden_writes = False
    history.forget_all()
    for clear in seen.caches:
        clear()


def must_repeat() -> bool:
    """Whether a later call must have this one's plan, and so neither may use a prepared graph."""
    return torch._C._get_deterministic_algorithms() or is_checkpointed()


def make_room(shape: Shape, uses: dict[Any, Any]) -> bool:
    """Frees the prepared graphs if one has this shape, and says whether it did. Nobody asked for
    them, so they must not be why a call runs out of memory."""
    if not history.is_any_prepared(shape):
        return False
    uses.clear()
    release_graphs()
    return True


class _Call:
    """A call that finds no right guess waiting."""

    def __init__(self, edges: Tensor, use: Use, check: EdgeCheck, launch: Launch) -> None:
        self.edges, self.check, self.launch = edges, check, launch
        self.stream, self.sizes, self.reverse, self.is_repeatable = use
        self.shape: Shape = check.device, self.sizes, edges.shape[1]

    def described(self) -> bytes:
        return describe_edges(self.edges, self.sizes, self.reverse)

    def oriented_edges(self) -> Tensor:
        return self.edges.flip(0) if self.reverse else self.edges

    def history(self, fingerprint: bytes) -> History:
        past = history.history_of(self.shape, fingerprint)
        past.tensors += 1
        return past

    def look_up(self, fingerprint: bytes, wary_calls: int = 0) -> Guess:
        past = self.history(fingerprint)
        if not self.is_repeatable and (graph := past.prepared()):
            past.keep(graph)
            return Guess(graph, past, wary_calls)
        past.spend(history.SORT_PER_EDGE)
        graph = Graph._from_edges(self.oriented_edges(), self.sizes, quick=True)
        return Guess(graph, past, wary_calls)

    def run_new(self, may_skip_queue: bool) -> tuple[Launched, Guess | None]:
        if self.edges.is_cpu or (not self.is_repeatable and history.is_any_prepared(self.shape)):
            self.check.start(self.described(), self.stream)
            guess = self.look_up(self.check.finish())
            return self.launch(guess.graph), guess
        if may_skip_queue and seen.is_written(self.edges) and (launched := self.run_slice()):
            return launched, None
        graph = self.check.start_copying(self.described(), (*self.sizes, self.shape[2]))
        try:
            launched = self.launch(graph)
        finally:  # A bad index is the better error of the two.
            fingerprint = self.check.finish()
        past = self.history(fingerprint)
        past.spend(history.SORT_PER_EDGE)
        return launched, Guess(graph, past)

    def run_slice(self) -> Launched | None:
        """Checks a slice, such as `trim_to_layer` makes, without waiting for the earlier layers.

        That check could miss a hidden write that is still queued. So the graph is copied in the
        stream's own order, and the fingerprint only counts towards preparing. None asks for the
        usual way instead, which also reports any bad index.
        """
        self.check.start(self.described(), self.check.side_stream)
        graph = Graph._from_edges(self.oriented_edges(), self.sizes, quick=True)
        try:
            launched = self.launch(graph)
            past = self.history(self.check.finish())
        except ValueError as error:
            try:
                graph.check()  # It takes back the graph's report, which would fail a later call.
            except ValueError:
                return None
            if isinstance(error, NodeIndexError):
                return None
            raise
        is_due = past.spend(history.SORT_PER_EDGE + launched[1].edge_bytes)
        return None if is_due and not self.is_repeatable else launched


def _captured_graph(uses: dict[Any, Any], edges: Tensor, use: Use, capture: int) -> Graph:
    """Nothing can wait in a capture, so the graph is quick, and each replay plans it anew.

    The calls on one tensor share that plan, unless the calls before the capture have shown that
    this program writes edges unseen. Should it still do so, their results are NaN.
    """
    may_share = not (seen.has_hidden_writes or edges.is_inference())
    edges = edges.flip(0) if use[2] else edges
    made_in, graph = uses.get(("captured", use), (0, None))
    if made_in == capture and may_share:
        graph._expect(edges)
    else:
        graph = Graph._from_edges(edges, use[1], quick=True)
        uses["captured", use] = capture, graph
    return cast(Graph, graph)


def _run(
    uses: dict[Any, Any], edges: Tensor, use: Use, check: EdgeCheck, launch: Launch
) -> Launched:
    stream, sizes, reverse, is_repeatable = use
    if (guess := uses.get(use)) is None:
        launched, guess = _Call(edges, use, check, launch).run_new(may_skip_queue=use not in uses)
        uses[use] = guess
    else:
        check.start(describe_edges(edges, sizes, reverse), stream)
        early = None
        try:
            if guess.wary_calls:
                guess.wary_calls -= 1
            else:
                early = launch(guess.graph)
        finally:
            fingerprint = check.finish()
        if fingerprint != guess.history.fingerprint:
            early, seen.has_hidden_writes = None, True
            guess = uses[use] = _Call(edges, use, check, launch).look_up(fingerprint, WARY_CALLS)
        launched = early or launch(guess.graph)
    if guess and not is_repeatable and guess.graph._memory.is_quick:
        guess.count_call(
            launched[1].edge_bytes,
            lambda: Graph._from_edges(edges.flip(0) if reverse else edges, sizes, quick=False),
        )
    return launched


def on_edges(adjacency: Tensor, sizes: Sizes, reverse: bool, launch: Launch) -> Launched:
    """Only an edge_index needs `sizes`. `launch` may be called twice, and must have no effects."""
    edges = adjacency
    if type(adjacency) is not Tensor or adjacency.layout is not torch.strided:
        check_adjacency(adjacency)
        if adjacency.layout is not torch.strided:
            sizes = sizes_of(adjacency, reverse)
        edges = edge_list(adjacency)
    gpu = edges.get_device()
    uses = seen.uses_of(adjacency, edges, gpu)
    if edges.stride(1) != 1:
        edges = edges.contiguous()
    stream = 0 if gpu < 0 else torch._C._cuda_getCurrentRawStream(gpu)
    use = stream, sizes, reverse, must_repeat()
    if stream and (capture := current_capture(gpu)):
        return launch(_captured_graph(uses, edges, use, capture))

    check = edge_check(edges, gpu)
    try:
        return _run(uses, edges, use, check, launch)
    except MemoryError:
        if not make_room((check.device, sizes, edges.shape[1]), uses):
            raise
    return _run(uses, edges, use, check, launch)
