"""scripts/setup, beside stand-ins for the package managers, on a machine that has no package."""

import os
import shutil
import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_with_nobody_to_ask_nothing_is_installed_system_wide(tmp_path):
    shutil.copytree(SCRIPTS, tmp_path / "scripts")
    tools, log = tmp_path / "tools", tmp_path / "calls"
    tools.mkdir()
    for name in "dpkg-query", "apt-get", "sudo", "micromamba":
        (tools / name).write_text(f'#!/bin/sh\necho {name} >>"{log}"\n')
        (tools / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    command = tmp_path / "scripts/setup"
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True)
    assert set(log.read_text().split()) == {"dpkg-query", "micromamba"}
