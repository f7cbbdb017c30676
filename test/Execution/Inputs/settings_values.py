"""settings_values.py TEST FOLDER RUNNER...: runs each of TEST's lines like

    SETTINGS: gat f16 tiles training negative_slope=0.2,-1 dropout=0.5,1

The first word is a model of Transforms/Inputs/settings.py, and the third a technique. For each set
of values, the kernels that take them as arguments must agree with the interpreter, and the
interpreter must give what it gives when they are constants. FOLDER has graph.mtx.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

sys.path.append(str(Path(__file__).parents[2] / "Transforms/Inputs"))
from settings import model_of, optimize

NODES = 100


def make_inputs(text, values):
    rng, inputs = np.random.default_rng(0), {}
    for shape, bits, name in re.findall(r'tensor<(\S+)xf(\d+)> {gnn.name = "(.*?)"', text):
        sizes = [NODES if size == "?" else int(size) for size in shape.split("x")]
        tensor = rng.uniform(-1, 1, sizes)
        inputs[name] = np.full(1, values[name]) if name in values else tensor
        inputs[name] = inputs[name].astype(f"float{bits}")
    return inputs


def run(folder, text, inputs, *command):
    arguments = text.split("->")[0]
    (folder / "model.mlir").write_text(text)
    save_file({k: v for k, v in inputs.items() if f'"{k}"' in arguments}, folder / "in.safetensors")
    files = "model.mlir --graph graph.mtx --inputs in.safetensors --output out.safetensors"
    subprocess.run([*command, *files.split()], cwd=folder, check=True)
    return load_file(folder / "out.safetensors")


def check(line, folder, runner):
    case, element, technique, stage, *words = line.split()
    lists = {name: values.split(",") for name, values in (word.split("=") for word in words)}

    def build(constants):
        text, wrt = model_of(case, element, constants)
        return optimize(text, *[f"--gnn-differentiate=wrt={wrt}"] * (stage == "training"))

    general = build(None)
    for chosen in zip(*lists.values(), strict=True):
        values = dict(zip(lists, map(float, chosen), strict=True))
        print(case, element, technique, values, flush=True)
        inputs = make_inputs(general.split("->")[0], values)
        run(folder, general, inputs, *runner, "--check", "--techniques", technique)
        found = run(folder, general, inputs, "gnn-run", "--device=cpu")
        for name, wanted in run(folder, build(values), inputs, "gnn-run", "--device=cpu").items():
            # The constant 1 / (1 - p) is rounded to f32, which may change a result's last places.
            bound = 4 * np.finfo(wanted.dtype).eps * np.linalg.norm(wanted.astype(float))
            assert np.linalg.norm(found[name].astype(float) - wanted) <= bound, name
            assert values.get("dropout") != 1 or not found[name].any(), name


test, folder, *runner = sys.argv[1:]
for line in re.findall(r"^SETTINGS: (.*)", Path(test).read_text(), re.MULTILINE):
    check(line, Path(folder), runner)
