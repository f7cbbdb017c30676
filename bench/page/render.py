"""Puts each block between its markers in the page: `<!-- NAME -->` and `<!-- end NAME -->`."""

from pathlib import Path
from urllib.parse import quote

from common.results import Results, replace_text
from page import chart, layer_tables, model_tables, summary_table, tables


def _fill(text: str, name: str, block: str, page: Path) -> str:
    """A block that the page has no markers for goes at its end."""
    start, end = f"<!-- {name} -->", f"<!-- end {name} -->"
    if start not in text and end not in text:
        return f"{text}\n{start}\n\n{block}\n{end}\n" if block else text
    before, _, rest = text.partition(start)
    _, found, after = rest.partition(end)
    if not found or text.count(start) + text.count(end) != 2:
        raise SystemExit(f"{page} needs one {start}, and then one {end}")
    return f"{before}{start}\n\n{block}\n{end}{after}"


def write(results: Results, page: Path) -> str:
    """Updates the page and the chart beside it, and returns the blocks that sum them up."""
    svg, svg_path = chart.draw(results), page.with_suffix(".svg")
    blocks = {
        "hardware": tables.hardware(results),
        "summary": summary_table.summary(results),
        "chart": svg and f"![Speed-up over cuSPARSE on each graph]({quote(svg_path.name)})\n",
        "graphs": tables.graphs(results),
        "floor": tables.floor(results),
        "times": tables.times(results),
        "energy": tables.energy(results),
        "ablation": tables.ablation(results),
        "autotuning": tables.autotuning(results),
        "peers": tables.peers(results),
        **{name: block(results) for name, block in layer_tables.BLOCKS.items()},
        "models": model_tables.models(results),
        "preparation": tables.preparation(results),
        "compilation": tables.compilation(results),
        "failures": tables.failures(results),
    }
    text = page.read_text(encoding="utf-8-sig") if page.exists() else "# Performance\n"
    for name, block in blocks.items():
        text = _fill(text, name, block, page)
    if svg:
        replace_text(svg_path, svg)
    replace_text(page, text)
    shown = ("summary", "autotuning", "preparation", "compilation", "failures")
    summaries = [layer_tables.summary(results, name) for name in layer_tables.BLOCKS]
    summaries.append(model_tables.summary(results))
    return "\n".join(filter(None, [*summaries, *map(blocks.get, shown)]))
