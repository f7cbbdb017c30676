"""The tables of whole models in PyTorch."""

from statistics import geometric_mean

from common.results import Results, Row
from page.markdown import count, extreme, folded, join, number, passed, table


def _cases(results: Results) -> list[str]:
    return list(dict.fromkeys(row["case"] for row in results.select(section="models")))


def summary(results: Results) -> str:
    def mean_and_worst(case: str, over: str, under: str) -> list[str]:
        rows = passed(results, section="models", case=case)
        found = {row["graph"]: row[over] / row[under] for row in rows if {over, under} <= set(row)}
        if not found:
            return ["", ""]
        return [f"{geometric_mean(found.values()):.2f}x", extreme(found, largest=False)]

    rows = (
        [
            case,
            count(results, section="models", case=case),
            *mean_and_worst(case, "baseline_ms", "ms"),
            mean_and_worst(case, "baseline_ms", "graph_ms")[0],
            *mean_and_worst(case, "ms", "autocast_ms"),
        ]
        for case in _cases(results)
    )
    head = ["over PyG", "worst graph", "on a `Graph`"]
    head += ["autocast over float32", "worst graph"]
    return table(["case", "graphs", *head], rows)


def _line(row: Row) -> list[str]:
    if "failure" in row:
        return [row["case"], row["graph"], "failed", *[""] * 6]
    ms, theirs = row["ms"], row.get("baseline_ms")
    return [
        row["case"],
        row["graph"],
        number(theirs) if theirs else "fails",
        number(ms),
        f"{theirs / ms:.2f}x" if theirs else "",
        number(row["graph_ms"]),
        number(row["peak_bytes"] / 1e9),
        number(row["autocast_ms"]),
        f"{row['autocast_error']:.1e}",
    ]


def models(results: Results) -> str:
    head = ["case", "graph", "PyG, ms", "gnnc, ms", "over PyG", "on a `Graph`, ms"]
    head += ["gnnc's peak, GB", "autocast, ms", "its error"]
    rows = (row for case in _cases(results) for row in results.select(section="models", case=case))
    return join(summary(results), folded("Each graph", table(head, map(_line, rows))))
