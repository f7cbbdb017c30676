"""cuSPARSE at its best: descriptors, workspace and preprocessing are set up ahead."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p

import torch

from common.workloads import Csr

Run = Callable[[], torch.Tensor]

VALUE_TYPES = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 14}
ALGORITHMS = {"csr2": 6, "csr3": 12, "coo4": 5}
INDEX_32, BASE_ZERO, COLUMN_MAJOR, ROW_MAJOR, NOT_SUPPORTED = 2, 0, 1, 2, 10
NO_TRANSPOSE, TRANSPOSE = 0, 1
SDDMM_ALGORITHM = 0  # There is no other.


def _address(tensor: torch.Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"cuSPARSE returned status {status}")


class _Session(ExitStack):
    """A handle and its descriptors, destroyed on exit. They borrow their tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.lib = ctypes.CDLL("libcusparse.so.12")
        self.handle = self._create("", "")

    def _create(self, kind: str, destroyed_as: str, *arguments: object) -> c_void_p:
        _check(getattr(self.lib, f"cusparseCreate{kind}")(byref(made := c_void_p()), *arguments))
        self.callback(getattr(self.lib, f"cusparseDestroy{destroyed_as}"), made)
        return made

    def dense(self, x: torch.Tensor, transposed: bool = False) -> c_void_p:
        rows, width = map(c_int64, x.shape)
        shape, order = ((width, rows), COLUMN_MAJOR) if transposed else ((rows, width), ROW_MAJOR)
        return self._create(
            "DnMat", "DnMat", *shape, width, _address(x), VALUE_TYPES[x.dtype], order
        )

    def sparse(
        self, graph: Csr, values: torch.Tensor, rows: torch.Tensor | None = None
    ) -> c_void_p:
        """CSR, or COO with each edge's row."""
        shape = map(c_int64, (graph.nodes, graph.nodes, values.numel()))
        arrays = map(_address, (graph.indptr if rows is None else rows, graph.indices, values))
        kind, indices = ("Csr", (INDEX_32, INDEX_32)) if rows is None else ("Coo", (INDEX_32,))
        tail = (*indices, BASE_ZERO, VALUE_TYPES[values.dtype])
        return self._create(kind, "SpMat", *shape, *arrays, *tail)

    def product(
        self, name: str, b_op: int, matrices: list[c_void_p], algorithm: int, result: torch.Tensor
    ) -> Run | None:
        """`c = a @ op(b)`, summed in float32; None if that isn't supported."""
        a, b, c = matrices
        operands = (byref(c_float(1)), a, b, byref(c_float(0)), c)
        call = (self.handle, NO_TRANSPOSE, b_op, *operands, VALUE_TYPES[torch.float32], algorithm)

        def invoke(stage: str, last: object) -> int:
            stream = c_void_p(torch.cuda.current_stream().cuda_stream)
            _check(self.lib.cusparseSetStream(self.handle, stream))
            return int(getattr(self.lib, f"cusparse{name}{stage}")(*call, last))

        if (status := invoke("_bufferSize", byref(size := c_size_t()))) == NOT_SUPPORTED:
            return None
        _check(status)
        workspace = torch.empty(size.value + 256, dtype=torch.uint8, device=result.device)
        _check(invoke("_preprocess", _address(workspace)))

        def run() -> torch.Tensor:
            _check(invoke("", _address(workspace)))
            return result

        return run


def variants(graph: Csr, values: torch.Tensor, x: torch.Tensor) -> Iterator[tuple[str, Run]]:
    """Yields one `A @ x` for each algorithm that supports x's type, valid until the next one."""
    y, rows = torch.empty_like(x), torch.repeat_interleave(graph.indptr.diff())
    with _Session() as session:
        dense = [session.dense(x), session.dense(y)]
        for name, algorithm in ALGORITHMS.items():
            sparse = session.sparse(graph, values, None if name.startswith("csr") else rows)
            if run := session.product("SpMM", NO_TRANSPOSE, [sparse, *dense], algorithm, y):
                yield name, run


def sddmm_variants(graph: Csr, a: torch.Tensor, b: torch.Tensor) -> Iterator[tuple[str, Run]]:
    """The same for each edge's `a[source] . b[destination]`, in their type, with each of the two
    ways to tell cuSPARSE that a node's features are contiguous."""
    # It may read these, though it multiplies them by zero.
    values = torch.zeros_like(graph.indices, dtype=a.dtype)
    with _Session() as session:
        for name, b_op in (("transposed", TRANSPOSE), ("column-major", NO_TRANSPOSE)):
            sources = session.dense(a, transposed=b_op == NO_TRANSPOSE)
            matrices = [session.dense(b), sources, session.sparse(graph, values)]
            if run := session.product("SDDMM", b_op, matrices, SDDMM_ALGORITHM, values):
                yield name, run
