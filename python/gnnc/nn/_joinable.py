"""The kinds of layers whose relations can run together, and the models that do that."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gnnc._ir.builder import Formula, Function
from gnnc._ir.roles import LINEAR_INPUT, PARAMETER, ROWS, roles_of
from gnnc._ir.typed import Matrices, reduce_each_type
from gnnc._torch.dispatch import run
from gnnc._torch.modules import member
from gnnc._torch.scalars import dropout_inputs, scalar
from gnnc._torch.typed_edges import Span, joined, spans_of, spans_to_types
from gnnc.nn._gat import GATConv, GATv2Conv
from gnnc.nn._inputs import dropout_share, is_gpu_autocast
from gnnc.nn._layer import REDUCERS
from gnnc.nn._linear import is_plain, weight_and_bias
from gnnc.nn._sage import GraphConv, SAGEConv
from gnnc.nn._transformer import TransformerConv
from gnnc.nn._typed import typed_linears


class Rows(NamedTuple):
    """Several types of nodes end to end, and the span of them that each relation has."""

    x: Tensor
    spans: Sequence[Span]

    def mapped(self, *maps: Tensor | None) -> Sequence[Tensor]:
        """Each relation's copy of its rows, through each of its weights and biases."""
        return typed_linears(spans_to_types(self.spans, self.x), self.x, maps, gathers=True)


class Batch(NamedTuple):
    """What some relations are given in one call."""

    names: Sequence[object]
    edges: Sequence[Tensor]
    edge_weight: Tensor | None
    sent: Rows
    # None unless the layers copy their destinations.
    own: Rows | None
    # The result has so many `rows`, and each relation adds to one span of them.
    reached: Sequence[Span]
    rows: int
    # Whether to sum the edges before multiplying them. None leaves that to the compiler.
    sums_first: bool | None


class Maps(NamedTuple):
    """All that a layer does. Its result is `reduce`'s, plus `bias`, plus its own row times `root`.

    `reduce(batch, options, *stacks)` serves all layers with equal options. It gets a stack for each
    of `weights`, with a row for each layer.
    """

    reduce: Callable[..., Tensor]
    options: tuple[Any, ...]
    weights: tuple[Tensor | None, ...]
    bias: Tensor | None
    root: Tensor | None
    # With attention, the features in a relation's own copy of each of its nodes.
    copied: int = 0


def _neighbours(options: tuple[str, bool | None], types: Any) -> str:
    (reducer, sums_first), (x_type, weight_type, edge_type) = options, types
    model = Function("relations")
    x = model.argument("x", *x_type)
    matrices = Matrices(model, "weight", weight_type)
    edge_weight = edge_type and model.argument("edge_weight", *edge_type)
    like = x.resized(matrices.inputs)
    out = reduce_each_type(model, reducer, x, matrices, like, edge_weight, transposed=False)
    if sums_first is None:
        return model.text(out)
    techniques = f"gnn.techniques = {{destination_pairs = {str(sums_first).lower()}}}"
    return f"module attributes {{{techniques}}} {{\n{model.text(out)}}}\n"


_NEIGHBOURS_ROLES = roles_of(x=LINEAR_INPUT, weight=LINEAR_INPUT, edge_weight=ROWS)


def _reduce_neighbours(batch: Batch, options: tuple[str], weights: Tensor) -> Tensor:
    x, ends = batch.sent.x, [*zip(batch.sent.spans, batch.reached, strict=True)]
    graph = joined(batch.edges, ends, (x.shape[0], batch.rows), batch.names)
    tensors, choices = (x, weights, batch.edge_weight), (*options, batch.sums_first)
    return run(_neighbours, choices, graph, (0, 0), *tensors, roles=_NEIGHBOURS_ROLES)[0]


def _find_neighbour_maps(layer: Any, reducer: str, lin: Any, root: Any) -> Maps | None:
    options = vars(layer)
    root = root if options.get("root_weight", True) else None
    does_more = options.get("project") or options.get("normalize") or layer.node_dim != -2
    if does_more or reducer not in REDUCERS or not is_plain(lin) or not _is_unbiased(root):
        return None
    return Maps(_reduce_neighbours, (reducer,), (lin.weight,), lin.bias, root and root.weight)


def _is_unbiased(lin: Any) -> bool:
    return lin is None or (is_plain(lin) and lin.bias is None)


def _find_sage(layer: Any, reducer: str) -> Maps | None:
    return _find_neighbour_maps(layer, reducer, layer.lin_l, getattr(layer, "lin_r", None))


def _find_graph_conv(layer: Any, reducer: str) -> Maps | None:
    return _find_neighbour_maps(layer, reducer, layer.lin_rel, layer.lin_root)


class _Attention(NamedTuple):
    heads: int
    concat: bool
    dropout: float
    # None for a dot product.
    slope: float | None


def _attention(options: tuple[int], types: Any) -> str:
    (heads,), formula = options, Formula()
    model = Function("attention", types, "values keys queries att slope dropout seed")
    values, keys, att, slope = (
        model["values"],
        model.get("keys"),
        model.get("att"),
        model.get("slope"),
    )
    key, query = (
        formula.read(keys or values, "source"),
        formula.read(model["queries"], "destination"),
    )
    if slope is None:
        score = formula.head_sum(formula.multiply(key, query), heads, values.width)
        score = formula.multiply(score, 1 / math.sqrt(values.width // heads))
    else:
        score = formula.leaky_relu(formula.add(key, query), slope)
    if att:
        score = formula.multiply(score, formula.read(att, "destination"))
        score = formula.head_sum(score, heads, values.width)
    message = formula.read(values, "source")
    message = formula.dropout(message, model.get("dropout"), model.get("seed"), heads)
    return model.text(model.softmax_sum("%graph", formula, message, score, values, heads))


def _copies(_options: tuple[()], types: Any) -> str:
    model, formula = Function("copies", types, "rows"), Formula()
    row = formula.read(model["rows"], "destination")
    return model.text(model.edges("edge_map %graph", formula, row, model["rows"]))


def _sum_of_copies(_options: tuple[()], types: Any) -> str:
    model, formula = Function("sum_of_copies", types, "copies"), Formula()
    copy = formula.read(model["copies"], "edge")
    return model.text(
        model.edges(f"aggregate sum {model.reverse()}", formula, copy, model["copies"])
    )


def _attend(
    batch: Batch,
    options: _Attention,
    values: Tensor,
    keys: Tensor | None,
    queries: Tensor,
    att: Tensor | None = None,
) -> Tensor:
    """Each relation has its own copy of its sources and destinations, and so its own softmax."""
    sent, own = (spans_of([s.size for s in spans]) for spans in (batch.sent.spans, batch.reached))
    sizes, device = (values.shape[0], queries.shape[0]), values.device
    graph = joined(batch.edges, [*zip(sent, own, strict=True)], sizes, batch.names)
    slope = None if options.slope is None else scalar("negative_slope", options.slope, device)
    tensors = values, keys, queries, att, slope, *dropout_inputs(options.dropout, device)
    roles = ROWS * 4 + PARAMETER * 3
    out = run(_attention, (options.heads,), graph, (0, 0), *tensors, roles=roles)[0]
    to_nodes = spans_to_types(batch.reached, out, batch.rows)
    out = run(_sum_of_copies, (), to_nodes, (0, 0), out, roles=ROWS)[0]
    return out if options.concat else torch.unflatten(out, 1, (options.heads, -1)).mean(1)


def _reduce_gat(batch: Batch, options: _Attention, *stacks: Tensor) -> Tensor:
    lin_src, lin_dst, att_src, att_dst = stacks

    def scoring(weights: Tensor, att: Tensor) -> Tensor:
        """From a node's features straight to its scores."""
        return (torch.unflatten(weights, 1, att.shape[2:]) * att[:, 0, :, :, None]).sum(2)

    assert batch.own
    values, keys = batch.sent.mapped(lin_src, None, scoring(lin_src, att_src), None)
    (queries,) = batch.own.mapped(scoring(lin_dst, att_dst), None)
    return _attend(batch, options, values, keys, queries).to(att_src.dtype)


def _reduce_gatv2(batch: Batch, options: _Attention, att: Tensor, *maps: Tensor | None) -> Tensor:
    assert batch.own
    (values,), (queries,) = batch.sent.mapped(*maps[:2]), batch.own.mapped(*maps[2:])
    rows = spans_to_types(batch.own.spans, batch.own.x)
    (vectors,) = run(_copies, (), rows, (0, 0), att.flatten(1), roles=ROWS)
    return _attend(batch, options, values, None, queries, vectors).to(att.dtype)


def _reduce_transformer(batch: Batch, options: _Attention, *maps: Tensor | None) -> Tensor:
    assert batch.own
    (values, keys), (queries,) = batch.sent.mapped(*maps[:4]), batch.own.mapped(*maps[4:])
    out = _attend(batch, options, values, keys, queries)
    return out.float() if is_gpu_autocast(out) else out


def _attention_of(layer: Any, reducer: str, slope: float | None) -> _Attention | None:
    if reducer != "sum" or layer.node_dim != 0 or vars(layer).get("add_self_loops"):
        return None
    return _Attention(layer.heads, bool(layer.concat), dropout_share(layer), slope)


def _find_gat(layer: Any, reducer: str) -> Maps | None:
    options, root = _attention_of(layer, reducer, layer.negative_slope), member(layer, "res")
    lins = (layer.lin_src, layer.lin_dst) if layer.lin is None else (layer.lin, layer.lin)
    if not options or None in lins or not all(map(_is_unbiased, (*lins, root))):
        return None
    weights = lins[0].weight, lins[1].weight, layer.att_src, layer.att_dst
    return Maps(_reduce_gat, options, weights, layer.bias, root and root.weight, len(weights[0]))


def _linear_maps(*lins: Any) -> tuple[Tensor | None, ...]:
    """Their weights and biases, or nothing unless they are all plain."""
    if not all(map(is_plain, lins)):
        return ()
    return tuple([tensor for lin in lins for tensor in weight_and_bias(lin)])


def _find_gatv2(layer: Any, reducer: str) -> Maps | None:
    options, root = _attention_of(layer, reducer, layer.negative_slope), member(layer, "res")
    maps = _linear_maps(layer.lin_l, layer.lin_r)
    if not (options and maps and _is_unbiased(root)):
        return None
    if layer.share_weights and layer.lin_l is not layer.lin_r:
        return None
    weights, copied = (layer.att, *maps), layer.att.numel()
    return Maps(_reduce_gatv2, options, weights, layer.bias, root and root.weight, copied)


def _find_transformer(layer: Any, reducer: str) -> Maps | None:
    options = _attention_of(layer, reducer, None)
    maps = _linear_maps(layer.lin_value, layer.lin_key, layer.lin_query)
    skip = _linear_maps(layer.lin_skip) if layer.root_weight else (None, None)
    if not (options and maps and skip) or layer.lin_edge or layer.lin_beta:
        return None
    copied = 2 * layer.heads * layer.out_channels
    return Maps(_reduce_transformer, options, maps, skip[1], skip[0], copied)


_FINDERS: dict[Any, Callable[[Any, str], Maps | None]] = {
    SAGEConv: _find_sage,
    GraphConv: _find_graph_conv,
    GATConv: _find_gat,
    GATv2Conv: _find_gatv2,
    TransformerConv: _find_transformer,
}
# For each class, PyG's own, and what finds a layer's maps from it and its reducer.
JOINED_CLASSES = {
    kind: (port._pyg_class, find)
    for port, find in _FINDERS.items()
    for kind in (port, port._pyg_class)
}
