"""A compiled model, bound to one graph."""

import contextlib
import ctypes
import functools
import struct
from collections import deque
from collections.abc import Callable, Sequence
from math import gcd

import torch

from gnnc._native.capi import DLTensor, Handle, check, library
from gnnc._torch.errors import UnsupportedInput
from gnnc._torch.executable import Counts, Executable
from gnnc._torch.graph import Graph
from gnnc._torch.tensors import GraphMemory, describe, empty_tensors

_ALIGNMENT = 16
_address = torch.Tensor.data_ptr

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
    if library.gnncProgramIsCaptured(program):
        _retired.append((program, memory))
    else:
        library.gnncProgramDestroy(program)


@functools.cache
def _pointer_packer(count: int) -> Callable[..., bytes]:
    """A null pointer follows them, for a program that has no workspace."""
    return struct.Struct(f"{count}P{struct.calcsize('P')}x").pack


class Program:
    """An executable bound to a graph. All that can be worked out ahead of a run is."""

    def __init__(self, executable: Executable, graph: Graph) -> None:
        self.ports, self.explanation = executable.inputs, executable.explanation
        self.executable = executable
        self.edge_bytes = executable.row_bytes * max(executable.gathers, 1)
        self._memory = memory = graph._memory
        place = memory.place()
        if _retired:
            _destroy_retired()
        self._handle = Handle(
            library.gnncProgramBind,
            place,
            executable.handle,
            graph._handle,
            destroy=functools.partial(_retire, memory),
        )
        self._pointer = self._handle._as_parameter_
        counts: Counts = graph._sources, graph._destinations, graph._edges
        if executable.other_counts:
            counts = dict(enumerate(counts))
            for rows, (side, i) in executable.other_counts.items():
                find = library.gnncProgramOutput if side else library.gnncProgramInput
                counts[rows] = find(self._pointer, i).contents.shape[0]
        self.counts = counts
        self._output_count = len(executable.outputs)
        self._allocated = executable.output_layouts(counts)
        if workspace_bytes := library.gnncProgramWorkspaceBytes(self._pointer):
            self._allocated.append(((workspace_bytes,), (1,), torch.uint8))
        self._pack = _pointer_packer(len(self.ports) + len(self._allocated))

    def run(self, inputs: Sequence[torch.Tensor], is_familiar: bool = False) -> list[torch.Tensor]:
        """An input may have any strides, and any shape that flattens to its port's.

        `is_familiar` says that they are contiguous, and differ only in their rows from inputs that
        this executable has taken on this device.
        """
        # Every call comes through here, so it is written for speed.
        for i, counted in self.executable.counted_inputs if is_familiar else ():
            if inputs[i].shape[0] != self.counts[counted]:
                is_familiar = False
        pointers = [*map(_address, inputs)] if is_familiar else []
        if not is_familiar or gcd(_ALIGNMENT, *pointers) != _ALIGNMENT:
            inputs = self._conform(inputs)
            pointers = [*map(_address, inputs)]

        memory = self._memory
        outputs = empty_tensors(self._allocated, memory.gpu)
        if error := library.gnncProgramRunPointers(
            self._pointer,
            memory.use_current_stream(),
            self._pack(*pointers, *map(_address, outputs)),
        ):
            check(error)
        return outputs[: self._output_count]

    def zero_output(self, position: int) -> torch.Tensor:
        return empty_tensors([self._allocated[position]], self._memory.gpu)[0].zero_()

    def _conform(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Checks the inputs, and copies those that are strided or misaligned."""
        if len(inputs) != len(self.ports):
            raise TypeError(f"the model takes {len(self.ports)} tensors, not {len(inputs)}")
        device, conformed = self._memory.device, []
        for i, port in enumerate(self.ports):
            tensor = inputs[i]
            if tensor.layout is not torch.strided:
                raise UnsupportedInput(f"'{port.name}' must be dense, but is {tensor.layout}")
            shape, counts = tensor.shape, self.counts
            fits = shape == port.shape_for(counts) or port.accepts(shape, counts)
            if not fits or tensor.dtype is not port.dtype or tensor.device != device:
                try:
                    self._reject(inputs)
                except ValueError as mismatch:
                    raise UnsupportedInput(*mismatch.args) from None
            if not tensor.is_contiguous() or tensor.data_ptr() % _ALIGNMENT or tensor.is_neg():
                tensor = tensor.clone(memory_format=torch.contiguous_format)
            conformed.append(tensor)
        return conformed

    def _reject(self, inputs: Sequence[torch.Tensor]) -> None:
        """Has the library say what is wrong. With no outputs, it can't run."""
        described = []
        for tensor, port in zip(inputs, self.ports, strict=True):
            fits = port.accepts(tensor.shape, self.counts)
            described.append(
                describe(tensor.reshape(port.shape_for(self.counts)) if fits else tensor)
            )
        tensors = (DLTensor * len(described))(*described)
        check(library.gnncProgramRun(self._pointer, None, tensors, len(tensors), None, 0, None))
