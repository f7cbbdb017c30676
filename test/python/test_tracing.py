"""torch.compile, and the other ways that torch traces or transforms a function."""

import operator

import pytest
import torch
from torch.utils.checkpoint import checkpoint
from torch_geometric import EdgeIndex

import gnnc
from gnnc._ir.operations import attention_text
from gnnc._torch import library
from gnnc._torch.model import Model
from gnnc.ops import attention, edge_softmax, sddmm, spmm
from graphs import G_EDGES, G_FEATURES, column, edge_index_of, graph_of, random_edges

GCN = gnnc.compile("""
func.func @gcn(%graph: !gnn.graph, %x: tensor<?x6xf32>, %w: tensor<8x6xf32> {gnn.name = "weight"})
    -> tensor<?x8xf32> {
  %y = gnn.gcn %graph, %x weight(%w : tensor<8x6xf32>) : tensor<?x6xf32> -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}""")


@gnnc.message()
def attend(x_i, x_j, att, slope):
    return x_j, (att * torch.nn.functional.leaky_relu(x_i + x_j, slope)).sum(-1)


class TwoLayers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(8, 6))
        self.att = torch.nn.Parameter(torch.randn(1, 2, 4))
        self.slope = 0.2

    def forward(self, x, graph):
        hidden = GCN(graph, x, weight=self.weight).view(-1, 2, 4)
        return attend(graph, hidden, self.att, self.slope) + hidden


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch._dynamo.reset()


def backend_for(device):
    return "inductor" if device == "cuda" else "aot_eager"


def with_gradients(out, inputs):
    return [out, *torch.autograd.grad(out.square().sum(), inputs)] if out.requires_grad else [out]


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("kind", ["edge_index", "graph"])
@torch._dynamo.config.patch(error_on_recompile=True)
def test_fifty_batch_sizes_compile_once(device, kind, is_training, monkeypatch):
    model = TwoLayers().to(device)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend_for(device))
    for batch, nodes in enumerate(range(20, 70)):
        graph = random_edges(nodes, nodes, 3 * nodes + batch % 7, device)
        if kind == "graph":
            graph = gnnc.Graph.from_edge_index(graph, nodes, quick=batch > 0 or is_training)
        x = torch.randn(nodes, 6, device=device)
        with torch.set_grad_enabled(is_training):
            found, expected = (
                with_gradients(each(x, graph), list(model.parameters()))
                for each in (compiled, model)
            )
        torch.testing.assert_close(found, expected)
        if batch == 1:
            monkeypatch.setattr(Model, "compile", lambda *_: pytest.fail("it compiled"))


def test_every_op(device):
    def ops(graph, x):
        weights = edge_softmax(graph, sddmm(graph, x, x))
        out = spmm(graph, x, weights, "max") + attention(graph, x[..., :3], x[..., :3], x)
        return attention(graph, out[..., 0], x[..., 1], out, "additive", negative_slope=0.1)

    graph = gnnc.Graph.from_edge_index(random_edges(30, 30, 200, device), 30)
    x = torch.randn(30, 2, 4, device=device, requires_grad=True)
    compiled = torch.compile(ops, fullgraph=True, dynamic=True, backend=backend_for(device))
    torch.testing.assert_close(*[with_gradients(f(graph, x), x) for f in (compiled, ops)])


def test_a_traced_layer_keeps_its_products_in_its_model():
    layer, inputs = gnnc.nn.SAGEConv(64, 8), (torch.randn(4, 64), edge_index_of(G_EDGES))
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    assert gnnc.explain(lambda: compiled(*inputs)) == gnnc.explain(lambda: layer(*inputs))


def test_dropout_draws_afresh(device):
    edge_index, x = random_edges(30, 30, 200, device), torch.randn(30, 4, device=device)
    compiled = torch.compile(attention, fullgraph=True, backend=backend_for(device))
    assert not torch.equal(*[compiled(edge_index, x, x, x, dropout=0.5) for _ in range(2)])


def reusing_memory(module, _inputs):
    """A backend that, as Inductor may, writes over a dead tensor and leaves its version alone."""
    shared = torch.empty(2, 3, dtype=torch.long)

    def into_shared(a, b):
        shared.data.copy_(a % b)
        return shared

    for node in module.graph.find_nodes(op="call_function", target=operator.mod):
        node.target = into_shared
    module.recompile()
    return module


def test_a_compiler_may_reuse_an_edge_lists_memory(device):
    def shifted(edge_index, x):
        for _ in range(3):
            edge_index = (edge_index + 1) % 4
            x = spmm(edge_index, x) + x
        return x

    edge_index, x = edge_index_of(G_EDGES, device).contiguous(), column(G_FEATURES, device)
    backend = "inductor" if device == "cuda" else reusing_memory
    compiled = torch.compile(shifted, fullgraph=True, backend=backend)
    assert torch.equal(compiled(edge_index, x), shifted(edge_index, x))


@pytest.mark.parametrize("convert", [lambda e: e, EdgeIndex])
def test_layers_and_calls_share_a_plan(monkeypatch, convert):
    if convert is EdgeIndex and torch.__version__ < "2.9":
        pytest.skip("torch 2.8 can't compile EdgeIndex.flip, with or without gnnc")
    made, make = [], gnnc.Graph._from_edges
    edge_index, x = convert(edge_index_of(G_EDGES).contiguous()), torch.ones(4, 1).requires_grad_()

    def layers(edge_index, x):
        flipped = edge_index.flip(0)
        return spmm(edge_index, spmm(flipped, spmm(flipped, spmm(edge_index, x))))

    compiled = torch.compile(layers, fullgraph=True, backend="aot_eager")
    compiled(edge_index, x)
    monkeypatch.setattr(gnnc.Graph, "_from_edges", lambda *a, **k: made.append(1) or make(*a, **k))
    compiled(edge_index, x).sum().backward()
    assert len(made) == 1


def test_the_backward_pass_outlives_its_graph(device):
    x = column(G_FEATURES, device).requires_grad_()
    compiled = torch.compile(spmm, fullgraph=True, backend=backend_for(device))
    compiled(graph_of(G_EDGES, 4, device), x).sum().backward()
    assert x.grad[:, 0].tolist() == [2, 1, 0, 0]


def test_messages_with_the_same_code_stay_apart():
    edge_index, x = edge_index_of(G_EDGES), column(G_FEATURES, "cpu")
    compiled = torch.compile(lambda layer: layer(edge_index, x), fullgraph=True, backend="eager")

    def scaling(factor):
        return gnnc.message()(lambda x_j: factor * x_j)

    assert [compiled(scaling(factor))[2].item() for factor in (1, 2)] == [11, 22]


def test_scheduling_and_explain_reach_a_compiled_function():
    graph, x = graph_of(G_EDGES, 4, "cpu"), torch.ones(4, 64)
    compiled = torch.compile(spmm, fullgraph=True, backend="aot_eager")
    for tiles, schedule in [(True, "#gnn.tiling<"), (False, "#gnn.gather<")]:
        with gnnc.scheduling(tiles=tiles):
            assert f"schedule {schedule}" in gnnc.explain(compiled, graph, x)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_sparse_matrix_runs_outside_the_traced_graph():
    matrix, x = torch.randn(4, 4).relu().to_sparse_csr(), torch.randn(4, 3)
    compiled = torch.compile(lambda a, x: spmm(a, x + 1) * 2, backend="aot_eager")
    torch.testing.assert_close(compiled(matrix, x), matrix @ (x + 1) * 2)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_autocast_gives_a_model_its_own_types(device, is_compiled):
    def layers(edge_index, x, first, second):
        with torch.autocast(device, torch.bfloat16):
            return GCN(edge_index, x @ first, second)

    edge_index, x = edge_index_of(G_EDGES, device), torch.ones(4, 6, device=device)
    first, second = (torch.eye(n, 6, device=device, requires_grad=True) for n in (6, 8))
    if is_compiled:
        layers = torch.compile(layers, fullgraph=True, backend=backend_for(device))
    out = layers(edge_index, x, first, second)
    assert torch.equal(out, GCN(edge_index, x, second))
    gradients = torch.autograd.grad(out.sum(), (first, second))
    assert [each.dtype for each in gradients] == [torch.float32] * 2


@pytest.mark.parametrize(("kind", "wrt"), [("edge_index", (0, 2)), ("graph", (1,)), ("graph", ())])
def test_opcheck(device, kind, wrt):
    edge_index = random_edges(9, 7, 40, device)
    graph = gnnc.Graph.from_edge_index(edge_index, (9, 7))
    inputs = [
        torch.randn(rows, 2, 4, device=device, requires_grad=i in wrt)
        for i, rows in enumerate((7, 9, 9))
    ]
    inputs.append(torch.tensor([0.5], device=device))
    description = library.describe(attention_text("dot", torch.float32, 2, 4), wrt)
    edges, counts = graph._token if kind == "graph" else edge_index, [9, 7, 40]
    arguments = description, edges, counts, False, graph.device, inputs
    torch.library.opcheck(torch.ops.gnnc.forward.default, arguments)
    if wrt and kind == "graph":  # opcheck copies the token, which only a Graph's survives.
        *outputs, token = torch.ops.gnnc.forward(*arguments)
        known = [each.detach() for each in inputs + outputs]
        taken = [known[i] for i in library._read(description)["saved"]] + [known[4]]
        arguments = description, token, counts, graph.device, taken
        torch.library.opcheck(torch.ops.gnnc.backward.default, arguments)


@pytest.mark.filterwarnings("ignore:The given buffer")
@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_model_holds_its_text(strict, tmp_path):
    model, inputs = TwoLayers(), (torch.randn(20, 6), random_edges(20, 20, 60, "cpu"))
    torch.export.save(torch.export.export(model, inputs, strict=strict), tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    assert "gnn.gcn" in loaded.code
    inputs = torch.randn(20, 6), random_edges(20, 20, 60, "cpu")
    assert torch.equal(loaded(*inputs), model(*inputs))


def test_checkpointing():
    edge_index, x = edge_index_of(G_EDGES), torch.randn(4, 6, requires_grad=True)
    model = TwoLayers()
    found = with_gradients(checkpoint(model, x, edge_index, use_reentrant=False), x)
    assert all(map(torch.equal, found, with_gradients(model(x, edge_index), x)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_refuses_what_would_be_silently_wrong():
    graph, x = graph_of(G_EDGES, 4, "cpu"), column(G_FEATURES, "cpu")
    spmm(graph, x)
    with pytest.raises(NotImplementedError, match=r"torch\.jit\.trace"):
        torch.jit.trace(lambda x: spmm(graph, x), x)
    out = torch.compile(spmm, fullgraph=True, backend="eager")(graph, x.requires_grad_())
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        torch.autograd.grad(out.sum(), x, create_graph=True)
