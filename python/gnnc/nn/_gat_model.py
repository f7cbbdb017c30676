"""The model of GATConv and GATv2Conv."""

from typing import Any

from gnnc._ir.builder import SCALARS, Formula, Function, Types, Value, promoted
from gnnc.nn._attention import Heads, project, projection_names

_NAMES = (
    f"{projection_names('lin', 'lin_dst', 'res')} att att_dst edges loops bias slope dropout seed"
)
ROLES = "xwp" * 3 + "pprrpppp"


def _score(
    model: Function, op: str, heads: int, sent: Value, own: Value | None
) -> tuple[Formula, str]:
    formula = Formula()
    ends = [(sent, model["att"], "source"), (own or sent, model.get("att_dst"), "destination")]
    terms = []
    for features, att, endpoint in ends:
        if op == "gatv2":
            terms.append(formula.read(features, endpoint))
        elif att:
            dot = Formula()
            product = dot.multiply(dot.read(features), dot.read(att))
            scores = model.map(
                dot, dot.head_sum(product, heads, sent.width), SCALARS.resized(heads)
            )
            terms.append(formula.read(scores, endpoint))
    if edges := model.get("edges"):
        terms.append(formula.read(edges, "edge"))
        if loops := model.get("loops"):
            terms[-1] = formula.on_loops(formula.read(loops, "destination"), terms[-1])
    total = terms[0]
    for term in terms[1:]:
        total = formula.add(total, term)
    score = formula.leaky_relu(total, model["slope"])
    if op == "gatv2":
        product = formula.multiply(score, formula.read(model["att"], "parameter"))
        score = formula.head_sum(product, heads, sent.width)
    return formula, score


def gat_model(options: tuple[Any, ...], types: Types) -> str:
    op, fields, self_loops, returns_weights = options
    model, heads = Function(op, types, _NAMES), Heads(*fields)
    sent, own = model.linear(model["x"], "lin"), project(model, "lin_dst")
    att, edges = model["att"], model.get("edges")
    if model.get("loops"):
        formula, score = _score(model, op, heads.number, sent, own)
        out = heads.attend(
            model, model.self_loops(), formula, formula.read(sent, "source"), score, sent
        )
    else:
        attributes = f"{heads.attributes()}, self_loops = {str(bool(self_loops)).lower()}"
        operands = (
            {"att_src": att, "att_dst": model.get("att_dst"), "edge_scores": edges}
            if op == "gat"
            else {"att": att, "edge_features": edges}
        )
        operands["negative_slope"] = model["slope"]
        operands |= {name: model.get(name) for name in ("dropout", "seed")}
        out = model.layer(op, sent, heads.width(sent), attributes, destinations=own, **operands)
    # As in PyG, float32 parameters widen the result of narrower features.
    bias = model.get("bias")
    out = model.sum(out, project(model, "res"), bias, like=promoted(out, att, bias))
    if not returns_weights:
        return model.text(out)
    formula, score = _score(model, op, heads.number, sent, own)
    return model.text(out, heads.weights(model, formula, score, promoted(sent, att), drops=True))
