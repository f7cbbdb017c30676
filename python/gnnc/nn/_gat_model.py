"""The model of GATConv and GATv2Conv."""

from typing import Any

from gnnc._ir.builder import Function, Types, promoted
from gnnc._ir.roles import PARAMETER, ROWS, roles_of
from gnnc.nn._attention import Heads, project, projection_names
from gnnc.nn._linear import PROJECTION_ROLES

_NAMES = (
    f"{projection_names('lin', 'lin_dst', 'res')} att att_dst edges loops bias slope dropout seed"
)
ROLES = PROJECTION_ROLES * 3 + roles_of(
    att=PARAMETER,
    att_dst=PARAMETER,
    edges=ROWS,
    loops=ROWS,
    bias=PARAMETER,
    slope=PARAMETER,
    dropout=PARAMETER,
    seed=PARAMETER,
)


def gat_model(options: tuple[Any, ...], types: Types) -> str:
    """Gives the layer's result, or else only its attention weights."""
    op, fields, self_loops, gives_weights = options
    model, heads = Function(op, types, _NAMES), Heads(*fields)
    sent, own = model.linear(model["x"], "lin"), project(model, "lin_dst")
    att, edges = model["att"], model.get("edges")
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
