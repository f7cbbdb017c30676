"""What every table of results is made with."""

from collections.abc import Callable, Iterable, Sequence

from common.results import Key, Results, Row


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (" ".join(str(cell).replace("|", "\\|").split()) for cell in cells)
        return f"| {' | '.join(texts)} |\n"

    body = "".join(map(line, rows))
    return body and line(head) + "|---" + "|--:" * (len(head) - 1) + "|\n" + body


def folded(summary: str, block: str) -> str:
    return block and f"<details><summary>{summary}</summary>\n\n{block}\n</details>\n"


def join(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def number(value: float) -> str:
    return f"{value:#.3g}" if value < 99.9 else f"{value:,.0f}"


def extreme(ratios: dict[str, float], largest: bool) -> str:
    graph = (max if largest else min)(ratios, key=ratios.__getitem__)
    return f"{ratios[graph]:.2f}x ({graph})"


def passed(results: Results, **fields: str) -> list[Row]:
    return [row for row in results.select(**fields) if "failure" not in row]


def ratios_of(results: Results, over: str, under: str, **fields: str) -> dict[str, float]:
    return {row["graph"]: row[over] / row[under] for row in passed(results, **fields)}


def count(results: Results, **fields: str) -> str:
    good, tried = len(passed(results, **fields)), len(results.select(**fields))
    return str(good) if good == tried else f"{good} ({tried - good} failed)"


def by_graph(
    results: Results,
    section: str,
    columns: dict[str, tuple[str, str]],
    cell: Callable[[Row], str],
) -> str:
    """A line for each graph. `columns` gives each heading's case and variant."""

    def text(key: Key) -> str:
        row = results.rows.get(key)
        return "" if row is None else "failed" if "failure" in row else cell(row)

    graphs = dict.fromkeys(key.graph for key in results.rows if key.section == section)
    lines = (
        [graph, *(text(Key(section, graph, *column)) for column in columns.values())]
        for graph in graphs
    )
    return table(["graph", *columns], (line for line in lines if any(line[1:])))


def columns_of(cases: Iterable[object]) -> dict[str, tuple[str, str]]:
    """A column for each case, with its default settings."""
    return {str(case): (str(case), "") for case in cases}


def beside_baseline(row: Row) -> str:
    return f"{number(row['ms'])} / {number(row['baseline_ms'])}"
