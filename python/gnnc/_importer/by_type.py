"""Finds each product of an edge's row and a matrix that is looked up by the edge's type.

`torch.bmm(x[source, None], weights[edge_type])` would copy a whole matrix to every edge. On a graph
that has those types, it is a typed product, which runs on Tensor Cores.
"""

from collections.abc import Sequence
from dataclasses import replace

from gnnc._importer.steps import ByType, End, Step, walk

# A smaller matrix wouldn't fill a Tensor Core's tile, and is as quick to look up.
_LEAST_WIDTH = 16


def _cast_first(rows: Step) -> Step:
    """If these rows are a cast of a gather or a look-up, that of a cast tensor instead."""
    if rows.op != "copy":
        return rows
    moved = _cast_first(rows.operands[0])
    if moved.op not in ("gather", "lookup") or moved.width != rows.width:
        return rows
    cast = moved.operands[0].then("copy", dtype=rows.dtype, place=rows.place)
    return replace(moved, operands=(cast,), dtype=rows.dtype)


def is_looked_up(rows: Step) -> bool:
    return _cast_first(rows).op == "lookup"


def _as_product(total: Step, edges: int) -> Step | None:
    if total.op not in ("merge_heads", "head_sum") or total.rows != edges:
        return None
    (terms,) = total.operands
    if terms.op != "mul" or not all(isinstance(each, Step) for each in terms.operands):
        return None
    # With a row of the matrix for each input, the rows are added. Otherwise each row is summed.
    is_transposed, inputs = total.op == "merge_heads", terms.width // total.width
    for matrices, row in terms.operands, terms.operands[::-1]:
        lookup = _cast_first(matrices)
        if not is_transposed:
            row = row.operands[0] if row.op == "repeat_heads" else None
        if (
            row
            and (lookup.op, lookup.rows, lookup.width) == ("lookup", edges, terms.width)
            and (row.rows, row.width, row.dtype) == (edges, inputs, lookup.dtype)
            and min(inputs, total.width) >= _LEAST_WIDTH
        ):
            index = lookup.detail
            detail = ByType(End(index.source, index.column), index.table_rows, is_transposed)
            return _cast_first(row).then(
                "typed_combine",
                *lookup.operands,
                detail=detail,
                width=total.width,
                place=total.place,
            )
    return None


def multiply_by_type(results: Sequence[Step], edges: int) -> list[Step]:
    """The same results. `edges` is the number that stands for the count of the graph's edges."""
    steps = [*walk(results)]
    # A graph has one list of types.
    types = {(step.detail.types, step.detail.shape[0]) for step in steps if step.op == "relations"}
    rebuilt: dict[Step, Step] = {}
    for step in steps:
        operands = [rebuilt[each] if isinstance(each, Step) else each for each in step.operands]
        rebuilt[step] = replace(step, operands=(*operands,))
        product = _as_product(rebuilt[step], edges)
        if product and types <= {own := (product.detail.types, product.detail.type_count)}:
            types.add(own)
            is_same = product.dtype is step.dtype
            rebuilt[step] = product if is_same else product.then("copy", dtype=step.dtype)
    return [rebuilt[step] for step in results]
