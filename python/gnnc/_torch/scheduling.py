"""The caller's say in how operations are scheduled."""

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import NamedTuple, Self


class Scheduling(NamedTuple):
    """Part of each call's key for its compiled model, so it must be quick to hash."""

    forced: frozenset[tuple[str, bool]] = frozenset()
    autotune: bool = False

    @classmethod
    def of(cls, techniques: Mapping[str, bool | None], autotune: bool = False) -> Self:
        return cls(frozenset((k, on) for k, on in techniques.items() if on is not None), autotune)

    def with_tf32(self) -> Self:
        """Allows TF32, unless a block has said otherwise."""
        return self.of({"tf32": True, **dict(self.forced)}, self.autotune)

    def technique_list(self) -> str:
        return ",".join(name if on else f"no-{name}" for name, on in sorted(self.forced))


DEFAULT = Scheduling()
current_scheduling = ContextVar("gnnc.scheduling", default=DEFAULT)


@contextlib.contextmanager
def scheduling(*, autotune: bool | None = None, **techniques: bool | None) -> Iterator[None]:
    """Forces techniques on or off, or turns on autotuning, for this thread's calls in the block.

    `with gnnc.scheduling(tiles=True, reorder=False): ...`

    Blocks nest, and `None` hands a technique back to the compiler. `autotune=True` chooses each
    schedule by timing on the GPU, once: the results are stored on disk.
    """
    for name, value in {"autotune": autotune, **techniques}.items():
        if value is not None and not isinstance(value, bool):
            raise TypeError(f"{name} must be True, False or None, not {value!r}")
    outer = current_scheduling.get()
    inner = Scheduling.of(
        {**dict(outer.forced), **techniques}, outer.autotune if autotune is None else autotune
    )
    token = current_scheduling.set(inner)
    try:
        yield
    finally:
        current_scheduling.reset(token)
