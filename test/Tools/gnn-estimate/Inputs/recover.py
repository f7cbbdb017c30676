"""recover.py SCRIPTS FOLDER: makes up timings from other constants, which the fit must find."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, sys.argv[1])
from cost_models import models
from fit_costs import open_cost_model

CHANGES = {
    "orderedEdge": 0.5,
    "dramRate": 0.7,
    "gatherValue": 2,
    "wgmma": 1.5,
    "fusedProduct": 3,
}
# Nodes, the mean and the largest degree, and the size of a community.
GRAPHS = [
    (4000, 8, 3000, 256),
    (200_000, 200, 800, 512),
    (10**6, 12, 48, 10**6),
    (10**6, 60, 240, 10**6),
]
HEIGHTS = [16, 32, 64, 128, 256, 2048, 16384, 131072]


def profile(nodes, degree, max_degree, community):
    """Each node's neighbours are drawn from its community."""
    spans = [min(max(height, community), nodes) for height in HEIGHTS]
    columns = [
        round(nodes / min(height, nodes) * span * -np.expm1(-min(height, nodes) * degree / span))
        for height, span in zip(HEIGHTS, spans, strict=True)
    ]
    return f"""#gnn.profile<destinations = {nodes}, sources = {nodes}, edges = {nodes * degree},
        max_degree = {max_degree}, window_columns = {columns}, clustered_columns = {columns}>"""


folder, samples = Path(sys.argv[2]), []
for graph in GRAPHS:
    for name, text in models().items():
        profiled = f"!gnn.graph {{gnn.profile = {profile(*graph)}}}"
        (folder / f"{name}.mlir").write_text(text.replace("!gnn.graph", profiled))
    listed = subprocess.check_output(["gnn-estimate", "list", *sorted(folder.glob("*.mlir"))])
    samples += [json.loads(line) | {"graph": str(graph)} for line in listed.splitlines()[::3]]

timings = folder / "timings.jsonl"
timings.write_text("".join(json.dumps(sample) + "\n" for sample in samples))
with open_cost_model(Path("gnn-estimate"), timings) as model:
    truth = model.constants * [CHANGES.get(name, 1) for name in model.names]
    times = model.estimate(truth)
times *= np.random.default_rng(0).lognormal(sigma=0.01, size=len(times))
for sample, ms in zip(samples, times, strict=True):
    sample["ms"] = ms
samples[0]["ms"] = None  # As for a schedule that didn't fit the GPU.
timings.write_text("".join(json.dumps(sample) + "\n" for sample in samples))

script = Path(sys.argv[1], "fit_costs.py")
command = [sys.executable, script, "--tool", "gnn-estimate", "fit", timings]
printed = subprocess.check_output(command, text=True)
print(printed)
fitted = dict(re.findall(r"GNN_COST\((\w+), (.*)\)", printed))
for name in CHANGES:
    wanted = truth[model.names.index(name)]
    assert abs(float(fitted[name]) / wanted - 1) < 0.05, (name, fitted[name], wanted)
