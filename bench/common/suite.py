"""What docs/performance.md measures, and the figures that it quotes."""

from typing import NamedTuple

SECTIONS = [
    *("cusparse", "energy", "ablation", "autotuning", "peers", "preparation", "compilation"),
    *("sddmm", "attention", "layers", "training"),  # Each of these is also a program.
]
# Their baselines take minutes to compile, so they are measured only when named.
SLOW_SECTIONS = ["models"]


class Case(NamedTuple):
    dtype: str
    width: int = 128
    weighted: bool = False

    def __str__(self) -> str:
        return f"{self.dtype}x{self.width}" + "-weighted" * self.weighted


TYPES = ["float16", "float32"]
MAIN_CASES = [Case(dtype) for dtype in TYPES]
CASES = [
    *MAIN_CASES,
    *(Case(dtype, width) for dtype in TYPES for width in (16, 41, 64, 256)),
    *(Case(dtype, weighted=True) for dtype in TYPES),
]

_USUAL = ["reorder", "tiles", "k_concat", "specialize", "c_allocation", "balance", "slabs"]
_RARE = ["hybrid", "sparse", "skip_zeros"]


def ablations(case: Case) -> list[str]:
    """Each technique off, then the rarely chosen ones on."""
    return [f"no-{name}" for name in _USUAL + _RARE] + _RARE + ["tf32"] * (case.dtype == "float32")


PREPARED_GRAPH = "reddit-like"

# The heads, and the width of each.
ATTENTION = {"dot": (1, 128), "gat": (4, 32), "gatv2": (4, 32)}
LAYERS = ["gcn", "gin"]
FUSIONS = ["", "fuse_combine", "no-fuse_combine"]

# Milliseconds at width 128, each one's best variant without its own reordering. They were measured
# once, with the peers' own code, on the GPU and CUDA named here, and bench/ doesn't rerun them.
PEERS_MEASURED_ON = "NVIDIA H100 80GB HBM3, CUDA 13.0"
PEER_NAMES = {"float16": ["FlashSparse"], "float32": ["FlashSparse TF32", "Voltrix", "TC-GNN"]}
PEERS = {
    "reddit-like": {"float16": [6.68], "float32": [14.7, 12.6, 182]},
    "reddit-like-planted": {"float16": [4.43], "float32": [8.04, 6.97, 108]},
    "proteins-like-planted": {"float16": [2.90], "float32": [5.22, 4.39, 95.3]},
    "products-like": {"float16": [12.3], "float32": [23.5, 21.8, 49.5]},
    "products-like-planted": {"float16": [6.00], "float32": [10.3, 9.24, 35.5]},
    "arxiv-like": {"float16": [0.199], "float32": [0.323, 0.340, 1.08]},
    "amazon-like-planted": {"float16": [0.301], "float32": [0.464, 0.431, 1.15]},
    "molecules-like": {"float16": [0.594], "float32": [0.834, 1.13, 1.31]},
    "mesh-like": {"float16": [0.808], "float32": [1.17, 1.25, 3.80]},
}

# The same, for attention's forward pass in float16.
ATTENTION_PEER_NAMES = {"dot": ["Fused3S", "Turbo-GNN"], "gatv2": ["Turbo-GNN"]}
ATTENTION_PEERS: dict[str, dict[str, list[float]]] = {
    "reddit-like": {"dot": [18.5, 15.9], "gatv2": [29.2]},
    "proteins-like-planted": {"dot": [7.79, 9.74], "gatv2": [18.7]},
    "products-like": {"dot": [27.8, 23.7], "gatv2": [48.8]},
    "arxiv-like": {"dot": [0.500, 0.459], "gatv2": [1.04]},
    "amazon-like-planted": {"dot": [0.744, 0.790], "gatv2": [2.08]},
    "molecules-like": {"dot": [1.03, 1.47], "gatv2": [4.95]},
    "mesh-like": {"dot": [1.99, 3.22], "gatv2": [7.09]},
}
