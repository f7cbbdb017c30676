"""Work that torch.compile should do once while it traces, and not look into."""

import contextlib
import functools
import logging
import operator
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import torch
from torch._compile import _disable_dynamo
from torch.compiler import is_compiling, is_dynamo_compiling
from torch.utils._python_dispatch import _disable_current_modes

_Function = TypeVar("_Function", bound=Callable[..., Any])


def constant(function: _Function) -> _Function:
    """`torch.compiler.assume_constant_result`, without the second that importing Dynamo takes."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def whole_or_eager(function: _Function) -> _Function:
    """If a graph break interrupts this function, it runs as it is, with all that it calls."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def never_traced(function: _Function) -> _Function:
    """`torch.compiler.disable`, but it imports Dynamo late."""
    return cast(_Function, _disable_dynamo(function))


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Hides a block's tensors from whatever traces, transforms or intercepts torch's ops."""
    with _disable_current_modes(), torch._C._DisableFuncTorch():
        yield


@contextlib.contextmanager
def silenced(log: logging.Logger) -> Iterator[None]:
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)


def is_intercepted() -> bool:
    """Whether something traces or intercepts torch's ops, and so must see gnnc's work as one."""
    return is_compiling() or torch._C._len_torch_dispatch_stack() > 0


_noted = threading.local()


@constant
def _noted_answer() -> Any:
    return _noted.answer


def _answer(context: Any) -> None:
    question = context.get_local("question").as_python_constant()
    _noted.answer = question(context.get_local("value"))


def ask_dynamo(question: Callable[[Any], object], value: object) -> Any:
    """While Dynamo traces: what `question` says of the ComptimeVar that stands for `value`."""
    from torch._dynamo.comptime import comptime

    comptime(_answer)
    return _noted_answer()


def _digits(value: Any) -> str:
    """As text, since some versions of Dynamo would make a symbol of a float again."""
    return repr(
        float(value.as_python_constant() if value.is_python_constant() else value.as_fake())
    )


def _specialize(value: Any) -> Any:
    """With `dynamic=True` every number is a symbol, but a kernel's numbers are fixed."""
    if isinstance(value, tuple):
        return tuple([_specialize(each) for each in value])
    if isinstance(value, bool):
        return bool(value)
    if isinstance(value, (int, torch.SymInt)):
        return operator.index(value)
    if isinstance(value, (float, torch.SymFloat)):
        return float(ask_dynamo(_digits, value) if is_dynamo_compiling() else value)
    return value


def memoized(function: _Function) -> _Function:
    """`functools.cache` for a function of constants, given by position.

    While tracing, each kind of tuple among its arguments and results becomes a plain one.
    """
    cached = functools.cache(function)

    @constant
    def look_up(arguments: tuple[object, ...], path: tuple[int, ...], is_length: bool) -> Any:
        part = functools.reduce(operator.getitem, path, cached(*arguments))
        return (len(part) if isinstance(part, tuple) else -1) if is_length else part

    # Dynamo can take a tuple as a constant, but then fails to iterate over it or compare it.
    def fetch(arguments: tuple[object, ...], path: tuple[int, ...]) -> object:
        length = look_up(arguments, path, True)
        if length < 0:
            return look_up(arguments, path, False)
        return tuple([fetch(arguments, (*path, i)) for i in range(length)])

    def call(*arguments: object) -> object:
        if is_intercepted():
            return fetch(_specialize(arguments), ())
        return cached(*arguments)

    return cast(_Function, call)
