"""Guards that Dynamo leaves out, and without which a trace could outlive what it has read."""

import dis
import functools
import inspect
import os
import re
import sys
import types
from pathlib import Path
from typing import Any

from gnnc._torch.reads import LIBRARIES, has_attributes
from gnnc._torch.watching import is_importing

# Shortcuts that take some changes for impossible. Not every version of torch has them all.
UNSAFE_SHORTCUTS = (
    "assume_dunder_attributes_remain_unchanged",
    "skip_guards_on_constant_func_defaults",
    "skip_nnmodule_hook_guards",
    "skip_tensor_guards_with_matching_dict_tags",
    "use_recursive_dict_tags_for_guards",
)

# An `except` with a class, and a bare one.
_HANDLER = re.compile("EXC_MATCH|PUSH_EXC_INFO POP_TOP")


@functools.cache
def guard_missing_keys() -> None:
    """A mapping that catches a KeyError, as `os.environ` and PyG's `Data` do, depends on the key's
    being absent. From now on, gnnc's traces check that it still is. Other traces are unchanged."""
    from torch._dynamo.exc import ObservedKeyError
    from torch._dynamo.variables import ConstDictVariable

    look_up = ConstDictVariable.getitem_const_raise_exception_if_absent

    def guarded(table: Any, tracer: Any, key: Any) -> Any:
        try:
            return look_up(table, tracer, key)
        except ObservedKeyError:
            if is_importing.get():
                table.install_dict_contains_guard(tracer, [key])
            raise

    ConstDictVariable.getitem_const_raise_exception_if_absent = guarded  # type: ignore[assignment]


def _is_users(code: types.CodeType) -> bool:
    package = getattr(inspect.getmodule(code), "__name__", "").partition(".")[0]
    is_standard = package in sys.stdlib_module_names or code.co_filename.startswith("<frozen")
    return not is_standard and package not in LIBRARIES


def _catches_errors(code: types.CodeType) -> bool:
    ops = " ".join(each.opname for each in dis.get_instructions(code))
    return ("suppress" in code.co_names or bool(_HANDLER.search(ops))) and _is_users(code)


def find_unguarded_read() -> str:
    """For a backend to call. What the traced code depends on that no guard would check, if any."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    output = InstructionTranslator.current_tx().output
    codes = output.tracing_context.traced_code
    # Dynamo doesn't guard what the standard library's functions find in their globals.
    if os.getenv.__code__ in codes:
        return "it calls os.getenv"
    for code in filter(_catches_errors, codes):
        return f"{Path(code.co_filename).name}:{code.co_firstlineno}: {code.co_name} catches errors"
    for variable in output.side_effects.id_to_variable.values():
        value = vars(variable).get("value")
        # Dynamo skips all the guards under an empty dictionary, those on its attributes too.
        if variable.source and isinstance(value, dict) and has_attributes(value) and not value:
            return f"it reads an empty {type(value).__name__}, whose attributes can't be watched"
    return ""


@functools.cache
def skip_unguarded_parts() -> None:
    """From now on, gnnc traces no part of a function that has an unguarded read. A backend can't
    see to that, since it isn't called for a part with no tensor ops."""
    from torch._dynamo.exc import SkipFrame
    from torch._dynamo.output_graph import OutputGraph

    finish = OutputGraph.compile_subgraph

    def checked(output: Any, *args: Any, **kwargs: Any) -> Any:
        if is_importing.get() and not output.root_tx.one_graph and (why := find_unguarded_read()):
            raise SkipFrame(why)
        return finish(output, *args, **kwargs)

    OutputGraph.compile_subgraph = checked  # type: ignore[assignment]


def guard_deleted_attributes() -> None:
    """For a backend to call. A trace replays `del self.cache` if the attribute existed before the
    call, and Dynamo doesn't check that it does in the next one."""
    from torch._dynamo.symbolic_convert import InstructionTranslator
    from torch._dynamo.variables import DeletedVariable

    tracer = InstructionTranslator.current_tx()
    for owner, attributes in [*tracer.output.side_effects.store_attr_mutations.items()]:
        for name, value in [*attributes.items()]:
            if isinstance(value, DeletedVariable) and owner.source:
                owner.call_obj_hasattr(tracer, name)  # Asking adds a guard on the answer.
