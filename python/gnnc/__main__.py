"""`python -m gnnc` prints what gnnc finds on this machine, and checks a small layer there."""

import argparse
import sys
from importlib.metadata import version

import torch
from torch import Tensor
from torch_geometric.nn import GATConv

import gnnc
from gnnc._native.capi import describe_machine
from gnnc._torch.machine import NEEDED_PARTS
from gnnc._torch.watching import Watch, current_watch

_TITLES = {
    "gpu": "GPU",
    "driver": "Driver",
    "nvrtc": "NVRTC",
    "cublaslt": "cuBLASLt",
    "cache": "Cache",
}
_TOLERANCE = 1e-4


def _with_gradient(layer: torch.nn.Module, x: Tensor, edges: Tensor) -> list[Tensor]:
    x = x.detach().requires_grad_()
    y = layer(x, edges)
    return [y.detach(), *torch.autograd.grad(y.square().sum(), x)]


def layer_error(device: torch.device) -> float:
    """How far a compiled layer and its gradient are from PyG's in float64, relative to them."""
    torch.manual_seed(0)
    x, edges = torch.randn(200, 16), torch.randint(200, (2, 1500))
    layer = GATConv(16, 8, heads=2)
    expected = _with_gradient(layer.double(), x.double(), edges)
    gnnc.accelerate(layer.to(device, torch.float32), strict=True)
    # Unwatched, a CPU would run PyG's code.
    token = current_watch.set(Watch())
    try:
        found = _with_gradient(layer, x.to(device), edges.to(device))
    finally:
        current_watch.reset(token)
    pairs = zip(found, expected, strict=True)
    return float(torch.stack([(a.cpu() - b).norm() / b.norm() for a, b in pairs]).max())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gnnc", description=__doc__)
    parser.add_argument("--gpu", type=int, default=0, help="the GPU's index (default: 0)")
    gpu = parser.parse_args().gpu
    if not 0 <= gpu < 128:
        parser.error(f"--gpu must be from 0 to 127, not {gpu}")

    parts = describe_machine(gpu)
    lines = {"gnnc": gnnc.__version__, "torch": torch.__version__}
    lines["PyG"] = version("torch-geometric")
    for name, title in _TITLES.items():
        lines[title] = parts[name].get("found") or f"none: {parts[name]['missing']}"
    for title, text in lines.items():
        print(f"{title:9}{text}")

    is_served = all("found" in parts[name] for name in NEEDED_PARTS)
    if is_served and gpu >= torch.cuda.device_count():
        print("This torch can't use the GPU. Install one that is built for CUDA.")
        is_served = False
    error = layer_error(torch.device("cuda", gpu) if is_served else torch.device("cpu"))
    is_right = error <= _TOLERANCE
    where = "on the GPU" if is_served else "in the CPU interpreter"
    verdict = "agrees with PyG" if is_right else "DIFFERS from PyG"
    print(f"{'Check':9}a compiled GATConv {verdict} {where} (relative error {error:.0e})")
    if not is_served:
        print("Without a GPU that gnnc can use, its layers run PyG's code.")
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
