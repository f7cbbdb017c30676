"""What a long training run meets: ever new batches, and data loaders that fork."""

import ctypes
import gc

import pytest
import torch
from torch.utils.data import DataLoader

import gnnc
import gnnc.nn
from gnnc._torch import history
from graphs import random_edges

WIDTH = 4
# The interpreter is slow, and its graphs have no plans.
BATCHES = {"cpu": 3000, "cuda": 100_000}


def draw_batch(device):
    nodes, edges = torch.randint(8, 64, ()).item(), torch.randint(64, 256, ()).item()
    return torch.randn(nodes, WIDTH, device=device), random_edges(nodes, nodes, edges, device)


class Mallinfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_int * 10)]


def held(device):
    """Python's objects, and the bytes in use on the host and on the GPU."""
    gc.collect()
    # The resident size would also show what earlier tests have left in malloc's free lists.
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = Mallinfo
    _, _, _, _, mapped, _, _, on_heap, _, _ = mallinfo().counts
    return (
        len(gc.get_objects()),
        mapped + on_heap,
        device == "cuda" and torch.cuda.memory_allocated(),
    )


def test_memory_stays_flat_over_new_batches(device):
    # One is built in, and the other is traced.
    layers = [kind(WIDTH, WIDTH).to(device) for kind in (gnnc.nn.GCNConv, gnnc.nn.LEConv)]

    def train(batches):
        for batch in range(batches):
            with torch.autograd.set_multithreading_enabled(False):
                layers[batch % 2](*draw_batch(device)).sum().backward()

    train(history._MOST_REMEMBERED + 100)
    before = held(device)
    train(BATCHES[device])
    objects, on_host, on_gpu = (now - then for now, then in zip(held(device), before, strict=True))
    assert objects < BATCHES["cpu"] / 2  # Small caches, by size, are still filling.
    assert on_host < 8 * 2**20
    assert on_gpu < 2**20


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_loaders_work_beside_a_model(device):
    layer, on_host = (gnnc.nn.GCNConv(WIDTH, WIDTH).to(place) for place in (device, "cpu"))
    on_host.load_state_dict(layer.state_dict())
    batches = [draw_batch("cpu") for _ in range(4)]

    def run_in_worker(batch):
        x, edge_index = batch
        graph = gnnc.Graph.from_edge_index(edge_index, len(x))
        return x, edge_index, on_host(x, graph).detach()

    # The second epoch forks a process that has compiled, and has run kernels.
    for _ in range(2):
        loader = DataLoader(
            batches,
            batch_size=None,
            collate_fn=run_in_worker,
            num_workers=1,
            multiprocessing_context="fork",
            timeout=120,
        )
        for x, edge_index, expected in loader:
            found = layer(x.to(device), edge_index.to(device))
            torch.testing.assert_close(found.cpu(), expected)
