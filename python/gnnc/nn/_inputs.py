"""A layer's arguments, read as PyG reads them."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch_geometric import EdgeIndex

from gnnc._torch.adjacency import Adjacency, Sizes, edge_values, sizes_of
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.graph import Graph
from gnnc._torch.pieces import SplitGraph

Edges = Adjacency | SplitGraph
Features = Tensor | Sequence[Tensor | None]
Size = Sequence[int | None] | None
Reducers = tuple[str, ...]

# A part has none, like a Graph.
matrix_values = cast(Callable[[Edges], Tensor | None], edge_values)


def is_matrix(adjacency: Edges) -> bool:
    return isinstance(adjacency, Tensor) and adjacency.layout != torch.strided


def is_reversed(layer: Any) -> bool:
    return bool(layer.flow == "target_to_source")


def is_gpu_autocast(x: Tensor) -> bool:
    return x.is_cuda and torch.is_autocast_enabled("cuda")


def fold(x: Tensor) -> Tensor:
    """Makes [..., rows, F] into [rows, ... * F]. An aggregation treats all columns alike."""
    return x if x.dim() == 2 else x.movedim(-2, 0).flatten(1)


def unfold(x: Tensor, like: Tensor) -> Tensor:
    if like.dim() == 2:
        return x
    return torch.unflatten(x, 1, (*like.shape[:-2], like.shape[-1])).movedim(0, -2).contiguous()


def edge_features(adjacency: Edges, edge_attr: Tensor | None) -> Tensor | None:
    """Without `edge_attr`, a sparse matrix's values serve, if each is a vector."""
    if edge_attr is None:
        values = matrix_values(adjacency)
        return values if values is not None and values.dim() > 1 else None
    return edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr


def edge_weights(layer: Any, adjacency: Edges, given: Tensor | None) -> Tensor | None:
    """Where PyG multiplies by a sparse matrix, it always uses that matrix's values."""
    values = matrix_values(adjacency)
    if values is not None and (given is None or layer.fuse):
        return values
    return given if given is None or given.dim() == 1 else given.reshape(-1)


def dropout_share(layer: Any) -> float:
    share = layer.dropout
    if not (isinstance(share, (float, int)) and 0 <= share <= 1):
        raise UnsupportedInput(f"dropout must be from 0 to 1, not {share}")
    return share if layer.training else 0.0


def check_single(layer: Any, x: object) -> None:
    if not isinstance(x, Tensor):
        raise UnsupportedInput(f"{type(layer).__name__} takes one tensor, not a bipartite pair")


def check_for_part(layer: Any, returns_weights: bool = False) -> None:
    if is_reversed(layer):
        option = "flow='target_to_source': flip edge_index before partitioning it"
    elif returns_weights:
        option = "return_attention_weights"
    else:
        return
    raise NotImplementedError(f"on a part of a graph, {type(layer).__name__} has no {option}")


def _node_counts(adjacency: Any, size: Size, loops: int | None) -> list[Any]:
    """The sources and destinations, or None for a side that only its features can count."""
    if isinstance(adjacency, Graph) or is_matrix(adjacency):
        return list(sizes_of(adjacency))
    if not isinstance(adjacency, EdgeIndex):
        return list(size or (None, None))
    # As in PyG, an EdgeIndex's own counts replace `size`, and grow to hold the added loops.
    return [count if count is None else max(count, loops or 0) for count in adjacency.sparse_size()]


def sides(layer: Any, x: Features, adjacency: Edges, size: Size) -> tuple[Any, Any, Sizes]:
    """The two tensors, and the counts of the nodes that send and that receive."""
    if is_reversed(layer) and is_matrix(adjacency):
        raise UnsupportedInput("flow='target_to_source' can't take a sparse matrix: transpose that")
    if isinstance(x, Tensor) and size is None and x.dim() > 1 and type(adjacency) is not EdgeIndex:
        nodes = x.shape[-2]
        return x, x, (nodes, nodes)
    if isinstance(size, Tensor):
        raise UnsupportedInput(
            f"size must be a pair of node counts, not a tensor: {type(layer).__name__} takes no "
            "edge weights or features in that position"
        )
    first, second = (x, x) if isinstance(x, Tensor) else x
    given = [features for features in (first, second) if features is not None]
    for features in given:
        if features.dim() < 2:
            shape = list(features.shape)
            raise UnsupportedInput(f"x must have shape [nodes, features], not {shape}")
    loops = None
    if getattr(layer, "add_self_loops", False) and isinstance(adjacency, EdgeIndex):
        loops = min(cast(Sizes, size) or [features.shape[-2] for features in given])

    counts = _node_counts(adjacency, size, loops)
    for side, features in enumerate(given):
        if counts[side] is not None and counts[side] != features.shape[-2]:
            raise UnsupportedInput(
                f"x[{side}] has {features.shape[-2]} rows, but the size is {counts[side]}"
            )
        counts[side] = features.shape[-2]
    sizes = counts[0], counts[0] if counts[1] is None else counts[1]
    if loops is not None and loops != min(sizes):
        raise UnsupportedInput(f"size={size} doesn't match the EdgeIndex's {sizes}")
    if isinstance(adjacency, SplitGraph) and sizes[0] != sizes[1]:
        raise ValueError(
            f"a part is not bipartite, but this has {sizes[0]} sources and {sizes[1]} "
            "destinations: give both the rows that `part.nodes` lists"
        )
    if is_reversed(layer) and sizes[0] != sizes[1]:
        # PyG has two implementations of this, which disagree on which side sends.
        raise UnsupportedInput(
            "flow='target_to_source' needs as many sources as destinations: flip edge_index"
        )
    return first, second, sizes
