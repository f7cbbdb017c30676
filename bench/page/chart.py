"""The speed-up over cuSPARSE on each graph, as SVG."""

import io

import matplotlib
from matplotlib.figure import Figure

from common import suite
from common.results import Results
from page.markdown import ratios_of

COLOURS = ["#0072b2", "#e69f00"]
BAR = 0.4


def draw(results: Results) -> str:
    """Empty if there is nothing to draw."""
    series = {
        case.dtype: ratios_of(results, "baseline_ms", "ms", section="cusparse", case=str(case))
        for case in suite.MAIN_CASES
    }
    order = series["float32"] | series["float16"]
    if not order:
        return ""
    graphs = sorted(order, key=order.__getitem__, reverse=True)
    gpu = next(iter(results.runs.values()))["gpu"]

    # Text stays text, and the same results give the same bytes.
    with matplotlib.rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "gnnc", "text.parse_math": False}
    ):
        figure = Figure(figsize=(8, 1.2 + 0.33 * len(graphs)), layout="constrained")
        axes = figure.subplots()
        for i, (dtype, speedups) in enumerate(series.items()):
            places = [graphs.index(graph) + BAR * (i - 0.5) for graph in speedups]
            bars = axes.barh(places, list(speedups.values()), BAR, color=COLOURS[i], label=dtype)
            axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8, label="cuSPARSE")
        axes.set_yticks(range(len(graphs)), graphs)
        axes.set_ylim(len(graphs) - 0.4, -0.6)
        axes.set_xlabel("speed-up over cuSPARSE")
        axes.set_title(f"Sum aggregation of 128 features, {gpu}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower right", frameon=False)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
