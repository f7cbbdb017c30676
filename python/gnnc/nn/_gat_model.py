"""The model of GATConv and GATv2Conv."""

from typing import Any

from gnnc._ir.builder import Function, Types, promoted
from gnnc._ir.roles import LINEAR_INPUT, LINEAR_WEIGHT, PARAMETER, ROWS, roles_of
from gnnc.nn._attention import Heads, project, projection_names
from gnnc.nn._linear import PROJECTION_ROLES

_NAMES = (
    f"{projection_names('lin', 'lin_dst', 'res')} att att_dst "
    "edges lin_edge.weight loops bias slope dropout seed"
)


def _roles(edges: str) -> str:
    return PROJECTION_ROLES * 3 + roles_of(
        att=PARAMETER,
        att_dst=PARAMETER,
        edges=edges,
        edge_weight=LINEAR_WEIGHT,
        loops=ROWS,
        bias=PARAMETER,
        slope=PARAMETER,
        dropout=PARAMETER,
        seed=PARAMETER,
    )


# By whether the model maps the edges' features, which autocast then narrows.
ROLES = {False: _roles(ROWS), True: _roles(LINEAR_INPUT)}


def gat_model(options: tuple[Any, ...], types: Types) -> str:
    """Gives the layer's result, or else only its attention weights."""
    op, fields, self_loops, gives_weights = options
    model, heads = Function(op, types, _NAMES), Heads(*fields)
    sent, own = model.linear(model["x"], "lin"), project(model, "lin_dst")
    att = model["att"]
    edges = model.linear(model["edges"], "lin_edge") if model.get("edges") else None
    attributes = f"{heads.attributes()}, self_loops = {str(bool(self_loops)).lower()}"
    operands = (
        {"att_src": att, "att_dst": model.get("att_dst"), "edge_scores": edges}
        if op == "gat"
        else {"att": att, "edge_features": edges}
    )
    operands |= {"loop_values": model.get("loops"), "negative_slope": model["slope"]}
    operands |= {name: model.get(name) for name in ("dropout", "seed")}
    likes = heads.results(sent, promoted(sent, att) if gives_weights else None)
    out, *weights = model.layer(op, sent, likes, attributes, destinations=own, **operands)
    if gives_weights:
        return model.text(*weights)
    # As in PyG, float32 parameters widen the result of narrower features.
    bias = model.get("bias")
    out = model.sum(out, project(model, "res"), bias, like=promoted(out, att, bias))
    return model.text(out)
