"""What one process can test: partitioning, the parts' files, and the benchmarks."""

import json

import numpy as np
import pytest
import torch
import torch.distributed as dist

import billion
import distributed as example
import gnnc
import halo
from common import workloads
from gnnc._torch.program import Program
from gnnc.distributed import _exchange, _loading, _partition, find_owners, load, partition
from graphs import random_edges

EDGES = torch.tensor([[0, 0, 1], [1, 2, 2]])


@pytest.fixture
def _one_rank(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


def test_parts_are_balanced_and_cut_little():
    edge_index = example.generate(4000).edge_index
    owners = find_owners(edge_index, 4000, 4)
    assert owners.equal(find_owners(edge_index.int(), 4000, 4))
    volumes = halo.count(edge_index, owners, 4)
    assert max(volumes.nodes) < 1.05 * 1000
    assert max(volumes.edges) < 1.05 * 8000
    # A tenth of the edges go anywhere, and three quarters of those must cross.
    assert volumes.cut_edges < 0.09 * 32000


@pytest.mark.parametrize(("nodes", "edges"), [(0, 0), (3, 9), (40, 0), (40, 2000)])
def test_partitions_any_graph(tmp_path, nodes, edges):
    edge_index = random_edges(max(nodes, 1), nodes, edges, "cpu")
    partition(tmp_path, edge_index, nodes, 5)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        f"part-{rank}-of-5.npz" for rank in range(5)
    ]
    assert len(find_owners(edge_index, nodes, 5).unique()) == min(nodes, 5)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((EDGES, 2, 2), {}, "edge_index holds 2, but there are 2 nodes"),
        ((-EDGES, 3, 2), {}, "edge_index holds -2"),
        ((EDGES.float(), 3, 2), {}, "int32 or int64, not torch.float32"),
        ((EDGES.T, 3, 2), {}, r"shape \[2, edges\]"),
        ((EDGES, 3, 0), {}, "parts must be at least 1"),
        ((EDGES, 3, 2), {"owners": torch.tensor([0, 1, 2])}, "owners holds 2"),
        ((EDGES, 3, 2), {"owners": torch.tensor([0, 1])}, r"owners must have shape \[3\]"),
        ((EDGES, 4, 2), {"node_data": {"x": torch.ones(3)}}, r"node_data\['x'\] .* 4 rows"),
        ((EDGES, 3, 2), {"edge_data": {"w": [1, 2, 3]}}, r"edge_data\['w'\] must be a torch"),
    ],
)
def test_refuses_bad_input(tmp_path, arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        partition(tmp_path, *arguments, **options)
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_the_earlier_parts(tmp_path, monkeypatch):
    partition(tmp_path, EDGES, 3, 2)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    write = _partition.write

    def fill_the_disk(path, stored):
        write(path, stored)
        if stored.identity.rank == 1:
            raise OSError("No space left on device")

    monkeypatch.setattr(_partition, "write", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        partition(tmp_path, EDGES.flip(0), 3, 2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.usefixtures("_one_rank")
def test_damage_raises_or_changes_nothing(tmp_path):
    x = torch.randn(3, 40)
    partition(tmp_path, EDGES, 3, 1, node_data={"x": x})
    path = tmp_path / "part-0-of-1.npz"
    whole, errors = path.read_bytes(), []
    for i in range(0, len(whole), 37):
        for damaged in whole[:i], whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :]:
            path.write_bytes(damaged)
            try:
                part = load(tmp_path)
            except ValueError as error:
                errors.append(str(error))
                continue
            assert gnnc.ops.spmm(part.graph, part.node_data["x"]).equal(gnnc.ops.spmm(EDGES, x))
    assert len(errors) > len(whole) / 37
    assert all(f"{path} is damaged" in error for error in errors)


@pytest.mark.usefixtures("_one_rank")
def test_refuses_other_files(tmp_path):
    partition(tmp_path, EDGES, 3, 2)
    path = (tmp_path / "part-1-of-2.npz").rename(tmp_path / "part-0-of-1.npz")
    with pytest.raises(ValueError, match="holds part 1 of 2"):
        load(tmp_path)
    header = json.dumps({"format": "gnnc-part", "version": 2}).encode()
    np.savez(path, header=np.frombuffer(header, np.uint8))
    with pytest.raises(ValueError, match="version 2, but this gnnc reads gnnc-part version 1"):
        load(tmp_path)
    np.savez(path, header=np.array([{}]))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        load(tmp_path)


@pytest.mark.usefixtures("_one_rank")
@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv"])
def test_both_passes_aggregate_during_the_exchange(tmp_path, monkeypatch, name):
    partition(tmp_path, EDGES, 3, 1)
    part, layer, x = load(tmp_path), getattr(gnnc.nn, name)(4, 2), torch.ones(3, 4)
    with torch.inference_mode():  # Nothing that this makes may spoil training.
        layer(x, part)
    events = []

    def watch(owner, method):
        original = getattr(owner, method)
        monkeypatch.setattr(
            owner, method, lambda *a, **k: events.append(method) or original(*a, **k)
        )

    watch(_exchange._Transfer, "start")
    watch(_exchange._Transfer, "finish")
    watch(Program, "run")
    layer(x, part).sum().backward()
    overlapped = ["start", "run", "finish", "run"]
    assert events == [*overlapped, "run", *overlapped]


@pytest.mark.usefixtures("_one_rank")
def test_a_hubs_sum_is_scaled_before_it_is_narrowed(tmp_path, device):
    leaves = torch.arange(1, 900)
    partition(tmp_path, torch.stack([leaves, 0 * leaves]), 900, 1)
    x = torch.full((900, 1), 100.0, dtype=torch.float16, device=device)
    hub = gnnc.nn.APPNP(1, 0.0)(x, load(tmp_path, device))[0].item()
    assert hub == pytest.approx(899 * 100 / 30 + 100 / 900, rel=1e-3)


@pytest.mark.usefixtures("_one_rank")
def test_refuses_a_pair_that_would_broadcast(tmp_path):
    partition(tmp_path, EDGES, 3, 1)
    x = torch.ones(3, 4)
    with pytest.raises(ValueError, match="3 sources and 1 destinations"):
        gnnc.nn.SAGEConv(4, 2)((x, x[:1]), load(tmp_path))


@pytest.mark.usefixtures("_one_rank")
def test_loads_onto_the_gpu_if_torch_chose_nccl(tmp_path, monkeypatch):
    partition(tmp_path, EDGES, 3, 1)
    monkeypatch.setattr(dist, "get_backend", lambda _: "undefined")
    monkeypatch.setattr(dist, "get_backend_config", lambda _: "cuda:nccl")
    monkeypatch.setattr(_loading, "_gather", lambda digest, *_: [digest])
    monkeypatch.setattr(_loading, "Part", lambda _stored, device, _group: device)
    assert load(tmp_path) == torch.device("cuda")


def test_loading_needs_a_process_group(tmp_path):
    with pytest.raises(RuntimeError, match="init_process_group"):
        load(tmp_path)


@pytest.mark.usefixtures("_one_rank")
def test_the_example_notices_a_wrong_gradient(monkeypatch):
    part = example.make_part(50, torch.device("cpu"))
    example.train("sage", part, 1, check=True)
    part.num_parts = 1.001
    with pytest.raises(SystemExit, match="differs from one process"):
        example.train("sage", part, 1, check=True)


def test_the_halo_benchmark_runs(monkeypatch, capsys):
    small = workloads.Communities(2048, 16000, 0.5, 16, 128, 0.5, 0.4)
    monkeypatch.setitem(workloads.COMMUNITIES, "small", small)
    halo.main(["small"])
    assert capsys.readouterr().out.count("\n| 64 | ") == 2


def test_the_largest_benchmark_checks_each_row(monkeypatch, capsys):
    arguments = ["--edges=20000", "--width=4", "--device=cpu"]
    billion.main(arguments)
    assert capsys.readouterr().out.count("every row is exact") == 2
    spmm = gnnc.ops.spmm

    def one_wrong(graph, x):
        out = spmm(graph, x).clone()
        out[-1, -1] += 1
        return out

    monkeypatch.setattr(gnnc.ops, "spmm", one_wrong)
    with pytest.raises(SystemExit, match="1 of 400 rows"):
        billion.main(arguments)
