"""What `explain` collects while it runs a call."""

import dataclasses
import os
from contextvars import ContextVar
from typing import Any

from gnnc._torch.constants import constant


@dataclasses.dataclass
class Watch:
    # The text and the runner of each compiled call.
    calls: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    # The class of each layer that ran PyG's code, and why.
    fallbacks: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    # Whether a call was compiled only because it was watched.
    diverted_cpu: bool = False


current_watch: ContextVar[Watch | None] = ContextVar("gnnc.explain", default=None)
# Whether Dynamo is tracing for gnnc's importer, which wants PyG's own code.
is_importing = ContextVar("gnnc.importing", default=False)


@constant
def is_traced_for_import() -> bool:
    return is_importing.get()


@constant
def interprets() -> bool:
    """Whether CPU tensors take the compiled path, where the interpreter runs the model."""
    if os.environ.get("GNNC_INTERPRET", "0") not in ("", "0"):
        return True
    if (watch := current_watch.get()) is not None:
        watch.diverted_cpu = True
    return watch is not None
