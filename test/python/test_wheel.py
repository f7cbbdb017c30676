"""The wheel, packed from the build folder and installed in a new environment."""

import os
import re
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ["gnn-graph", "gnn-opt", "gnn-run", "gnn-translate"]
MODEL, GRAPH = ROOT / "examples/gcn.mlir", ROOT / "examples/communities.mtx"
IS_PORTABLE = (ROOT / ".conda/bin/mlir-tblgen").exists()

pytestmark = pytest.mark.skipif(
    not (ROOT / "build/cmake_install.cmake").exists() or not (ROOT / ".venv").exists(),
    reason="needs build/ and .venv",
)


def run(*command, cwd=None, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    for name in "PYTHONPATH", "GNNC_LIBRARY":
        environment.pop(name, None)
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def packages_of(prefix):
    return Path(sysconfig.get_path("platlib", "venv", {"platbase": prefix}))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts/wheel", folder)
    (wheel,) = folder.iterdir()
    return wheel


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("environment")
    venv.create(prefix, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    run(*pip, "install", "--no-index", "--no-deps", wheel)
    # Lends it torch. Those folders' own .pth files, as for an editable gnnc, aren't followed.
    (packages_of(prefix) / "torch.pth").write_text("\n".join(site.getsitepackages()))
    return prefix


def test_is_small_and_serves_any_python(wheel):
    assert f"-py3-none-{'manylinux_2_28' if IS_PORTABLE else 'linux'}_" in wheel.name
    assert wheel.stat().st_size < (32e6 if IS_PORTABLE else 25e6)  # That one has libstdc++.


def test_carries_its_licence_and_notices(wheel):
    (metadata,) = (p for p in zipfile.Path(wheel).iterdir() if p.name.endswith(".dist-info"))
    for name in "LICENSE", "THIRD_PARTY_NOTICES":
        assert (metadata / "licenses" / name).read_bytes() == (ROOT / name).read_bytes()


@pytest.mark.skipif(IS_PORTABLE, reason="auditwheel has checked, and has added what they need")
def test_binaries_need_only_the_system(prefix):
    for binary in [packages_of(prefix) / "gnnc/libgnnc.so", *(prefix / "bin" / t for t in TOOLS)]:
        dynamic = run("readelf", "--dynamic", binary).stdout
        needed = set(re.findall(r"Shared library: \[(lib.*)\.so", dynamic))
        assert {"libc"} <= needed <= {"libc", "libm", "libgcc_s", "libstdc++"}
        assert "PATH" not in dynamic
        assert bytes(ROOT) + b"/" not in binary.read_bytes()


def test_tools_are_on_the_path(prefix):
    pipeline = 'gnn-opt "$0" --gnn-pipeline="graph=$1 arch=sm_90a" | gnn-translate --gnn-to-cuda'
    cuda = run("/bin/sh", "-c", pipeline, MODEL, GRAPH, PATH=prefix / "bin").stdout
    assert "__global__" in cuda
    assert "#gnn." in run("gnn-graph", "info", GRAPH, PATH=prefix / "bin").stdout


def test_runs_a_layer(wheel, prefix):
    script = """if True:
        import gnnc, gnnc.nn, torch
        layer = gnnc.nn.GINConv(torch.nn.Identity())
        y = layer(torch.tensor([[1.0], [10.0], [100.0]]), torch.tensor([[0, 0, 1], [1, 2, 2]]))
        print(gnnc.__file__, gnnc.__version__, y.flatten().tolist(), sep="\\n")
    """
    file, version, y = run(prefix / "bin/python", "-c", script, cwd=prefix).stdout.splitlines()
    assert Path(file).is_relative_to(prefix)
    assert wheel.name.startswith(f"gnnc-{version}-")
    assert y == "[1.0, 11.0, 111.0]"


def nvrtc_used(prefix, scratch, **variables):
    """Compiles a cubin, and says where NVRTC was loaded from."""
    cubin = scratch / "kernels.cubin"
    options = ["--graph", GRAPH, "--arch", "sm_80", "--emit-cubin", cubin]
    variables |= {"GNNC_CACHE_DIR": scratch, "LD_DEBUG": "files"}
    log = run(prefix / "bin/gnn-run", MODEL, *options, **variables).stderr
    assert cubin.read_bytes().startswith(b"\x7fELF")
    return Path(re.search(r"calling init: (.*)/libnvrtc\.so", log)[1])


def test_finds_nvrtc_in_a_toolkit_and_prefers_a_wheel(prefix, tmp_path_factory):
    toolkit = Path((ROOT / ".cuda/nvcc").read_text().strip()).parents[1]
    found = nvrtc_used(prefix, tmp_path_factory.mktemp("toolkit"), CUDA_HOME=toolkit)
    assert not found.is_relative_to(prefix)

    in_wheel = packages_of(prefix) / "nvidia/cu13/lib"
    in_wheel.mkdir(parents=True)
    for library in found.glob("libnvrtc*.so.*"):
        (in_wheel / library.name).symlink_to(library)
    assert nvrtc_used(prefix, tmp_path_factory.mktemp("wheel")) == in_wheel


def test_a_source_build_names_all_that_is_missing(tmp_path):
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("MLIR", "dlpack")]
    command = ["cmake", "-S", ROOT / "python/wheel", "-B", tmp_path, *absent]
    environment = {**os.environ, "CUDACXX": str(tmp_path / "nvcc")}
    errors = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    for text in "the nvcc of CUDA", "libmlir-22-dev", "libdlpack-dev", "scripts/setup":
        assert text in errors
    assert "Boost" not in errors
