"""Small graphs, and the check of a result against PyG."""

import torch
from torch_geometric.utils import scatter

import gnnc

G_EDGES = [(0, 1), (0, 2), (1, 2)]
G_FEATURES = [1, 10, 100, 1000]
G_SUMS = [0, 1, 11, 0]


def edge_index_of(pairs, device="cpu"):
    return torch.tensor(pairs, dtype=torch.long, device=device).view(-1, 2).T


def graph_of(pairs, nodes, device):
    return gnnc.Graph.from_edge_index(edge_index_of(pairs, device), nodes)


def column(values, device, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device=device)[:, None]


def random_edges(sources, destinations, edges, device):
    """Unsorted, with duplicates, a few hubs and, if it is sparse, some empty rows."""
    skewed = (torch.rand(edges) ** 3 * destinations).long()
    return torch.stack([torch.randint(sources, (edges,)), skewed]).to(device)


def assert_matches_pyg(found, edge_index, destinations, x, weight=None, reduce="sum", grade=1e-6):
    """Each element may be off by a float32 sum's error, and one rounding to x's type."""
    messages = x.double()[edge_index[0]]
    if weight is not None:
        messages = messages * weight.double()[:, None]
    expected, magnitude = (
        scatter(values, edge_index[1], 0, destinations, reduce)
        for values in (messages, messages.abs())
    )
    assert (found.shape, found.dtype, found.device) == (expected.shape, x.dtype, x.device)
    limits = torch.finfo(x.dtype)
    allowed = grade * magnitude + limits.eps / 2 * expected.abs().clamp(min=limits.tiny)
    excess = (found.double() - expected).abs() / allowed
    assert (excess <= 1).all(), f"the error is {excess.max():.3g} times what is allowed"
