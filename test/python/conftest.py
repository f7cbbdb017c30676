import os

import pytest
import torch
import torch_geometric.nn as pyg
from torch._subclasses.fake_tensor import FakeTensorMode

from gnnc.nn._derived import Derived
from gnnc.nn._typed import TypedModule

# CPU tensors take the compiled path, so that the tests test the compiler.
os.environ["GNNC_INTERPRET"] = "1"

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(params=["float32", "float16", "bfloat16"])
def dtype(request):
    return getattr(torch, request.param)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _no_fallback(monkeypatch):
    """PyG's own code would pass any comparison with PyG."""
    monkeypatch.setattr(Derived, "_is_strict", True)
    monkeypatch.setattr(TypedModule, "_is_strict", True)


@pytest.fixture
def may_fall_back(_no_fallback, monkeypatch):
    monkeypatch.setattr(Derived, "_is_strict", False)
    monkeypatch.setattr(TypedModule, "_is_strict", False)


@pytest.fixture(scope="session", autouse=True)
def _trace_first_on_the_main_thread():
    """With no GPU, the first thread that traces owns torch's stand-in for one. Once that thread has
    ended, the next trace crashes, and the comparisons run in thread pools."""
    with FakeTensorMode():
        pass


@pytest.fixture(scope="session", autouse=True)
def _let_pygs_sage_take_matrices():
    """PyG generates a class's `propagate` for its first layer. If that one's `aggr` can't take a
    sparse matrix, no later layer can, and so tests would depend on their order."""
    pyg.SAGEConv(1, 1)


@pytest.fixture(scope="session", autouse=True)
def _private_kernel_cache(tmp_path_factory):
    os.environ["GNNC_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))
