"""torch's tensors, streams and allocator, in the C API's terms."""

import ctypes
import functools
import operator
from collections.abc import Callable, Iterable, MutableSequence, Sequence
from itertools import starmap
from math import prod
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from gnnc._native import capi

Guard = Callable[..., bool]
# The shape, strides and type of a contiguous tensor.
Layout = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]

_DEVICE_TYPES = {"cpu": 1, "cuda": 2}
_INT, _UINT, _FLOAT, _BFLOAT = 0, 1, 2, 4
_TYPE_CODES = {
    **dict.fromkeys((torch.int8, torch.int16, torch.int32, torch.int64), _INT),
    **dict.fromkeys((torch.uint8, torch.uint16, torch.uint32, torch.uint64), _UINT),
    **dict.fromkeys((torch.float16, torch.float32, torch.float64), _FLOAT),
    torch.bfloat16: _BFLOAT,
}


if hasattr(torch._C, "_get_fp32_precision_getter"):

    def matmul_allows_tf32() -> bool:
        # This is torch.backends.cuda.matmul.fp32_precision, less its slow look-up. The older
        # getters raise once that has been set.
        return torch._C._get_fp32_precision_getter("cuda", "matmul") == "tf32"

else:

    def matmul_allows_tf32() -> bool:
        return torch.get_float32_matmul_precision() != "highest"


def guard_for(tensors: Sequence[torch.Tensor], has_rows: Sequence[bool]) -> Guard | None:
    """A quick test for contiguous tensors that differ from these in nothing but their rows.

    It is the one that torch.compile uses, so it also fails under another mode, such as vmap. There
    is none if these tensors wouldn't pass.
    """
    make: Any = torch._C._dynamo.guards.TensorGuards
    if forward_ad._current_level >= 0:
        return None
    if len({*map(id, tensors)}) < len(tensors):
        return _guard_with_repeats(tensors, has_rows)
    sizes: list[list[int | None]] = []
    strides = []
    for tensor, varies in zip(tensors, has_rows, strict=True):
        shape = tensor.shape
        sizes.append([None, *shape[1:]] if varies else [*shape])
        strides.append([prod(shape[i + 1 :]) for i in range(len(shape))])
        if strides[-1] != [*tensor.stride()]:
            return None
    guard: Guard = make(*tensors, dynamic_dims_sizes=sizes, dynamic_dims_strides=strides).check
    return guard if guard(*tensors) else None


def _guard_with_repeats(tensors: Sequence[torch.Tensor], has_rows: Sequence[bool]) -> Guard | None:
    """torch's guard refuses a tensor that comes twice, such as a weight that two maps share."""
    ids = [*map(id, tensors)]
    firsts = [*map(ids.index, ids)]
    distinct = sorted({*firsts})
    varies = [all(has_rows[i] for i, j in enumerate(firsts) if j == first) for first in distinct]
    if (matches := guard_for([tensors[i] for i in distinct], varies)) is None:
        return None
    return lambda *given: (
        all(map(operator.is_, given, map(given.__getitem__, firsts)))
        and matches(*map(given.__getitem__, distinct))
    )


def is_transformed(tensors: Iterable[torch.Tensor]) -> bool:
    """Whether these are batched, carry tangents or only wrap their data: no kernel sees that."""
    if torch._C._are_functorch_transforms_active():
        return True
    for tensor in tensors:
        if torch._C._functorch.is_legacy_batchedtensor(tensor):
            return True
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            return True
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
            return True
    return False


def active_transform() -> str:
    """What is rewriting torch's ops now, in a way that only torch's own ops can follow."""
    if torch._C._are_functorch_transforms_active():
        return "torch.func"
    if forward_ad._current_level >= 0:
        return "forward-mode differentiation"
    return "torch.jit.trace" if not is_compiling() and torch._C._is_tracing() else ""


def private_copy(x: Any) -> Any:
    """For a backward pass that reads `x` again where torch's keeps gathered rows instead. A
    residual connection may then overwrite `x`, as in `x += layer(x)`."""
    if isinstance(x, (tuple, list)) and (x[1] is None or x[1] is x[0]):
        copy = private_copy(x[0])
        return copy, None if x[1] is None else copy
    if not (isinstance(x, torch.Tensor) and torch.is_grad_enabled()):
        return x
    # autograd doesn't let a leaf that needs a gradient be overwritten.
    return x if x.is_leaf and x.requires_grad else x.clone()


def is_any_autocast_on() -> bool:
    return torch._C._is_any_autocast_enabled()


def autocast_types() -> tuple[object, ...]:
    """What autocast narrows to on each kind of device. Empty if it is off."""
    if not is_any_autocast_on():
        return ()
    return (*[torch.is_autocast_enabled(d) and torch.get_autocast_dtype(d) for d in _DEVICE_TYPES],)


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def current_stream(device: torch.device) -> int:
    return torch._C._cuda_getCurrentRawStream(device.index) if device.type == "cuda" else 0


def current_capture(gpu: int | None) -> int:
    """A number for the CUDA graph capture that the current stream is in, or 0."""
    if gpu is None or not (stream := torch._C._cuda_getCurrentRawStream(gpu)):
        return 0
    status, number = ctypes.c_int(), ctypes.c_uint64()
    _driver().cuStreamGetCaptureInfo_v2(
        ctypes.c_void_p(stream), ctypes.byref(status), ctypes.byref(number), None, None, None
    )
    return number.value + 1 if status.value else 0


def refuse_capture(gpu: int | None) -> None:
    if current_capture(gpu):
        raise RuntimeError(
            "gnnc can't compile, or fully prepare a graph, while a CUDA graph is being captured: "
            "create any gnnc.Graph and make the same call once before capturing"
        )


@functools.cache
def describe_device(device: torch.device) -> capi.DLDevice:
    if device.type not in _DEVICE_TYPES:
        raise ValueError(f"gnnc runs on cpu and cuda, not on {device.type}")
    return capi.DLDevice(_DEVICE_TYPES[device.type], device.index or 0)


@functools.cache
def _describe_type(dtype: torch.dtype) -> capi.DLDataType:
    if dtype not in _TYPE_CODES:
        raise ValueError(f"gnnc doesn't take tensors of {dtype}")
    return capi.DLDataType(_TYPE_CODES[dtype], 8 * dtype.itemsize, 1)


def describe(tensor: torch.Tensor) -> capi.DLTensor:
    """A contiguous tensor, which the caller keeps alive."""
    dtype, device = _describe_type(tensor.dtype), describe_device(tensor.device)
    shape = (ctypes.c_int64 * tensor.dim())(*tensor.shape)
    return capi.DLTensor(tensor.data_ptr(), device, tensor.dim(), dtype, shape)


def describe_rows(matrix: torch.Tensor) -> list[capi.DLTensor]:
    """Each row of a matrix whose rows are contiguous, without the time that views of them take."""
    dtype, device = _describe_type(matrix.dtype), describe_device(matrix.device)
    rows, columns = matrix.shape
    shape = (ctypes.c_int64 * 1)(columns)
    start, step = matrix.data_ptr(), matrix.stride(0) * matrix.itemsize
    return [capi.DLTensor(start + row * step, device, 1, dtype, shape) for row in range(rows)]


# What Inductor's code allocates with. It is quicker, as it skips torch's dispatcher.
_empty_on_current_gpu = vars(torch._C._dynamo.guards)["_empty_strided_cuda"]


def empty_tensors(layouts: Iterable[Layout], gpu: int | None) -> list[torch.Tensor]:
    """On that GPU, or else on the CPU."""
    if gpu is not None and gpu == torch._C._cuda_getDevice():
        return [*starmap(_empty_on_current_gpu, layouts)]
    device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
    return [torch.empty(shape, dtype=dtype, device=device) for shape, _, dtype in layouts]


# By a GPU and a cudaStream_t. Making a Stream takes longer than a launch.
_streams: dict[tuple[int, int], torch.Stream] = {}
# Each block that gnnc holds, by its address, and the streams that its graph has been used on.
_lent: dict[int, tuple[torch.Tensor, set[int]]] = {}


def _allocate(
    streams: set[int], size: int, gpu: int, _stream: int, memory: MutableSequence[int]
) -> None:
    # The stream is torch's current one: place() gave it.
    try:
        (block,) = empty_tensors([((size,), (1,), torch.uint8)], gpu)
    except torch.OutOfMemoryError:
        return
    memory[0] = address = block.data_ptr()
    _lent[address] = block, streams


def _release(_user: int, memory: int) -> None:
    block, streams = _lent.pop(memory)
    if len(streams) > 1:
        for stream in list(streams):
            block.record_stream(_streams[block.get_device(), stream])


_CALLBACKS = capi.AllocateFunction(_allocate), capi.ReleaseFunction(_release)


class GraphMemory:
    """Lends a graph, and its programs, memory from torch's caching allocator."""

    def __init__(self, device: torch.device, is_quick: bool = False) -> None:
        self.device = device
        self.is_quick = is_quick
        self.gpu = device.index if device.type == "cuda" else None
        self._streams: set[int] = set()
        self._allocator = ctypes.pointer(capi.Allocator(*_CALLBACKS, id(self._streams)))
        self._places: dict[int | None, capi.Place] = {}

    def use_current_stream(self) -> int | None:
        """Returns torch's current cudaStream_t, and notes that the memory is used on it."""
        if self.gpu is None:
            return None
        stream = torch._C._cuda_getCurrentRawStream(self.gpu)
        if stream not in self._streams:
            if (self.gpu, stream) not in _streams:
                _streams[self.gpu, stream] = torch.cuda.current_stream(self.gpu)
            self._streams.add(stream)
        return stream

    def place(self) -> capi.Place:
        """For a call that may allocate and, unless the graph is quick, synchronize."""
        if not self.is_quick:
            refuse_capture(self.gpu)
        return self.enqueueing_place()

    def enqueueing_place(self) -> capi.Place:
        if (stream := self.use_current_stream()) not in self._places:
            self._places[stream] = capi.Place(describe_device(self.device), stream, self._allocator)
        return self._places[stream]


_for_batches: dict[tuple[torch.device, int], GraphMemory] = {}


def batch_memory(device: torch.device) -> GraphMemory:
    """For a quick graph. Every mini-batch makes some, so those of one stream share this."""
    key = device, current_stream(device)
    memory = _for_batches.get(key)
    # Freeing is slower once a graph has been used on a second stream.
    if memory is None or len(memory._streams) > 1:
        memory = _for_batches[key] = GraphMemory(device, is_quick=True)
    return memory
