"""Every op against float64, forward and backward."""

import itertools
import operator
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch_geometric.utils import scatter, softmax

import gnnc
from comparisons import Problem, assert_close, table_test
from gnnc import ops
from graphs import G_EDGES, graph_of

F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32
ENDPOINTS = ["source", "destination", "edge"]
BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "dot": lambda a, b: (a * b).sum(-1),
}


def rectangular(device):
    return Problem(device, 47, 70)


def spmm_case(device, reduce, row, weight_row=None, dtype=F32):
    p = rectangular(device)
    tensors = {"x": p.draw("source", *row, dtype=dtype)}
    if weight_row is not None:
        tensors["edge_weight"] = p.draw("edge", *weight_row, dtype=dtype)

    def reference(t):
        messages = p.on_edges(t["x"], "source")
        if weight_row is not None:
            messages = messages * t["edge_weight"][(..., *[None] * (len(row) - len(weight_row)))]
        return scatter(messages, p.edge_index[1], 0, p.rows["destination"], reduce)

    return lambda t: ops.spmm(p.graph, **t, reduce=reduce), reference, tensors


def sddmm_case(device, op, endpoints, rows, dtypes=(F32, F32)):
    p = rectangular(device)
    operands = list(zip("ab", endpoints, rows, dtypes, strict=False))
    tensors = {name: p.draw(end, *row, dtype=dtype) for name, end, row, dtype in operands}
    if op == "div":
        tensors["b"] += tensors["b"].sign()

    def reference(t):
        rank = max(map(len, rows))
        values = [
            p.on_edges(t[name], end).view(-1, *[1] * (rank - len(row)), *row)
            for name, end, row, _ in operands
        ]
        return values[0] if op == "copy" else BINARY[op](*values)

    return lambda t: ops.sddmm(p.graph, **t, op=op, endpoints=endpoints), reference, tensors


def softmax_case(device, by, row, dtype=F32):
    p = rectangular(device)
    return (
        lambda t: ops.edge_softmax(p.graph, t["scores"], by),
        lambda t: softmax(t["scores"], p.edge_index[int(by != "source")]),
        {"scores": 3 * p.draw("edge", *row, dtype=dtype)},
    )


def attend(p, t, score="dot", scale=None, negative_slope=0.2, factors=1):
    query, key = p.on_edges(t["query"], "destination"), p.on_edges(t["key"], "source")
    if score == "dot":
        scores = (query * key).sum(-1) * (scale or key.shape[-1] ** -0.5)
    else:
        scores = F.leaky_relu(query + key, negative_slope)
    weights = softmax(scores, p.edge_index[1]) * factors
    messages = weights[..., None] * p.on_edges(t["value"], "source")
    return scatter(messages, p.edge_index[1], 0, p.rows["destination"])


def attention_tensors(p, key_row, value_row, dtype=F32, key_dtype=None):
    return {
        "query": p.draw("destination", *key_row, dtype=key_dtype or dtype),
        "key": p.draw("source", *key_row, dtype=key_dtype or dtype),
        "value": p.draw("source", *value_row, dtype=dtype),
    }


def attention_case(device, key_row, value_row, dtype=F32, key_dtype=None, tiles=None, **options):
    p = rectangular(device) if tiles is None else Problem(device, 150, 200, 12000)

    def ours(t):
        with gnnc.scheduling(tiles=tiles):
            return ops.attention(p.graph, **t, **options)

    tensors = attention_tensors(p, key_row, value_row, dtype, key_dtype)
    return ours, partial(attend, p, **options), tensors


def cases_of(build, *argument_lists):
    """A last argument that is a dict holds keywords."""
    cases = {}
    for arguments in argument_lists:
        name = "-".join(map(str, arguments)).replace("torch.", "").replace(" ", "").replace("'", "")
        *given, options = arguments if isinstance(arguments[-1], dict) else (*arguments, {})
        cases[name] = lambda device, given=given, options=options: build(device, *given, **options)
    return cases


test_spmm = table_test(
    cases_of(
        spmm_case,
        *itertools.product(["sum", "mean", "max", "min"], [(41,)], [None, ()]),
        *itertools.product(["sum", "max"], [(3, 7)], [None, (), (3,), (3, 7)]),
        *itertools.product(["mean", "min"], [(4, 32)], [(4,)], [F16, BF16]),
        ("sum", (1,), (1,)),
    )
)

test_sddmm = table_test(
    cases_of(
        sddmm_case,
        *itertools.product(BINARY, itertools.permutations(ENDPOINTS, 2), [[(3, 7)] * 2]),
        *itertools.product(["copy"], [(end,) for end in ENDPOINTS], [[(5,)]]),
        *itertools.product(
            ["div"],
            [("source", "edge")],
            [[(), ()], [(3, 7), ()], [(3, 1), (3, 7)], [(7,), (3, 7)], [(2, 1, 5), (3, 1)]],
        ),
        *itertools.product(
            ["dot"],
            [("source", "destination")],
            [[(128,)] * 2, [(1,)] * 2, [(3, 1)] * 2, [(1, 8), (4, 8)], [(2, 1, 5), (3, 5)]],
        ),
        *itertools.product(
            ["dot"], [("destination", "source")], [[(128,)] * 2], [(F16, F16), (BF16, F32)]
        ),
    )
)

test_edge_softmax = table_test(
    cases_of(
        softmax_case,
        *itertools.product(["destination", "source"], [(), (4,), (3, 1)]),
        ("destination", (8,), F16),
    )
)

ADDITIVE = {"score": "additive"}
test_attention = table_test(
    cases_of(
        attention_case,
        ((128,), (128,)),
        ((3, 7), (3, 7), {"scale": 0.7}),
        ((2, 5), (2, 16)),
        ((2, 16), (2, 5)),
        ((4, 1), (4, 1)),
        ((4, 32), (4, 32), BF16),
        ((), (41,), ADDITIVE),
        ((3,), (3, 7), ADDITIVE | {"negative_slope": 1.5}),
        ((4,), (4, 1), ADDITIVE),
        ((4,), (4, 32), F16, F32, ADDITIVE),
        *(((128,), (128,), F16, {"tiles": tiles}) for tiles in (True, False)),
        *(((4,), (4, 32), F16, ADDITIVE | {"tiles": tiles}) for tiles in (True, False)),
    )
)


@pytest.mark.parametrize("score", ["dot", "additive"])
def test_dropout(device, score):
    p, dropout = Problem(device, 32, 40, 900), 0.3
    p.edge_index = p.edge_index.unique(dim=1)
    p.graph = gnnc.Graph.from_edge_index(p.edge_index, (32, 40))
    tensors = attention_tensors(p, (2, 32) if score == "dot" else (2,), (2, 32))

    def ours(t, seed=1):
        torch.manual_seed(seed)
        return ops.attention(p.graph, **t, score=score, dropout=dropout)

    # With one-hot values, the output is the weights.
    one_hot = tensors | {"value": torch.eye(32, device=device)[:, None].expand(32, 2, 32)}
    kept, other = (ours(one_hot, seed)[p.edge_index[1], :, p.edge_index[0]] > 0 for seed in (1, 2))
    for share, expected in [(kept, 0.7), (kept & other, 0.49), (kept.all(1), 0.49)]:
        assert share.float().mean().item() == pytest.approx(expected, abs=0.08)
    reference = partial(attend, p, score=score, factors=kept.double() / (1 - dropout))
    assert_close(ours, reference, tensors)


def test_dropout_of_everything():
    x = torch.ones(4, 2)
    assert not ops.attention(graph_of(G_EDGES, 4, "cpu"), x, x, x, dropout=1).any()


def test_explains_any_call():
    graph, x = graph_of(G_EDGES, 4, "cpu"), torch.ones(4, 64)
    assert gnnc.explain(ops.spmm, graph, x) == ops.explain_spmm(graph, x)
    with gnnc.scheduling(tiles=False):
        assert gnnc.explain(ops.sddmm, graph, x, x).count("schedule #gnn.gather<") == 1
        assert gnnc.explain(ops.attention, graph, x, x, x).count("schedule #gnn.gather<") == 1
        forward, backward = gnnc.explain(ops.spmm, graph, x.requires_grad_()).split("backward:")
    assert "schedule #gnn.gather<" in forward
    assert "schedule #gnn.gather<" in backward


def test_names_a_wrong_argument():
    graph, x, heads = graph_of(G_EDGES, 4, "cpu"), torch.ones(4, 6), torch.ones(4, 2, 3)
    sddmm, softmax, attention = (
        partial(op, graph) for op in (ops.sddmm, ops.edge_softmax, ops.attention)
    )
    for call, error, message in [
        (lambda: sddmm(x, x, "pow"), ValueError, "op must be 'add', .* or 'copy', not 'pow'"),
        (lambda: sddmm(x), ValueError, "op='dot' takes both a and b"),
        (lambda: sddmm(x, x, "copy"), ValueError, "takes a alone"),
        (lambda: sddmm(x, x, endpoints=("source", "v")), ValueError, "endpoint of b must be"),
        (lambda: sddmm(x, x, endpoints="source"), ValueError, "one entry for each operand"),
        (lambda: sddmm(x, heads, "add"), ValueError, r"\[6\] and \[2, 3\], don't broadcast"),
        (lambda: sddmm(x, x[:, :1]), ValueError, r"one last dimension, not \[6\] and \[1\]"),
        (lambda: sddmm(x, x[0, 0]), ValueError, "b must have a row per node or edge"),
        (lambda: sddmm(x, x.double()), ValueError, "b must be float32"),
        (lambda: sddmm(x, x, endpoints=("source", "edge")), ValueError, "'b' has.*has 3 edges"),
        (lambda: sddmm(x, 2.0), TypeError, "b must be a torch.Tensor, not float"),
        (lambda: softmax(x), ValueError, "'scores' has shape .* has 3 edges"),
        (lambda: softmax(x[:3], "row"), ValueError, "by must be 'destination' or 'source'"),
        (lambda: attention(x, x, x, "gat"), ValueError, "score must be 'dot' or 'additive'"),
        (lambda: attention(x, x, heads), ValueError, r"both be \[2, width\], but they are \[6\]"),
        (lambda: attention(x, x, heads, "additive"), ValueError, r"must both be \[2\]"),
        (lambda: attention(x, x, x[:, 0]), ValueError, r"value's rows must be \[width\]"),
        (lambda: attention(x, x[:3], x), ValueError, "'key' has shape .* has 4 sources"),
        (lambda: attention(x, x, x, dropout=1.5), ValueError, "dropout must be from 0 to 1"),
        (lambda: attention(x, x, x, scale=torch.nan), ValueError, "scale must be finite"),
        (lambda: attention(x, x, x, scale=x[0, 0]), TypeError, "scale must be a float, not Tensor"),
        (lambda: attention(x[:, 0], x[:, 0], x, "additive", scale=2), ValueError, "take no scale"),
        (lambda: ops.attention(x, x, x, x), TypeError, "graph must be a gnnc.Graph"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_rows_without_values(device):
    graph = gnnc.Graph.from_edge_index(torch.tensor([[0, 0, 1], [1, 2, 2]], device=device), 4)
    empty = torch.ones(4, 0, device=device, requires_grad=True)
    x = torch.tensor([[1.0], [10], [100], [1000]], device=device)
    assert ops.sddmm(graph, empty, empty).tolist() == [0, 0, 0]
    assert ops.sddmm(graph, empty, empty, "mul").shape == (3, 0)
    assert ops.edge_softmax(graph, empty[:3]).shape == (3, 0)
    assert ops.attention(graph, empty, empty, x)[:, 0].tolist() == [0, 1, 5.5, 0]
    out = ops.attention(graph, x, x, empty)
    assert out.shape == torch.autograd.grad(out.sum(), empty)[0].shape == (4, 0)
    headless = empty.view(4, 0, 3)
    assert ops.attention(graph, headless, headless, headless).shape == (4, 0, 3)
