"""Every PyG convolution in bench/zoo.py equals PyG, and is as fused as the manual says."""

import re
from pathlib import Path

import pytest

import zoo

MANUAL = (Path(__file__).parents[2] / "docs/guide/any-layer.md").read_text()
FUSED = re.findall(r"`(\w+)`", re.search(r"^\| Fused \|.*", MANUAL, re.MULTILINE)[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", zoo.LAYERS)
def test_a_layer(name, device, may_fall_back):
    assert zoo.judge(name, device).startswith("fused" if name in FUSED else "right")
