"""The tables of SDDMM, attention, whole layers and training."""

from statistics import geometric_mean

from common import suite
from common.results import Results, Row
from page.markdown import (
    beside_baseline,
    by_graph,
    count,
    extreme,
    folded,
    join,
    number,
    passed,
    table,
)
from page.tables import PEERS_NOTE

# Each ratio's heading, and whether its worst is its largest.
_RATIOS = {
    "speedup": ("over cuSPARSE", False),
    "over_sum": ("time over the sum's", True),
    "over_peers": ("over the fastest peer", False),
}


def _quoted(row: Row) -> list[float]:
    kind, dtype = row["case"].split("-")
    if (row["section"], dtype) != ("attention", "float16"):
        return []
    return suite.ATTENTION_PEERS.get(row["graph"], {}).get(kind, [])


def ratios(row: Row) -> dict[str, float]:
    """What a row is compared with. A `-planted` graph is there only for the peers."""
    found = {}
    if "baseline_ms" in row:
        found["speedup"] = row["baseline_ms"] / row["ms"]
    if "sum_ms" in row and not row["graph"].endswith("-planted"):
        found["over_sum"] = row["ms"] / row["sum_ms"]
    if "ms" in row and row["section"] == "attention" and _quoted(row):
        found["over_peers"] = min(_quoted(row)) / row["ms"]
    return found


def _cases(results: Results, section: str) -> list[dict[str, str]]:
    pairs = dict.fromkeys((key.case, key.variant) for key in results.rows if key.section == section)
    return [{"section": section, "case": case, "variant": variant} for case, variant in pairs]


def _label(fields: dict[str, str]) -> str:
    return fields["case"] + (fields["variant"] and f", `{fields['variant']}`")


def _means(results: Results, section: str, name: str) -> str:
    heading, worst_is_largest = _RATIOS[name]
    rows = []
    for fields in _cases(results, section):
        by_graph = {row["graph"]: ratios(row) for row in passed(results, **fields)}
        if found := {graph: each[name] for graph, each in by_graph.items() if name in each}:
            failed = len(results.select(**fields)) - len(by_graph)
            graphs = f"{len(found)}" + f" ({failed} failed)" * (failed > 0)
            mean = f"{geometric_mean(found.values()):.2f}x"
            rows.append([_label(fields), graphs, mean, extreme(found, worst_is_largest)])
    return table(["case", "graphs", heading, "worst graph"], rows)


def _columns(results: Results, section: str) -> dict[str, tuple[str, str]]:
    return {_label(each): (each["case"], each["variant"]) for each in _cases(results, section)}


def _fusion_means(results: Results) -> str:
    rows = []
    for fields in _cases(results, "layers"):
        found = passed(results, **fields)
        unfused = {
            row["graph"]: row["ms"]
            for row in passed(results, **fields | {"variant": "no-fuse_combine"})
        }
        gains = {r["graph"]: unfused[r["graph"]] / r["ms"] for r in found if r["graph"] in unfused}
        launches = sorted({row["launches"] for row in found})
        cells = ["", "", ""]
        if gains and fields["variant"] != "no-fuse_combine":
            mean = f"{geometric_mean(gains.values()):.2f}x"
            cells = [mean, extreme(gains, False), extreme(gains, True)]
        span = " to ".join(map(str, dict.fromkeys(launches[:1] + launches[-1:])))
        rows.append([_label(fields), count(results, **fields), span, *cells])
    head = ["launches", "speed-up over `no-fuse_combine`", "worst graph", "best"]
    return table(["case", "graphs", *head], rows)


def summary(results: Results, section: str) -> str:
    if section == "training":
        return training(results)
    if section == "layers":
        return _fusion_means(results)
    return join(*(_means(results, section, name) for name in _RATIOS))


def sddmm(results: Results) -> str:
    block = by_graph(results, "sddmm", _columns(results, "sddmm"), beside_baseline)
    return folded("Each graph: gnnc's ms / cuSPARSE's ms", block)


def attention(results: Results) -> str:
    peers = []
    for kind, names in suite.ATTENTION_PEER_NAMES.items():
        rows = (
            [row["graph"], *map(number, _quoted(row)), f"{ratios(row)['over_peers']:.2f}x"]
            for row in passed(results, section="attention", case=f"{kind}-float16")
            if _quoted(row)
        )
        quoted = (f"{name}, ms (quoted)" for name in names)
        peers.append(table([f"{kind}-float16", *quoted, "speed-up over the fastest"], rows))
    columns = _columns(results, "attention")
    times = by_graph(results, "attention", columns, lambda row: number(row["ms"]))
    return join(
        _means(results, "attention", "over_sum"),
        folded("Each graph: gnnc's ms", times),
        folded("Other attention kernels", join(*peers, PEERS_NOTE * any(peers))),
    )


def layers(results: Results) -> str:
    def cell(row: Row) -> str:
        return f"{number(row['ms'])} ({row['launches']})"

    times = by_graph(results, "layers", _columns(results, "layers"), cell)
    return join(_fusion_means(results), folded("Each graph: ms (launches)", times))


def training(results: Results) -> str:
    def cells(row: Row) -> list[str]:
        if "failure" in row:
            return ["failed", "", ""]
        return [number(row["ms"]), *(number(row[f"{n}_bytes"] / 1e9) for n in ("peak", "plan"))]

    rows = (
        [row["graph"] + (row["variant"] and f", `{row['variant']}`"), *cells(row)]
        for row in results.select(section="training")
    )
    return table(["graph", "a step, ms", "peak beyond inputs and plans, GB", "plans, GB"], rows)


BLOCKS = {"sddmm": sddmm, "attention": attention, "layers": layers, "training": training}
