"""The lit suite. It needs no build folder: docs/internals/testing.md lists the --param options."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

config, lit_config = globals()["config"], globals()["lit_config"]
params = lit_config.params
root = Path(__file__).resolve().parents[1]

PYTHON_PACKAGES = ["numpy", "scipy", "safetensors", "torch", "torch_geometric"]


def folder(name, default):
    return Path(params.get(name, default)).resolve()


def gpu_features():
    if not shutil.which("nvidia-smi"):
        return set()
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if answer.returncode != 0 or float(answer.stdout) < 8:
        return set()
    return {"gpu", "gpu-sm90a"} if float(answer.stdout) == 9 else {"gpu"}


def python_features(python):
    probe = "import importlib.util as u, sys; print(*filter(u.find_spec, sys.argv[1:]))"
    return set(subprocess.check_output([python, "-c", probe, *PYTHON_PACKAGES], text=True).split())


def gpu_runner():
    command = "gnn-run --device=gpu"
    if "sanitizer" not in params:
        return command
    options = "--quiet --error-exitcode 86 --require-cuda-init no"
    return f"compute-sanitizer --tool {shlex.quote(params['sanitizer'])} {options} {command}"


tools = folder("bin", root / "build/bin")
llvm_tools = folder("llvm_bin", "/usr/lib/llvm-22/bin")
output = folder("output", tools.parent / "test")
venv_python = root / ".venv/bin/python"
python = params.get("python", str(venv_python) if venv_python.exists() else sys.executable)
nvcc = params.get("nvcc", shutil.which("nvcc"))
device = params.get("device", "emulator")

features = gpu_features() | python_features(python)
if shutil.which("compute-sanitizer"):
    features.add("compute-sanitizer")
if ".conda" in llvm_tools.parts:
    features.add("conda")
if nvcc:
    features.add("nvcc")
    config.substitutions.append(("%nvcc", shlex.quote(nvcc)))

if device == "emulator":
    if "sanitizer" in params:
        lit_config.fatal("sanitizer needs device=gpu")
    runner = "gnn-emulate"
    features |= {"emulator", "run-sm90a"}
elif device in ("gpu", "gpu-if-present"):
    if "gpu" not in features and device == "gpu":
        lit_config.fatal(
            "device=gpu, but nvidia-smi lists no GPU of compute capability 8.0 or more"
        )
    config.unsupported = "gpu" not in features
    runner = gpu_runner()
    if "gpu-sm90a" in features:
        features.add("run-sm90a")
else:
    lit_config.fatal(f"device is '{device}', but must be emulator, gpu or gpu-if-present")

config.name = "gnnc" if device == "emulator" else "gnnc-gpu"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "test")
config.test_exec_root = str(output / config.name)
os.makedirs(config.test_exec_root, exist_ok=True)
config.available_features |= features
targets = ["sm_75", "sm_80"] + ["sm_86", "sm_90", *["sm_90a"] * 4] * ("run-sm90a" in features)
soak = [python, str(root / "test/Execution/Inputs/soak.py"), "--runner", runner, "--jobs=1"]
config.substitutions += [
    ("%soak", shlex.join([*soak, "--folder=%t.soak", "--targets", *targets])),
    ("%python", shlex.quote(python)),
    ("%examples", shlex.quote(str(root / "examples"))),
    (r"%run_ill_conditioned\b", runner),
    (r"%run\b", f"{runner} --fail-inconclusive"),
]

config.environment["PATH"] = os.pathsep.join([str(tools), str(llvm_tools), os.environ["PATH"]])
# Compiled kernels stay out of the user's cache.
config.environment["XDG_CACHE_HOME"] = str(output / "cache")
for name, value in os.environ.items():
    if name.startswith(("CUDA_", "GNN_EMULATOR_")) or name == "PYTHONPATH":
        config.environment[name] = value
