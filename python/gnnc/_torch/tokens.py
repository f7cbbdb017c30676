"""Tensors that stand for Python objects, where torch passes only tensors."""

import itertools
import secrets
import sys
import weakref
from typing import Any

import torch

# A token from another process matches nothing here.
_serials = itertools.count(secrets.randbits(62) + 1)
_by_serial: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_by_address: weakref.WeakValueDictionary[int, "_Memory"] = weakref.WeakValueDictionary()


class _Memory(bytearray):
    owner: object


def _serial_of(owner: Any) -> int:
    if not hasattr(owner, "_serial"):
        owner._serial = next(_serials)
        _by_serial[owner._serial] = owner
    return int(owner._serial)


def naming(owner: object) -> torch.Tensor:
    """A token for its owner to keep."""
    memory = bytearray(_serial_of(owner).to_bytes(8, sys.byteorder))
    return torch.frombuffer(memory, dtype=torch.int64)


def holding(owner: object, is_lasting: bool) -> torch.Tensor:
    """A token that keeps its owner alive.

    An op must give equal results for equal inputs. So unless the next call will have the same
    owner, the token holds 0, and only its address tells.
    """
    memory = _Memory((_serial_of(owner) if is_lasting else 0).to_bytes(8, sys.byteorder))
    memory.owner = owner
    token = torch.frombuffer(memory, dtype=torch.int64)
    _by_address[token.data_ptr()] = memory
    return token


def owner(token: torch.Tensor) -> Any:
    memory = _by_address.get(token.data_ptr())
    found = _by_serial.get(int(token.item())) if memory is None else memory.owner
    if found is None:
        raise RuntimeError(
            "this traced call's graph is gone: it belongs to another process, or a hook has copied "
            "the CPU tensor that kept it for the backward pass"
        )
    return found
