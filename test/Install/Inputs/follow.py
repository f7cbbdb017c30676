"""follow.py BUILD FOLDER HEADING: follows one section of the guide, as if FOLDER were a clone.

Each line of a `text` block must be in the output of the block before it.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

root = Path(__file__).resolve().parents[3]
build, folder, heading = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
shutil.rmtree(folder, ignore_errors=True)
folder.mkdir(parents=True)
for name, target in {
    "build": build,
    "examples": root / "examples",
    ".cuda": root / ".cuda",
}.items():
    (folder / name).symlink_to(target)

page = (root / "docs/guide/getting-started.md").read_text()
section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
blocks = re.findall(r"^```(\w+)\n(.*?)^```$", section, re.M | re.S)
assert "text" in dict(blocks), "the section shows no output"
runners = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
output = ""
for language, body in blocks:
    if language == "text":
        for line in body.splitlines():
            assert line in output, f"{line!r} is not in:\n{output}"
        continue
    command = [*runners[language], body]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    output = done.stdout + done.stderr
    assert done.returncode == 0, f"{body}\nfailed:\n{output}"
