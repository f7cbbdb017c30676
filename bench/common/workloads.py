"""The benchmark's graphs: real ones from a folder, and generated stand-ins for the large ones.

A stand-in has about the node count, edge count and degree skew of the public graph that it is
named after. It is not that graph: every published figure keeps the `-like` in its name.
Community stand-ins have their node ids shuffled, so their locality has to be found by reordering;
`NAME-planted` keeps the order that they were generated in.
"""

from dataclasses import dataclass
from pathlib import Path

import scipy.sparse
import torch


@dataclass(frozen=True)
class Csr:
    """Row `i` lists, in ascending order, the nodes that send to node `i`."""

    indptr: torch.Tensor
    indices: torch.Tensor

    @property
    def nodes(self) -> int:
        return self.indptr.numel() - 1

    def edge_index(self) -> torch.Tensor:
        return torch.stack([self.indices, torch.repeat_interleave(self.indptr.diff())])


@dataclass(frozen=True)
class Communities:
    """A degree-corrected block model with two levels: groups inside communities."""

    nodes: int
    edges: int
    skew: float  # sigma of the log-normal node weights
    group: int  # nodes in a group
    community: int  # nodes in a community
    in_group: float  # share of drawn edges that stay in their group
    in_community: float  # share that go anywhere in their community


COMMUNITIES = {
    "reddit-like": Communities(232_965, 114_615_892, 1.1, 1024, 6144, 0.40, 0.40),
    "proteins-like": Communities(132_534, 79_122_504, 0.9, 1024, 16384, 0.40, 0.58),
    "products-like": Communities(2_449_029, 123_718_280, 1.2, 256, 16384, 0.55, 0.30),
    "arxiv-like": Communities(169_343, 2_315_598, 1.3, 128, 4096, 0.35, 0.35),
    "amazon-like": Communities(410_236, 4_878_874, 0.7, 32, 1024, 0.60, 0.25),
    "uniform": Communities(1_000_000, 16_000_000, 0.0, 1, 1, 0.0, 0.0),
}
STAND_INS = [*COMMUNITIES, "molecules-like", "mesh-like"]


def names(graph_dir: Path | None) -> list[str]:
    files = graph_dir.glob("*.npz") if graph_dir else []
    return sorted(path.stem for path in files) + STAND_INS


def label(name: str) -> str:
    return Path(name).name.removesuffix(".npz")


def file_of(name: str, graph_dir: Path | None) -> Path:
    return Path(name) if name.endswith(".npz") else (graph_dir or Path()) / f"{name}.npz"


def exists(name: str, graph_dir: Path | None) -> bool:
    is_generated = name in STAND_INS or name.removesuffix("-planted") in COMMUNITIES
    return is_generated or file_of(name, graph_dir).is_file()


def load(name: str, graph_dir: Path | None, seed: int = 0, device: str = "cuda") -> Csr:
    rng = torch.Generator(device).manual_seed(seed)
    if (model := COMMUNITIES.get(name.removesuffix("-planted"))) is not None:
        return communities(model, rng, shuffle=name in COMMUNITIES)
    if name == "molecules-like":
        return molecules(1_710_902, rng)
    if name == "mesh-like":
        return mesh(100, device)
    matrix = scipy.sparse.load_npz(file_of(name, graph_dir)).tocsr().sorted_indices()
    if matrix.shape[0] != matrix.shape[1]:
        raise SystemExit(f"{name} has shape {matrix.shape}, but the benchmark needs a square graph")
    return Csr(*(torch.from_numpy(a).int().to(device) for a in (matrix.indptr, matrix.indices)))


def _undirected(a: torch.Tensor, b: torch.Tensor, nodes: int) -> Csr:
    a, b = a[a != b], b[a != b]
    keys = torch.cat([a * nodes + b, b * nodes + a]).unique()
    indptr = torch.searchsorted(keys, torch.arange(nodes + 1, device=keys.device) * nodes)
    return Csr(indptr.int(), (keys % nodes).int())


def communities(model: Communities, rng: torch.Generator, shuffle: bool = True) -> Csr:
    n, device = model.nodes, rng.device
    weights = (torch.randn(n, generator=rng, device=device) * model.skew).exp()
    # Integer weights keep the running sum, and so the graph, the same from run to run.
    total = torch.nn.functional.pad((weights * 1024).long().add(1).cumsum(0), (1, 0)).double()

    def uniform(count: int) -> torch.Tensor:
        return torch.rand(count, generator=rng, device=device, dtype=torch.float64)

    def draw(low: torch.Tensor, high: torch.Tensor, count: int) -> torch.Tensor:
        point = low + uniform(count) * (high - low)
        return (torch.searchsorted(total, point, right=True) - 1).clamp(0, n - 1)

    pairs = torch.empty(0, dtype=torch.long, device=device)
    while (missing := model.edges // 2 - pairs.numel()) > model.edges // 2000:
        a = draw(total[0], total[-1], missing)
        level = uniform(missing)
        span = torch.where(level < model.in_group + model.in_community, model.community, n)
        span = torch.where(level < model.in_group, model.group, span)
        first = a // span * span
        b = draw(total[first], total[(first + span).clamp(max=n)], missing)
        pairs = torch.cat([pairs, (a.minimum(b) * n + a.maximum(b))[a != b]]).unique()
    label = (
        torch.randperm(n, generator=rng, device=device)
        if shuffle
        else torch.arange(n, device=device)
    )
    return _undirected(label[pairs // n], label[pairs % n], n)


def molecules(nodes: int, rng: torch.Generator) -> Csr:
    """A batch of 22-atom trees with a few rings."""
    atom = torch.arange(nodes, device=rng.device)
    first = atom // 22 * 22
    parent = (atom - torch.randint(1, 4, (nodes,), generator=rng, device=rng.device)).maximum(first)
    ring = atom[torch.rand(nodes, generator=rng, device=rng.device) < 0.13]
    return _undirected(
        torch.cat([atom, ring]), torch.cat([parent, (ring - 5).maximum(first[ring])]), nodes
    )


def mesh(side: int, device: str) -> Csr:
    """A cube of cells, each joined to the 26 around it."""
    cell = torch.arange(side**3, device=device).view(side, side, side)
    padded = torch.nn.functional.pad(cell, (1,) * 6, value=-1)
    shifts = [(x, y, z) for x in range(3) for y in range(3) for z in range(3)][:13]
    b = torch.cat(
        [padded[x : x + side, y : y + side, z : z + side].flatten() for x, y, z in shifts]
    )
    return _undirected(cell.flatten().repeat(13)[b >= 0], b[b >= 0], side**3)
