"""libgnnc's C API (include/gnn-c), declared for ctypes."""

import ctypes
import json
import os
import sys
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint8, c_uint16, c_void_p
from pathlib import Path
from typing import Any

API_VERSION = 7
INVALID_INPUT, OUT_OF_MEMORY = 1, 3
GRADIENTS_FORWARD, GRADIENTS_BACKWARD = 2, 3

AllocateFunction = ctypes.CFUNCTYPE(
    None, ctypes.py_object, c_size_t, c_int, c_void_p, POINTER(c_void_p)
)
ReleaseFunction = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
ReceiveFunction = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)


class DLDevice(ctypes.Structure):
    _fields_ = (("device_type", c_int), ("device_id", c_int))


class DLDataType(ctypes.Structure):
    _fields_ = (("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16))


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", DLDevice),
        ("ndim", c_int),
        ("dtype", DLDataType),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Allocator(ctypes.Structure):
    _fields_ = (("allocate", AllocateFunction), ("release", ReleaseFunction), ("user", c_void_p))


class Place(ctypes.Structure):
    _fields_ = (("device", DLDevice), ("stream", c_void_p), ("allocator", POINTER(Allocator)))


class CompileOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("arch", c_char_p),
        ("techniques", c_char_p),
        ("autotune", c_int64),
        ("gradients", c_int64),
        ("wrt", POINTER(c_size_t)),
        ("wrt_count", c_size_t),
        ("drop_unused_inputs", c_int64),
        ("ignored", POINTER(c_size_t)),
        ("ignored_count", c_size_t),
    )


class Port(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", DLDataType),
        ("ndim", c_int),
        ("shape", POINTER(c_int64)),
    )


class ReadOptions(ctypes.Structure):
    _fields_ = (
        ("index_base", POINTER(c_int64)),
        ("node_count", POINTER(c_int64)),
        ("direction", c_int64),
        ("relabel", c_int64),
    )


class GraphFile(ctypes.Structure):
    _fields_ = (
        ("source_count", c_int64),
        ("destination_count", c_int64),
        ("edge_count", c_int64),
        ("sources", c_void_p),
        ("destinations", c_void_p),
        ("weights", c_void_p),
        ("labels", c_void_p),
        ("labels_size", c_size_t),
        ("assumptions", c_char_p),
        ("type_count", c_int64),
        ("types", c_void_p),
        ("type_labels", c_void_p),
        ("type_labels_size", c_size_t),
    )


_ERROR = _HANDLE = c_void_p
_PLACE, _TENSOR, _RESULT = POINTER(Place), POINTER(DLTensor), POINTER(c_void_p)
_OPTIONS, _READING = POINTER(CompileOptions), POINTER(ReadOptions)
_INT64S = POINTER(c_int64)

# Each function's result type, then its argument types.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "gnncVersion": (c_char_p,),
    "gnncDescribeMachine": (_ERROR, c_int, ReceiveFunction, c_void_p),
    "gnncErrorKind": (c_int, _ERROR),
    "gnncErrorMessage": (c_char_p, _ERROR),
    "gnncErrorDestroy": (None, _ERROR),
    "gnncGraphFromCsr": (_ERROR, _PLACE, _TENSOR, _TENSOR, c_int64, _RESULT),
    "gnncGraphFromEdges": (_ERROR, _PLACE, _TENSOR, _TENSOR, c_int64, c_int64, _RESULT),
    "gnncGraphQuickFromEdges": (_ERROR, _PLACE, _TENSOR, _TENSOR, c_int64, c_int64, _RESULT),
    "gnncGraphFromTypedEdges": (_ERROR, _PLACE, *[_TENSOR] * 3, *[c_int64] * 3, c_int, _RESULT),
    "gnncGraphTypeCount": (c_int64, _HANDLE),
    "gnncGraphCopyTypes": (_ERROR, _PLACE, _HANDLE, _TENSOR),
    "gnncGraphCheck": (_ERROR, _PLACE, _HANDLE),
    "gnncGraphTranspose": (_ERROR, _PLACE, _HANDLE, _RESULT),
    "gnncGraphCopyEdges": (_ERROR, _PLACE, _HANDLE, _TENSOR, _TENSOR),
    "gnncGraphExpectEdges": (_ERROR, _PLACE, _HANDLE, _TENSOR, _TENSOR),
    "gnncGraphSourceCount": (c_int64, _HANDLE),
    "gnncGraphDestinationCount": (c_int64, _HANDLE),
    "gnncGraphEdgeCount": (c_int64, _HANDLE),
    "gnncGraphPlanBytes": (c_size_t, _HANDLE),
    "gnncGraphDestroy": (None, _HANDLE),
    "gnncEdgeCheckCreate": (_ERROR, DLDevice, _RESULT),
    "gnncEdgeCheckStart": (_ERROR, _PLACE, _HANDLE, c_void_p, _RESULT),
    "gnncEdgeCheckMark": (_ERROR, _PLACE, _HANDLE),
    "gnncEdgeCheckStartAtMark": (_ERROR, _HANDLE, c_void_p, c_size_t),
    "gnncEdgeCheckFinish": (_ERROR, _HANDLE, c_void_p),
    "gnncEdgeCheckDestroy": (None, _HANDLE),
    "gnncGraphFileReadTable": (
        _ERROR,
        c_char_p,
        _READING,
        _INT64S,
        c_size_t,
        *[_INT64S] * 3,
        _RESULT,
    ),
    "gnncGraphFileDestroy": (None, _HANDLE),
    "gnncCompileWithOptions": (_ERROR, _PLACE, c_char_p, c_size_t, _HANDLE, _OPTIONS, _RESULT),
    "gnncListPrimitives": (_ERROR, c_char_p, c_size_t, ReceiveFunction, c_void_p),
    "gnncDifferentiate": (
        _ERROR,
        c_char_p,
        c_size_t,
        *[c_void_p, c_size_t] * 2,
        ReceiveFunction,
        c_void_p,
    ),
    "gnncExecutableRemarks": (c_char_p, _HANDLE),
    "gnncExecutableDropsInput": (c_int, _HANDLE, c_size_t),
    "gnncExecutableSave": (_ERROR, _HANDLE, POINTER(c_char_p), POINTER(c_size_t)),
    "gnncExecutableDestroy": (None, _HANDLE),
    "gnncProgramBind": (_ERROR, _PLACE, _HANDLE, _HANDLE, _RESULT),
    "gnncProgramInputCount": (c_size_t, _HANDLE),
    "gnncProgramOutputCount": (c_size_t, _HANDLE),
    "gnncProgramInput": (POINTER(Port), _HANDLE, c_size_t),
    "gnncProgramOutput": (POINTER(Port), _HANDLE, c_size_t),
    "gnncProgramWorkspaceBytes": (c_size_t, _HANDLE),
    "gnncProgramRun": (_ERROR, _HANDLE, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p),
    "gnncProgramRunPointers": (_ERROR, _HANDLE, c_void_p, c_void_p),
    "gnncProgramIsCaptured": (c_int, _HANDLE),
    "gnncProgramDestroy": (None, _HANDLE),
}


def _open_library() -> ctypes.CDLL:
    path = os.environ.get("GNNC_LIBRARY") or str(Path(__file__).parent.with_name("libgnnc.so"))
    try:
        opened = ctypes.CDLL(path)
        version = opened.gnncApiVersion()
        if version < API_VERSION:
            raise ImportError(f"{path} has C API version {version}, but gnnc needs {API_VERSION}")
        for name, (result, *arguments) in _FUNCTIONS.items():
            function = getattr(opened, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"gnnc can't load its library: {error}. Build it with `ninja -C build gnnc-python`, "
            "or set GNNC_LIBRARY to the path of libgnnc.so"
        ) from None
    return opened


library = _open_library()


def check(error: int | None) -> None:
    """Raises what a C function returned, if it is an error."""
    if error is None:
        return
    kind = library.gnncErrorKind(error)
    message = library.gnncErrorMessage(error).decode(errors="replace")
    library.gnncErrorDestroy(error)
    raise {INVALID_INPUT: ValueError, OUT_OF_MEMORY: MemoryError}.get(kind, RuntimeError)(message)


class Handle:
    """Owns a C object, and passes for its pointer in a call."""

    __slots__ = "_as_parameter_", "_destroy", "_outlived_by"

    def __init__(
        self,
        create: Callable[..., int | None],
        *arguments: object,
        destroy: Callable[[c_void_p], None],
        outlived_by: object = None,
    ) -> None:
        self._as_parameter_ = pointer = c_void_p()
        self._destroy, self._outlived_by = destroy, outlived_by
        check(create(*arguments, pointer))

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit, what a destructor calls back may be gone, and the process frees everything.
        if self._as_parameter_ and not is_finalizing():
            self._destroy(self._as_parameter_)


def describe_machine(gpu: int) -> Any:
    """For each of "gpu", "driver", "nvrtc", "cublaslt" and "cache": what is found, or missing."""
    return json.loads(_receive(library.gnncDescribeMachine, gpu))


def list_primitives(mlir_text: str) -> Any:
    """A model with its layers rewritten into primitives. docs/reference/c-api.md has the format."""
    return json.loads(_receive(library.gnncListPrimitives, *_sized(mlir_text)))


def differentiate(mlir_text: str, wrt: tuple[int, ...], ignored: tuple[int, ...]) -> str:
    """A model from the inputs and the gradients of the results that aren't `ignored`, to those of
    the inputs at `wrt`."""
    arguments = *_sized(mlir_text), size_array(wrt), len(wrt), size_array(ignored), len(ignored)
    return _receive(library.gnncDifferentiate, *arguments).decode()


def size_array(numbers: Sequence[int]) -> Any:
    return (c_size_t * len(numbers))(*numbers)


def _sized(text: str) -> tuple[bytes, int]:
    encoded = text.encode()
    return encoded, len(encoded)


def _receive(function: Any, *arguments: object) -> bytes:
    received = []
    receive = ReceiveFunction(lambda _, start, size: received.append(ctypes.string_at(start, size)))
    check(function(*arguments, receive, None))
    return received[0]
