"""The benchmarks from end to end, on tiny graphs, with the CPU standing in for a GPU."""

import json
import math
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import scipy.sparse

BENCH = Path(__file__).resolve().parents[2] / "bench"

# Runs in place of figures.py, or of $PROGRAM. Every call takes 1 ms, and the baselines 3 and 4.
STAND_IN = """
import os, runpy, sys

program = os.environ.get("PROGRAM", "figures")
if program != "figures" or sys.argv[1].startswith("--worker"):
    import torch
    from common import machine, suite, trials, workloads

    class Cpu(machine.Gpu):
        device, name = "cpu", "stand-in"

        def __init__(self): pass
        def synchronize(self): pass
        def free_memory(self): pass
        def copy_bytes_per_ms(self): return 1000
        def peak_bytes(self, action): return (action(), 1)[1]
        def time(self, run, poison=None): return getattr(run, "ms", 1.0), run
        def time_eagerly(self, step): return step() or 1.0
        def energy(self, run, ms): return 0.4 * getattr(run, "ms", 1.0), 400
        def count_launches(self, run): return 2

        def sddmm_baselines(self, graph, a, b):
            rows = torch.repeat_interleave(graph.indptr.diff())
            run = lambda: (a[graph.indices].double() * b[rows]).sum(1).to(a.dtype)
            run.ms = 5.0
            yield "plain", run

        def baselines(self, graph, values, x):
            a = torch.sparse_csr_tensor(graph.indptr, graph.indices, values.double(), (len(x),) * 2)
            for name, ms, scale in [("slow", 4.0, 1), ("fast", 3.0, 1), ("wrong", 0.5, 2)]:
                run = lambda: (scale * (a @ x.double())).to(x.dtype)
                run.ms = ms
                yield name, run

    def measure(self, variant="", real=trials.Problem.measure):
        if variant == os.environ.get("CRASH"):
            os._exit(1)
        if str(self.case) == os.environ.get("SPOIL"):
            self._integer_sums[0, 0] += 1
        return real(self, variant)

    machine.Gpu, trials.Problem.measure = Cpu, measure
    workloads.COMMUNITIES["reddit-like"] = workloads.Communities(400, 2000, 1, 8, 16, 0.2, 0.2)
    if os.environ.get("MOVE_AN_EDGE"):
        import gnnc
        real = gnnc.Graph.from_csr
        gnnc.Graph.from_csr = lambda indptr, indices: real(indptr, indices.index_fill(
            0, torch.tensor(0), indices[1]))
runpy.run_module(program, run_name="__main__")
"""


@pytest.fixture
def figures(tmp_path):
    (tmp_path / "stand_in.py").write_text(STAND_IN)
    # Seeded: on the odd graph a ReLU's input rounds to the other side of zero than PyG's.
    for seed, name in enumerate(("a", "b")):
        scipy.sparse.save_npz(tmp_path / name, scipy.sparse.random(50, 50, 0.2, "csr", rng=seed))

    def run(*arguments, results="results.json", **variables):
        path = os.pathsep.join([str(BENCH), *map(os.path.abspath, sys.path)])
        files = [] if "PROGRAM" in variables else [f"--results={results}", "--page=page.md"]
        return subprocess.run(
            [sys.executable, "stand_in.py", "--graph-dir=.", *files, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path} | variables,
            capture_output=True,
            text=True,
        )

    return run


def rows_of(path):
    rows = json.loads(path.read_text())["rows"]
    return {(row["section"], row["graph"], row["case"], row["variant"]): row for row in rows}


def test_every_section_reaches_the_page(figures, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- summary -->\nstale\n<!-- end summary -->\nAfter\n")
    done = figures("reddit-like", "reddit-like-planted")
    assert done.returncode == 0, done.stdout + done.stderr

    rows = rows_of(tmp_path / "results.json")
    row = rows["cusparse", "reddit-like", "float16x128-weighted", ""]
    assert (row["baseline"], row["baseline_ms"], row["ms"]) == ("fast", 3, 1)
    assert row["floor_ms"] == (2 * 400 * 128 * 2 + row["edges"] * (4 + 2)) / 1000
    ablated = {key[3]: row["changed"] for key, row in rows.items() if key[0] == "ablation"}
    assert ablated["sparse"]
    assert not ablated["no-sparse"]

    text = page.read_text()
    assert text.startswith("Before\n<!-- summary -->\n\n|  | against |")
    assert "<!-- end summary -->\nAfter\n" in text
    assert "| Sum of 41 features | cuSPARSE | 1 |" + " 3.00x | 3.00x (reddit-like) |" * 2 in text
    assert "| reddit-like |" + " 1.00 / 3.00 |" * 6 in text
    assert "| reddit-like-planted | 4.43 | 1.00 | 4.43x |" in text
    assert "| Energy for a sum | cuSPARSE | 1 | 3.00x | 3.00x (reddit-like) |" in text
    assert "| reddit-like | 400 mJ at 400 W / 1,200 mJ at 400 W |" in text
    assert "| SDDMM | cuSPARSE | 1 |" + " 5.00x | 5.00x (reddit-like) |" * 2 in text
    assert "| reddit-like | 18.5 | 15.9 | 15.90x |" in text
    assert "| gin-float16, `fuse_combine` | 1 | 2 | 1.00x |" in text
    assert "GPU: stand-in" in text
    names = "graphs floor times ablation autotuning sddmm attention layers training preparation"
    for name in [*names.split(), "compilation"]:
        assert "\n|---|" in text.split(f"<!-- {name} -->")[1].split(f"<!-- end {name} -->")[0]
    assert "3.00" in ElementTree.parse(tmp_path / "page.svg").getroot().itertext()
    assert figures("--render-only").returncode == 0
    assert page.read_text() == text


def test_failures_lose_nothing_else_and_runs_merge(figures, tmp_path):
    done = figures("a", "b", "--sections=cusparse,ablation", CRASH="hybrid", SPOIL="float16x41")
    assert done.returncode == 1
    rows = rows_of(tmp_path / "results.json")
    assert len(rows) == 2 * (12 + 13 + 14)
    assert sum("failure" in row for row in rows.values()) == 6
    assert "sums_exactly=False" in rows["cusparse", "b", "float16x41", ""]["failure"]
    assert "crashed or hung" in rows["ablation", "a", "float16x128", "hybrid"]["failure"]
    assert "not tried" in rows["ablation", "b", "float16x128", "hybrid"]["failure"]

    assert figures("a", "--sections=cusparse", results="later.json").returncode == 0
    assert figures("--render-only", "--merge=later.json").returncode == 0
    page = (tmp_path / "page.md").read_text()
    assert "| Sum of 41 features | cuSPARSE | 1 (1 failed) and 2 | 3.00x |" in page

    other = tmp_path / "other.json"
    other.write_text((tmp_path / "later.json").read_text().replace("stand-in", "other GPU"))
    assert "can't be mixed" in figures("--render-only", "--merge=other.json").stderr


@pytest.fixture
def energy():
    return SimpleNamespace(**runpy.run_path(BENCH / "common/energy.py"))


def watch(energy, used, step):
    """On a counter that shows `used` as of its last step. Time passes only while it is read."""
    now = 0.013

    def counter():
        nonlocal now
        now += 0.001
        return used(math.floor(now / step) * step)

    return energy.watch(counter, lambda: now)


@pytest.mark.parametrize("step", [0.02, 0.07, 0.1])
def test_energy_is_taken_from_step_to_step_once_settled(energy, step):
    window = watch(energy, lambda t: 9e6 + 70 * t + 430 * max(t - 0.1, 0), step)
    assert 0.29 <= window.end - window.start <= 0.292 + step
    assert window.joules / (window.end - window.start) == pytest.approx(500, rel=0.001 / 0.29)


def test_energy_is_shared_among_whole_and_partial_batches(energy):
    assert energy.Window(1.5, 5, 0).batches([0, 1, 1, 2, 4, 8, 9]) == 0.5 + 1 + 0.25


def test_a_broken_energy_counter_gives_no_figure(energy):
    with pytest.raises(RuntimeError, match="doesn't advance"):
        watch(energy, lambda t: min(t, 0.2), 0.1)
    with pytest.raises(RuntimeError, match="went backwards"):
        watch(energy, lambda t: t % 0.35, 0.1)
    with pytest.raises(ZeroDivisionError):
        energy.measure(lambda: 1 / 0, lambda: None)


def test_models_race_pyg(figures, tmp_path):
    done = figures("a", "--sections=models", TORCHDYNAMO_DISABLE="1")
    assert done.returncode == 0, done.stdout + done.stderr
    rows = rows_of(tmp_path / "results.json")
    assert len(rows) == 8
    assert all(row["error"] < 1e-5 < row["autocast_error"] < 0.05 for row in rows.values())
    assert "| GAT-train | 1 | " in (tmp_path / "page.md").read_text()


def test_a_section_is_a_program_too(figures):
    done = figures("a", "--techniques=no-tiles,reorder", "--explain", PROGRAM="attention")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| gatv2-float16, `no-tiles,reorder` | 1 | 1.00x |" in done.stdout
    assert done.stdout.count("order = clustered>") == 3


def test_one_wrong_edge_fails_every_check(figures, tmp_path):
    assert figures("a", "--sections=sddmm,attention,layers", MOVE_AN_EDGE="1").returncode == 1
    failures = [row.get("failure", "") for row in rows_of(tmp_path / "results.json").values()]
    assert len(failures) == 2 * (1 + 3 + 6)
    assert all(failure.startswith("ArithmeticError: wrong") for failure in failures)


@pytest.mark.parametrize("network", ["gatedgcn", "meshgraphnet", "hetero-sage"])
def test_a_network_races_eager_torch(network, tmp_path, monkeypatch):
    options = ["--scale=0.001", "--baselines=tuned", "--types=float32", "--phases=train"]
    rows = tmp_path / "rows.json"
    monkeypatch.setattr(sys, "argv", ["networks.py", network, *options, f"--json={rows}"])
    runpy.run_path(str(BENCH / "networks.py"), run_name="__main__")
    (row,) = json.loads(rows.read_text())["rows"]
    assert row["speedup"] == row["baseline_ms"] / row["gnnc_ms"]
    assert 0 < row["error"] < 1e-4
