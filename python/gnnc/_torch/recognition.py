"""Runs a model on the edges that a tensor holds now, with the best graph that is known for them.

Nothing tells when a tensor is written through `.data`, NumPy or another library, so every call
reads the edges for their fingerprint. To keep the GPU busy, it launches on the graph that it
expects before it waits for that, and launches again if it was wrong.
"""

import weakref
from collections.abc import Callable
from typing import Any, cast

import torch

from gnnc._torch import history
from gnnc._torch.adjacency import Sizes, check_adjacency, edge_list, sizes_of
from gnnc._torch.edge_check import EdgeCheck, edge_check
from gnnc._torch.graph import Graph
from gnnc._torch.history import History, Shape
from gnnc._torch.tensors import current_capture

# The graph that was used, its runner, and the outputs.
Launched = tuple[Graph, Any, list[torch.Tensor]]
Launch = Callable[[Graph], Launched]

# After a wrong guess, this many calls on the same tensor wait for the fingerprint first.
_WARY_CALLS = 64


class _Guess:
    """What a tensor held in its last call."""

    __slots__ = "graph", "history", "wary_calls"

    def __init__(self, graph: Graph, past: History, wary_calls: int = 0) -> None:
        self.graph, self.history, self.wary_calls = graph, past, wary_calls


# By a living tensor's id: what removes the entry, the tensor's state, and a guess for each use.
_guesses: dict[int, tuple[weakref.ref[torch.Tensor], object, dict[object, Any]]] = {}
# Whether a tensor's edges have ever changed while its version did not.
_has_hidden_writes = False


def release_graphs() -> None:
    """Frees the graphs and plans that gnnc has made for edge_index tensors and sparse matrices.

    Later calls make them again. A `gnnc.Graph` is not affected.
    """
    global _has_hidden_writes
    _has_hidden_writes = False
    _guesses.clear()
    history.forget_all()


def _guesses_for(adjacency: torch.Tensor, edges: torch.Tensor) -> dict[object, Any]:
    state = 0 if adjacency.is_inference() else adjacency._version, edges.shape
    key = id(adjacency)
    entry = _guesses.get(key)
    if entry is None or entry[1] != state:
        forget = _guesses.pop
        entry = _guesses[key] = weakref.ref(adjacency, lambda _: forget(key, None)), state, {}
    return entry[2]


class _Call:
    """One call's edges, whose rows are contiguous."""

    __slots__ = "check", "described", "edges", "may_prepare", "reverse", "shape"

    def __init__(self, edges: torch.Tensor, sizes: Sizes, reverse: bool) -> None:
        self.edges, self.reverse = edges, reverse
        self.shape: Shape = edges.device, sizes, edges.shape[1]
        self.described = EdgeCheck.describe(edges, sizes, reverse)
        self.check = edge_check(self.shape[0])
        # A prepared graph adds in another order, so a later call would give other bits.
        self.may_prepare = not torch.are_deterministic_algorithms_enabled()

    def oriented_edges(self) -> torch.Tensor:
        return self.edges.flip(0) if self.reverse else self.edges

    def launch_and_finish(self, launch: Launch, graph: Graph) -> tuple[Launched, bytes]:
        try:
            launched = launch(graph)
        finally:  # A bad index is the better error of the two.
            fingerprint = self.check.finish()
        return launched, fingerprint

    def history(self, fingerprint: bytes) -> History:
        past = history.history_of(self.shape, fingerprint)
        past.tensors += 1
        return past

    def look_up(self, fingerprint: bytes, wary_calls: int = 0) -> _Guess:
        past = self.history(fingerprint)
        if self.may_prepare and (graph := past.prepared()):
            past.keep(graph)
            return _Guess(graph, past, wary_calls)
        past.spend(history.SORT_PER_EDGE)
        graph = Graph._from_edges(self.oriented_edges(), self.shape[1], quick=True)
        return _Guess(graph, past, wary_calls)

    def run_new(self, launch: Launch) -> tuple[Launched, _Guess]:
        if self.edges.is_cpu or (self.may_prepare and history.is_any_prepared(self.shape)):
            self.check.start(self.described)
            guess = self.look_up(self.check.finish())
            return launch(guess.graph), guess
        graph = self.check.start_copying(self.described)
        launched, fingerprint = self.launch_and_finish(launch, graph)
        past = self.history(fingerprint)
        past.spend(history.SORT_PER_EDGE)
        return launched, _Guess(graph, past)

    def run_again(self, launch: Launch, guess: _Guess) -> tuple[Launched, _Guess]:
        global _has_hidden_writes
        self.check.start(self.described)
        if guess.wary_calls:
            guess.wary_calls -= 1
            fingerprint = self.check.finish()
        else:
            launched, fingerprint = self.launch_and_finish(launch, guess.graph)
            if fingerprint == guess.history.fingerprint:
                return launched, guess
            del launched
        if fingerprint != guess.history.fingerprint:
            _has_hidden_writes = True
            guess = self.look_up(fingerprint, _WARY_CALLS)
        return launch(guess.graph), guess

    def run(self, launch: Launch, guess: _Guess | None) -> tuple[Launched, _Guess]:
        launched, guess = self.run_again(launch, guess) if guess else self.run_new(launch)
        if self.may_prepare and guess.graph.is_quick:
            past = guess.history
            prepared = past.prepared()
            if not prepared and past.spend(launched[1].row_bytes):
                prepared = past.prepare(self.oriented_edges())
            guess.graph = prepared or guess.graph
        return launched, guess


def _captured_graph(
    adjacency: torch.Tensor, edges: torch.Tensor, use: tuple[int, Sizes, bool], capture: int
) -> Graph:
    """Nothing can wait in a capture, so the graph is quick, and each replay plans it anew.

    The calls on one tensor share that plan, unless the calls before the capture have shown that
    this program writes edges unseen. Should it still do so, their results are NaN.
    """
    known = _guesses_for(adjacency, edges)
    made_in, graph = known.get(use, (0, None))
    if made_in == capture and not (_has_hidden_writes or adjacency.is_inference()):
        graph._expect(edges)
    else:
        known[use] = _, graph = capture, Graph._from_edges(edges, use[1], quick=True)
    return cast(Graph, graph)


def on_edges(adjacency: torch.Tensor, sizes: Sizes, reverse: bool, launch: Launch) -> Launched:
    """Only an edge_index needs `sizes`. `launch` may be called twice, and must have no effects."""
    check_adjacency(adjacency)
    if adjacency.layout is not torch.strided:
        sizes = sizes_of(adjacency, reverse)
    edges = edge_list(adjacency)
    if edges.stride(1) != 1:
        edges = edges.contiguous()
    gpu = edges.get_device() if edges.is_cuda else None
    stream = 0 if gpu is None else torch._C._cuda_getCurrentRawStream(gpu)
    if stream and (capture := current_capture(gpu)):
        edges = edges.flip(0) if reverse else edges
        return launch(_captured_graph(adjacency, edges, (stream, sizes, reverse), capture))

    call, guesses = _Call(edges, sizes, reverse), _guesses_for(adjacency, edges)
    # Nothing orders a quick graph's plan before another stream's work.
    use = stream, sizes, reverse, call.may_prepare
    try:
        launched, guesses[use] = call.run(launch, guesses.get(use))
    except MemoryError:
        if not history.is_any_prepared(call.shape):
            raise
        # Nobody asked for those plans, so they must not be why a call fails.
        release_graphs()
        launched, _ = call.run(launch, None)
    return launched
