"""Every PyG convolution in bench/zoo.py equals PyG, and is as fused as the manual says."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import zoo

MANUAL = (Path(__file__).parents[2] / "docs/guide/any-layer.md").read_text()
FUSED = re.findall(r"`(\w+)`", re.search(r"^\| Fused \|.*", MANUAL, re.MULTILINE)[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", zoo.LAYERS)
def test_a_layer(name, device, may_fall_back):
    assert zoo.judge(name, device).startswith("fused" if name in FUSED else "right")


def test_the_layers_can_be_timed(tmp_path):
    script, rows = Path(zoo.__file__).with_name("zoo_times.py"), tmp_path / "rows.json"
    options = "LEConv", "--nodes=64", "--jobs=1", "--no-compile", f"--json={rows}"
    subprocess.run([sys.executable, script, *options], check=True)
    found = json.loads(rows.read_text())["rows"]
    assert [row["case"] for row in found] == ["infer", "train"]
    assert all(0 < row["error"] < 1e-4 for row in found)
