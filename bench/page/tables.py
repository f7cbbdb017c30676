"""The results as Markdown. Each function gives one block of the page, or nothing."""

from statistics import geometric_mean

from common import suite
from common.results import Results, Row
from page.markdown import (
    beside_baseline,
    by_graph,
    columns_of,
    count,
    extreme,
    folded,
    join,
    number,
    passed,
    ratios_of,
    table,
)

PEERS_NOTE = (
    "The other kernels' times are quoted from a separate measurement of their own code\n"
    f"({suite.PEERS_MEASURED_ON}). This command doesn't run them.\n"
)


def hardware(results: Results) -> str:
    runs = [results.runs[name] for name in {row["run"] for row in results.rows.values()}]
    if not runs:
        return ""

    def every(field: str) -> str:
        return " or ".join(sorted({str(run[field]) for run in runs}))

    copy = geometric_mean(run["copy_bytes_per_ms"] for run in runs) / 1e9
    return (
        f"GPU: {every('gpu')}, on which a copy moves {copy:.1f} TB/s. "
        f"CPU cores: {every('cpu_cores')}.\nSoftware: gnnc {every('gnnc')}, CUDA {every('cuda')} "
        f"and torch {every('torch')}. Seed: {every('seed')}.\n"
    )


def graphs(results: Results) -> str:
    sizes = {
        row["graph"]: [f"{row[field]:,}" for field in ("nodes", "edges")]
        for row in passed(results, section="cusparse")
    }
    rows = ([graph, *cells] for graph, cells in sizes.items())
    return folded("The graphs' sizes", table(["graph", "nodes", "edges"], rows))


def floor(results: Results) -> str:
    def cell(case: suite.Case) -> str:
        ratios = ratios_of(results, "ms", "floor_ms", section="cusparse", case=str(case))
        return f"{geometric_mean(ratios.values()):.2f}x" if ratios else ""

    shapes = sorted({(case.weighted, case.width) for case in suite.CASES})
    head = (f"{width}" + ", weighted" * weighted for weighted, width in shapes)
    rows = (
        [dtype, *(cell(suite.Case(dtype, width, weighted)) for weighted, width in shapes)]
        for dtype in suite.TYPES
    )
    return table(["features", *head], (row for row in rows if any(row[1:])))


def times(results: Results) -> str:
    def of_type(dtype: str) -> str:
        cases = columns_of(sorted(case for case in suite.CASES if case.dtype == dtype))
        block = by_graph(results, "cusparse", cases, beside_baseline)
        return folded(f"Each graph in {dtype}: gnnc's ms / cuSPARSE's ms", block)

    return join(*map(of_type, suite.TYPES))


def energy(results: Results) -> str:
    def cell(row: Row) -> str:
        return " / ".join(
            f"{number(row[side + 'joules'] * 1e3)} mJ at {number(row[side + 'watts'])} W"
            for side in ("", "baseline_")
        )

    block = by_graph(results, "energy", columns_of(suite.MAIN_CASES), cell)
    return folded("Each graph: gnnc / cuSPARSE", block)


def _relative_time(row: Row) -> str:
    return f"{row['ms'] / row['default_ms']:.2f}" if row["changed"] else "="


def _beside_default(results: Results, **fields: str) -> list[str]:
    ratios = ratios_of(results, "ms", "default_ms", **fields)
    if not ratios:
        return [count(results, **fields), "", "", "", ""]
    changed = {r["graph"]: ratios[r["graph"]] for r in passed(results, **fields) if r["changed"]}
    return [
        count(results, **fields),
        str(len(changed)),
        f"{geometric_mean(ratios.values()):.2f}x",
        *(extreme(changed, largest) if changed else "" for largest in (True, False)),
    ]


_BESIDE_DEFAULT = [
    "graphs",
    "changed",
    "time over the default's",
    "slowest of the changed",
    "fastest",
]


def ablation(results: Results) -> str:
    blocks = []
    for case in suite.MAIN_CASES:
        fields = {"section": "ablation", "case": str(case)}
        variants = [v for v in suite.ablations(case) if results.select(variant=v, **fields)]
        totals = ([f"`{v}`", *_beside_default(results, variant=v, **fields)] for v in variants)
        columns = {variant: (str(case), variant) for variant in variants}
        blocks += [
            table([str(case), *_BESIDE_DEFAULT], totals),
            folded(
                f"Each graph in {case.dtype}, with = where the program didn't change",
                by_graph(results, "ablation", columns, _relative_time),
            ),
        ]
    return join(*blocks)


def autotuning(results: Results) -> str:
    rows = []
    for case in map(str, suite.MAIN_CASES):
        fields = {"section": "autotuning", "case": case}
        if ratios := ratios_of(results, "default_ms", "ms", **fields):
            kept = sum(not row["changed"] for row in passed(results, **fields))
            mean = f"{geometric_mean(ratios.values()):.3f}x"
            rows.append([case, count(results, **fields), kept, mean, extreme(ratios, True)])
    head = ["case", "graphs", "choice kept", "cost model's time over autotuning's"]
    return table([*head, "worst graph"], rows)


def peers(results: Results) -> str:
    blocks = []
    for case in suite.MAIN_CASES:
        rows = []
        for row in results.select(section="peers", case=str(case)):
            quoted = suite.PEERS[row["graph"]][case.dtype]
            ours = ["failed", ""]
            if "failure" not in row:
                ours = [number(row["ms"]), f"{min(quoted) / row['ms']:.2f}x"]
            rows.append([row["graph"], *map(number, quoted), *ours])
        names = (f"{name}, ms (quoted)" for name in suite.PEER_NAMES[case.dtype])
        blocks.append(table([str(case), *names, "gnnc, ms", "speed-up over the fastest"], rows))
    return join(*blocks, PEERS_NOTE) if any(blocks) else ""


def preparation(results: Results) -> str:
    rows = []
    for case in map(str, suite.MAIN_CASES):
        sizes = {row["variant"]: row for row in passed(results, section="preparation", case=case)}
        for size, row in sizes.items():
            name = row["graph"] + ", a tenth of its nodes and edges" * (size == "tenth")
            mb = (number(row[f"{kind}_bytes"] / 1e6) for kind in ("peak", "csr", "plan"))
            share = f"{row['plan_bytes'] / row['csr_bytes']:.2f}x"
            rows.append(
                [f"{case}, {name}", f"{row['edges']:,}", number(row["seconds"]), *mb, share]
            )
        if len(sizes) == 2:
            fields = ("edges", "seconds", "peak_bytes", "csr_bytes", "plan_bytes")
            growth = (f"{sizes['full'][f] / max(sizes['tenth'][f], 1e-9):.1f}x" for f in fields)
            rows.append([f"{case}, growth", *growth, ""])
    head = ["graph", "edges", "seconds", "peak, MB", "CSR, MB", "plans, MB", "plans over CSR"]
    return table(head, rows)


def compilation(results: Results) -> str:
    rows = (
        [
            f"{cold['case']}, `{cold['variant']}`" + ", first in its process" * (i == 0),
            cold["kernels"],
            number(cold["seconds"]),
            number(cold["seconds"] / cold["kernels"]),
            number(cached["seconds"] * 1e3),
        ]
        for row in passed(results, section="compilation")
        for i, (cold, cached) in enumerate(zip(row["cold"], row["cached"], strict=True))
    )
    return table(["model", "kernels", "cold, s", "per kernel, s", "cached on disk, ms"], rows)


def failures(results: Results) -> str:
    rows = (
        [" ".join(filter(None, key)), row["failure"][:200].replace("<", "&lt;")]
        for key, row in results.rows.items()
        if "failure" in row
    )
    return table(["measurement", "failure"], rows)
