"""The table at the top of the page: gnnc's speed-up over each baseline."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import NamedTuple

from common import suite
from common.results import Results, Row
from page import layer_tables
from page.markdown import extreme, passed, table


class Comparison(NamedTuple):
    name: str
    against: str
    section: str
    case: str  # With {} in place of the type.
    speedup: Callable[[Row], float | None] = lambda row: row["baseline_ms"] / row["ms"]


def _comparisons() -> Iterator[Comparison]:
    for case in suite.CASES:
        if case.dtype == suite.TYPES[0]:
            name = f"Sum of {case.width} features" + ", with edge weights" * case.weighted
            yield Comparison(name, "cuSPARSE", "cusparse", str(case._replace(dtype="{}")))
    yield Comparison("SDDMM", "cuSPARSE", "sddmm", "dot-{}")
    for kind, name in {"dot": "Dot-product attention", "gatv2": "GATv2 attention"}.items():
        yield Comparison(
            name,
            " or ".join(suite.ATTENTION_PEER_NAMES[kind]) + ", quoted",
            "attention",
            kind + "-{}",
            lambda row: layer_tables.ratios(row).get("over_peers"),
        )
    yield Comparison(
        "Energy for a sum",
        "cuSPARSE",
        "energy",
        "{}x128",
        lambda row: row["baseline_joules"] / row["joules"],
    )


def summary(results: Results) -> str:
    rows = []
    for name, against, section, case, speedup in _comparisons():
        counts, cells = [], []
        for dtype in suite.TYPES:
            fields = {"section": section, "case": case.format(dtype)}
            good = passed(results, **fields)
            found = {row["graph"]: ratio for row in good if (ratio := speedup(row))}
            if not found:
                cells += ["", ""]
                continue
            failed = len(results.select(**fields)) - len(good)
            counts.append(f"{len(found)}" + f" ({failed} failed)" * (failed > 0))
            cells += [f"{geometric_mean(found.values()):.2f}x", extreme(found, largest=False)]
        if counts:
            rows.append([name, against, " and ".join(dict.fromkeys(counts)), *cells])
    head = [cell for dtype in suite.TYPES for cell in (dtype, "worst graph")]
    return table(["", "against", "graphs", *head], rows)
