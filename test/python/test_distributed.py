"""Layers on the parts of a graph, on three ranks, against one process."""

import copy
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import halo
import ranks
from gnnc import nn
from gnnc.distributed import find_owners, partition
from layer_cases import EVERY_LAYER, inputs_for

RANKS, NODES = 3, 60
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def started():
    pools = []
    yield pools
    for pool in pools:
        pool.stop()


@pytest.fixture
def pool(started, tmp_path):
    if not (started and started[-1].are_alive()):
        started.append(ranks.Ranks(RANKS, tmp_path / "store"))
    return started[-1]


def make_graph():
    """Three directed clusters with a few edges between them, but none into the second. There are
    duplicates, several loops on one node, and two isolated nodes."""
    rng = torch.Generator().manual_seed(0)
    within = torch.randint(19, (2, 240), generator=rng) + torch.arange(240) % 3 * 20
    between = torch.randint(19, (2, 24), generator=rng)
    between += 20 * torch.tensor([[1, 2, 1, 0], [0, 0, 2, 2]]).repeat(1, 6)
    loops = torch.cat([between[1, :4], torch.tensor([3, 3, 25, 59])]).repeat(2, 1)
    edge_index = torch.cat([within, between, between[:, :5], loops, loops[:, :2]], 1)
    edge_index = edge_index[:, torch.randperm(edge_index.shape[1], generator=rng)]
    count = edge_index.shape[1]
    nodes = {"x": torch.randn(NODES, 5, generator=rng)}
    nodes["gradient"] = torch.randn(NODES, 8, generator=rng)
    edges = {"weight": torch.rand(count, generator=rng) + 0.1}
    edges["attr"] = torch.randn(count, 3, generator=rng)
    return edge_index, nodes, edges


EDGE_INDEX, NODE_DATA, EDGE_DATA = make_graph()
OWNERS = {
    "metis": None,
    "scattered": torch.arange(NODES) % RANKS,
    # Rank 1 has no nodes, and rank 2 has no halo.
    "lopsided": (torch.arange(NODES) // 20 == 1) * 2,
}


def save(folder, owners=None, parts=RANKS, node_data=NODE_DATA):
    options = {"node_data": node_data, "edge_data": EDGE_DATA, "owners": owners}
    partition(folder, EDGE_INDEX, NODES, parts, **options)
    return folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: save(tmp_path_factory.mktemp(name), owners) for name, owners in OWNERS.items()}


def every(name):
    arguments, options = EVERY_LAYER[name]
    return getattr(nn, name)(*copy.deepcopy(arguments), **options)


# A function that makes the layer, and the edge data that it takes.
CASES = {
    **{
        name: (lambda name=name: every(name), "attr" if "edge_dim" in options else None)
        for name, (_, options) in EVERY_LAYER.items()
    },
    "gcn-weighted": (lambda: nn.GCNConv(5, 7, improved=True), "weight"),
    "gcn-no-loops": (lambda: nn.GCNConv(5, 3, add_self_loops=False), None),
    "gcn-weighted-no-loops": (lambda: nn.GCNConv(5, 3, add_self_loops=False), "weight"),
    "gcn-raw": (lambda: nn.GCNConv(5, 3, normalize=False), "weight"),
    "gcn-mean": (lambda: nn.GCNConv(5, 7, aggr="mean"), "weight"),
    "gcn-max": (lambda: nn.GCNConv(5, 7, aggr="max"), None),
    "gcn-cached": (lambda: ranks.Twice(nn.GCNConv(5, 5, cached=True)), "weight"),
    "gcn-batched": (lambda: ranks.Batched(nn.GCNConv(5, 3)), None),
    "sage-wider": (lambda: nn.SAGEConv(5, 7, normalize=True, project=True), None),
    "sage-no-root": (lambda: nn.SAGEConv(5, 3, "max", root_weight=False), None),
    "sage-batched-list": (lambda: ranks.Batched(nn.SAGEConv(5, 3, ["mean", "min", "var"])), None),
    "graphconv-mean": (lambda: nn.GraphConv(5, 3, "mean"), "weight"),
    "gat-twice": (lambda: ranks.Twice(nn.GATConv(5, 5, heads=2, concat=False)), None),
    "gat-no-loops": (lambda: nn.GATConv((5, 5), 3, add_self_loops=False, bias=False), None),
    "gat-fill": (lambda: nn.GATConv(5, 3, edge_dim=3, fill_value="max"), "attr"),
    "gatv2-shared": (lambda: nn.GATv2Conv(5, 3, share_weights=True), None),
    "appnp-weighted": (lambda: nn.APPNP(3, torch.nn.Parameter(torch.tensor(0.2))), "weight"),
    "appnp-dropout": (lambda: nn.APPNP(2, 0.2, dropout=1.0), None),
    "own-op": (ranks.OwnOp, "weight"),
}


def assert_equals_one_process(
    pool, folder, layer, edge, device, dtype=torch.float32, tolerance=1e-5
):
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    outcomes = pool.run(ranks.on_part, folder, layer, edge, dtype, device)
    data = NODE_DATA | ({"edge": EDGE_DATA[edge]} if edge else {})
    data = {key: tensor.to(device, dtype) for key, tensor in data.items()}
    expected = ranks.differentiate(layer.to(device, dtype), EDGE_INDEX.to(device), data)

    found = {key: torch.zeros(tensor.shape) for key, tensor in expected.items()}
    for nodes, edges, (results,) in outcomes:
        assert {k: v.dtype for k, v in results.items()} == {k: v.dtype for k, v in expected.items()}
        for key, tensor in results.items():
            found[key][{"out": nodes, "x": nodes, "edge": edges}.get(key, ...)] += tensor
    for key, tensor in expected.items():
        allowed = tolerance * max(1.0, float(tensor.abs().max()))
        assert (found[key] - tensor).abs().max() <= allowed, key


@pytest.mark.parametrize("owners", OWNERS)
@pytest.mark.parametrize("case", CASES)
def test_equals_one_process(pool, folders, case, owners, device):
    make, edge = CASES[case]
    assert_equals_one_process(pool, folders[owners], make(), edge, device)


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATv2Conv", "AGNNConv"])
def test_narrow_types(pool, folders, name, device):
    folder, edge = folders["metis"], CASES[name][1]
    assert_equals_one_process(pool, folder, every(name), edge, device, torch.float16, 4e-3)
    assert_equals_one_process(
        pool, folder, ranks.Autocast(every(name)), edge, device, tolerance=3e-2
    )


@pytest.mark.parametrize("name", ["GCNConv", "GATConv", "APPNP"])
def test_only_some_ranks_need_a_gradient(pool, folders, name):
    layer = getattr(nn, name)(*EVERY_LAYER[name][0]).requires_grad_(name != "GCNConv")
    x = NODE_DATA["x"].clone().requires_grad_()
    layer(x, EDGE_INDEX).square().sum().backward()
    job = ranks.some_need_gradients, folders["scattered"], layer
    (nodes, gradient), *others = pool.run(*job, True)
    torch.testing.assert_close(gradient, x.grad[nodes])
    assert [gradient for _, gradient in others] == [None] * (RANKS - 1)
    error, *_ = pool.outcomes(*job, False)
    assert "another rank made this call under no_grad" in str(error)


def test_runs_under_torch_compile(pool, folders):
    assert_equals_one_process(pool, folders["metis"], ranks.Compiled(every("GCNConv")), None, "cpu")


def test_each_run_has_the_same_bits(pool, folders, device):
    layer = ranks.Twice(nn.GATConv(5, 5))
    for *_, runs in pool.run(
        ranks.on_part, folders["scattered"], layer, None, torch.float32, device, 3
    ):
        torch.testing.assert_close(runs[1:], runs[:-1], rtol=0, atol=0)


@pytest.mark.parametrize("name", EVERY_LAYER)
def test_data_parallel_averages_gradients(pool, name, device):
    layer, batches = ranks.After(every(name)), []
    for rank in range(RANKS):
        inputs = inputs_for(name, nodes=20 + rank)
        batches.append(dict(zip(["x", "edge_index", "edge"], inputs, strict=False)))
        batches[-1]["gradient"] = torch.randn(20 + rank, 8)
    outcomes = pool.run(ranks.data_parallel, layer, batches, device)
    alone = [ranks.differentiate(layer, batch["edge_index"], batch) for batch in batches]
    for key, _ in layer.named_parameters():
        mean = torch.stack([each[key] for each in alone]).mean(0)
        for found in outcomes:
            torch.testing.assert_close(found[f"module.{key}"], mean, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("layer", "options", "named"),
    [
        (nn.GCNConv(5, 3, flow="target_to_source"), {}, "GCNConv has no flow"),
        (nn.SAGEConv(5, 3, flow="target_to_source"), {}, "SAGEConv has no flow"),
        (nn.AGNNConv(flow="target_to_source"), {}, "AGNNConv has no flow"),
        (nn.GATConv(5, 3), {"return_attention_weights": True}, "GATConv has no return_att"),
        (nn.TransformerConv(5, 3), {"return_attention_weights": True}, "Conv has no return_att"),
    ],
)
def test_names_what_is_unsupported(pool, folders, layer, options, named):
    for error in pool.outcomes(ranks.call, folders["metis"], layer, 0, options):
        assert isinstance(error, NotImplementedError)
        assert named in str(error)


@pytest.mark.parametrize("name", ["GCNConv", "GINConv", "GATConv"])
def test_refuses_other_rows(pool, folders, name):
    for error in pool.outcomes(ranks.call, folders["metis"], every(name), 1, {}):
        assert isinstance(error, ValueError)
        assert "`part.nodes`" in str(error)
    weights = {"edge_weight": EDGE_DATA["weight"]}
    for error in pool.outcomes(ranks.call, folders["metis"], every("GCNConv"), 0, weights):
        assert "`part.edges`" in str(error)


def test_a_part_has_its_own_rows_and_halo(pool, tmp_path):
    data = {'../"é\n': torch.randn(NODES, 2).bfloat16(), "header": torch.rand(NODES) < 0.5}
    outcomes = pool.run(ranks.describe, save(tmp_path / "parts", node_data=data))
    owners = find_owners(EDGE_INDEX, NODES, RANKS)
    volumes = halo.count(EDGE_INDEX, owners, RANKS)
    for rank, (nodes, others, edges, node_data, edge_data) in enumerate(outcomes):
        assert sorted(nodes.tolist()) == (owners == rank).nonzero().flatten().tolist()
        assert sorted(edges.tolist()) == (owners[EDGE_INDEX[1]] == rank).nonzero()[:, 0].tolist()
        assert sorted(others.tolist()) == sorted(
            {*EDGE_INDEX[0, edges].tolist()} - {*nodes.tolist()}
        )
        assert (len(others), len(edges)) == (volumes.halos[rank], volumes.edges[rank])
        expected = {key: tensor[nodes] for key, tensor in data.items()}
        torch.testing.assert_close(node_data, expected, rtol=0, atol=0)
        assert edge_data["attr"].equal(EDGE_DATA["attr"][edges])


def test_a_group_of_some_ranks(pool, tmp_path):
    outsider, *members = pool.outcomes(ranks.describe_in_group, save(tmp_path, parts=2), [1, 2])
    assert "not in the group" in str(outsider)
    assert sum(len(others) for others, _ in members) > 0
    for others, received in members:
        assert received.tolist() == others.tolist()


def test_all_ranks_refuse_the_wrong_parts(pool, tmp_path):
    def errors():
        return [str(error) for error in pool.outcomes(ranks.describe, tmp_path / "parts")]

    save(tmp_path / "parts", parts=2)
    assert all("has parts for 2 ranks, but there are 3" in error for error in errors())

    second = save(tmp_path / "parts") / "part-1-of-3.npz"
    other = save(tmp_path / "other", node_data={"x": NODE_DATA["x"] + 1})
    (other / second.name).replace(second)
    assert all(
        "parts 0 and 1" in error and "different partitionings" in error for error in errors()
    )

    for damage, expected in (
        (lambda: second.write_bytes(b"PK"), "damaged"),
        (second.unlink, "No such"),
    ):
        damage()
        first, own, last = errors()
        assert expected in own
        assert first == last == "rank 1 couldn't load its part: see its error"


def test_a_rank_that_dies_gives_the_others_an_error(pool, folders):
    pool.run(ranks.keep_part, folders["scattered"])
    pool.run(ranks.forward)
    pool.kill_last()
    for job in ranks.backward, ranks.forward:
        for error in pool.outcomes(job):
            assert isinstance(error, RuntimeError)
            assert "Has another rank died" in error.__notes__[0]


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


def test_the_example_checks_itself(device):
    options = "--check", "--epochs=2", "--nodes=300", f"--device={device}"
    done = torchrun(ROOT / "examples/distributed.py", *options)
    assert done.returncode == 0, done.stderr
    for name in "gcn", "sage", "gat":
        assert f"{name} equals one process" in done.stdout
