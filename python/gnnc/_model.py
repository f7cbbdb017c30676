"""A model written in MLIR, compiled for each graph that it meets."""

import contextlib
import ctypes
import weakref
from collections import deque
from collections.abc import Sequence
from functools import partial

import torch

from gnnc._capi import CompileOptions, DLTensor, Handle, Port, check, library
from gnnc._graph import Graph
from gnnc._scheduling import DEFAULT, Scheduling
from gnnc._torch import GraphMemory, describe, describe_layout, dtype_of

_ALIGNMENT = 16

# Programs that Python has dropped, but whose plans a captured CUDA graph may still use.
_retired: deque[tuple[ctypes.c_void_p, GraphMemory]] = deque()


def _destroy_retired() -> None:
    # Another thread, or a collection within this loop, may empty the queue first.
    with contextlib.suppress(IndexError):
        for _ in range(len(_retired)):
            program, memory = _retired.popleft()
            if library.gnncProgramIsCaptured(program):
                _retired.append((program, memory))
            else:
                library.gnncProgramDestroy(program)


def _retire(memory: GraphMemory, program: ctypes.c_void_p) -> None:
    _retired.append((program, memory))
    _destroy_retired()


def _layout(port: Port) -> tuple[tuple[int, ...], torch.dtype]:
    return tuple(port.shape[: port.ndim]), dtype_of(port.dtype)


class _Program:
    """An executable bound to a graph. All that can be worked out ahead of a run is."""

    def __init__(self, executable: Handle, graph: Graph) -> None:
        self._memory = memory = graph._memory
        place = memory.place()
        _destroy_retired()
        self.remarks: str = library.gnncExecutableRemarks(executable).decode(errors="replace")
        self._handle = handle = Handle(
            library.gnncProgramBind,
            place,
            executable,
            graph._handle,
            destroy=partial(_retire, memory),
        )
        self._workspace_bytes = library.gnncProgramWorkspaceBytes(handle)
        self._inputs = [
            _layout(library.gnncProgramInput(handle, i).contents)
            for i in range(library.gnncProgramInputCount(handle))
        ]
        self._outputs = [
            _layout(library.gnncProgramOutput(handle, i).contents)
            for i in range(library.gnncProgramOutputCount(handle))
        ]
        ports = [describe_layout(*port, memory.device) for port in self._inputs + self._outputs]
        self._template = (DLTensor * len(ports))(*ports)
        self._outputs_offset = ctypes.sizeof(DLTensor) * len(self._inputs)

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        if len(inputs) != len(self._inputs):
            raise TypeError(f"the model takes {len(self._inputs)} tensors, not {len(inputs)}")
        device = self._memory.device
        # A copy, since another thread may be running this program.
        described = type(self._template).from_buffer_copy(self._template)
        copies = []
        for i, (shape, dtype) in enumerate(self._inputs):
            tensor = inputs[i]
            if tensor.requires_grad and torch.is_grad_enabled():
                raise NotImplementedError(
                    "gnnc doesn't compute gradients, and an input requires one: "
                    "detach it, or call under torch.no_grad()"
                )
            if not tensor.is_contiguous() or tensor.data_ptr() % _ALIGNMENT:
                tensor = tensor.clone(memory_format=torch.contiguous_format)
                copies.append(tensor)
            if tensor.shape == shape and tensor.dtype is dtype and tensor.device == device:
                described[i].data = tensor.data_ptr()
            else:
                described[i] = describe(tensor)  # The library says what is wrong with it.

        outputs = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in self._outputs]
        for i, output in enumerate(outputs, len(inputs)):
            described[i].data = output.data_ptr()
        workspace = None
        if self._workspace_bytes:
            workspace = torch.empty(self._workspace_bytes, dtype=torch.uint8, device=device)
        error = library.gnncProgramRun(
            self._handle,
            self._memory.use_current_stream(),
            described,
            len(inputs),
            ctypes.byref(described, self._outputs_offset),
            len(outputs),
            None if workspace is None else workspace.data_ptr(),
        )
        check(error)
        return outputs


class Model:
    """`Model(text)(graph, *inputs)` returns the list of the model's results.

    `arch` replaces the GPU's own architecture as the target.
    """

    def __init__(
        self, mlir_text: str, arch: str | None = None, scheduling: Scheduling = DEFAULT
    ) -> None:
        self._text = mlir_text.encode()
        self._options = CompileOptions(
            size=ctypes.sizeof(CompileOptions),
            arch=None if arch is None else arch.encode(),
            techniques=scheduling.technique_list().encode(),
            autotune=scheduling.autotune,
        )
        self._programs: weakref.WeakKeyDictionary[Graph, _Program] = weakref.WeakKeyDictionary()

    def __call__(self, graph: Graph, *inputs: torch.Tensor) -> list[torch.Tensor]:
        return (self._programs.get(graph) or self.prepare(graph)).run(inputs)

    def prepare(self, graph: Graph) -> _Program:
        """Compiles and plans for a graph, unless that is done."""
        return self._programs.get(graph) or self._programs.setdefault(
            graph, _Program(self._compile(graph), graph)
        )

    def executable_text(self, graph: Graph) -> str:
        """The saved executable for a graph: JSON that holds its CUDA, plans and launches."""
        executable, text = self._compile(graph), ctypes.c_char_p()
        check(library.gnncExecutableSave(executable, text, ctypes.c_size_t()))
        return ctypes.string_at(text).decode()

    def _compile(self, graph: Graph) -> Handle:
        return Handle(
            library.gnncCompileWithOptions,
            graph._memory.place(),
            self._text,
            len(self._text),
            graph._handle,
            self._options,
            destroy=library.gnncExecutableDestroy,
        )
