"""What the compiler made of a call: its IR, schedules, reasons and CUDA."""

import functools
import json
from collections.abc import Callable
from typing import Any, ParamSpec, Self

import torch

from gnnc._torch.autograd import Stages
from gnnc._torch.watching import Watch, current_watch

_Arguments = ParamSpec("_Arguments")


class Explanation(str):
    """Text to print, whose parts are also attributes."""

    _calls: list[tuple[str, Any]]
    _watch: Watch

    @classmethod
    def _of(cls, text: str, watch: Watch) -> Self:
        explanation = cls(text)
        explanation._calls, explanation._watch = watch.calls, watch
        return explanation

    @property
    def ir(self) -> str:
        """Each model, as the compiler was given it."""
        return "\n".join(dict.fromkeys(text for text, _ in self._calls))

    @property
    def schedule(self) -> str:
        """Each model as fused primitives, with their schedules."""
        return "\n".join(dict.fromkeys(saved["model"] for saved in self._saved))

    @property
    def reasons(self) -> str:
        """Why each schedule was chosen, and why any layer ran PyG's code instead."""
        lines = [runner.explanation for _, runner in self._calls]
        lines += [f"{layer} ran PyG's own code: {reason}" for layer, reason in self.fallbacks]
        if self._watch.diverted_cpu:
            lines.append("outside gnnc.explain, these CPU tensors run PyG's or torch's own code")
        return "\n".join(filter(None, lines))

    @property
    def fallbacks(self) -> list[tuple[str, str]]:
        """For each layer call that wasn't compiled, the layer's class and the reason."""
        return self._watch.fallbacks

    @property
    def cuda(self) -> str:
        """A CUDA file for each model, one after another."""
        return "\n".join(dict.fromkeys(saved["cuda"] for saved in self._saved))

    @functools.cached_property
    def _saved(self) -> list[dict[str, Any]]:
        executables = []
        for _, runner in self._calls:
            if isinstance(runner, Stages):
                executables += [runner.training.forward, runner.training.backward]
            else:
                executables.append(runner.executable)
        return [json.loads(executable.text()) for executable in executables]

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


def explain(
    function: Callable[_Arguments, object], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> Explanation:
    """Calls `function`, and explains all that gnnc ran in it.

    `print(gnnc.explain(layer, x, edge_index))`

    For a torch module, the text has every part. For an op, a compiled model or any other code, it
    has the reasons alone. Where gradients are recorded, the backward pass's parts follow.
    """
    watch = Watch()
    token = current_watch.set(watch)
    try:
        function(*args, **kwargs)
    finally:
        current_watch.reset(token)
    parts = Explanation._of("", watch)
    if not (watch.calls and isinstance(function, torch.nn.Module)):
        return Explanation._of(parts.reasons, watch)
    sections = {
        "IR": parts.ir,
        "Schedule": parts.schedule,
        "Reasons": parts.reasons,
        "CUDA": parts.cuda,
    }
    text = "\n\n".join(f"==== {title} ====\n{part.strip()}" for title, part in sections.items())
    return Explanation._of(text, watch)
