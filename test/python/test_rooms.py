"""The package's parts import one way, and only one of them reaches into torch."""

import ast
import re
from pathlib import Path

import pytest

import gnnc

ROOT = Path(gnnc.__file__).parent
ROOMS = ["_native", "_ir", "_torch", "_importer", "ops", "nn", "distributed"]


def sources(room):
    return [*(ROOT / room).glob("*.py"), *ROOT.glob(f"{room}.py")]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("room", ROOMS)
def test_a_room_imports_only_earlier_ones(room):
    names = {name for path in sources(room) for name in imported(path)}
    used = {name.split(".")[1] for name in names if name.startswith("gnnc.")}
    assert names
    assert used <= {*ROOMS[: ROOMS.index(room) + 1]}


def test_private_torch_calls_are_in_one_room():
    private = re.compile(r"(?<![\w.])torch(\.[a-z]\w*)*\._[a-zA-Z]")
    found = {path.parent.name for path in ROOT.rglob("*.py") if private.search(path.read_text())}
    assert found == {"_torch"}
