"""An operator's schema has only flat lists, so a call's nested arguments travel as those and a layout of words."""

import numbers
from typing import Any

import torch
from torch import Tensor

from . import bindings
from .bindings import AdaptivePState, DecodeState, Handle, MirostatState, TokenCounts

NAMED_TUPLES = {name: kind for name, kind in vars(bindings).items() if hasattr(kind, "_fields")}
_CONSTANTS = {"None": None, "False": False, "True": True}


def written_tensors(value: object, is_written: bool) -> list[Tensor]:
    """Those that a call changes: the states of stages wherever they stand, and what `is_written`."""
    if isinstance(value, Tensor):
        return [value] if is_written else []
    if isinstance(value, MirostatState | AdaptivePState):
        return written_tensors(value.values, True)
    if isinstance(value, TokenCounts):
        value = (value.generated, value.prompt)
    elif isinstance(value, DecodeState):
        value = (value.tokens, value.lengths, value.finished, value.steps, value.counts)
    elif isinstance(value, dict):
        value = tuple(value.values())
    found: list[Tensor] = []
    if isinstance(value, tuple):
        for item in value:
            found += written_tensors(item, is_written)
    return found


def _place_in(tensors: list[Tensor], wanted: Tensor) -> int:
    for place, tensor in enumerate(tensors):
        if tensor is wanted:
            return place
    return -1


class Flattened:
    """A tensor that is both read and written is listed once, so that it is still one if a compiler copies it."""

    def __init__(self, reads: tuple[object, ...], writes: tuple[object, ...]) -> None:
        self.layout: list[str] = []
        self.read: list[Tensor] = []
        self.written: list[Tensor] = []
        self.integers: list[int | torch.SymInt] = []
        self.reals: list[float | torch.SymFloat] = []
        for tensor in written_tensors(reads, False) + written_tensors(writes, True):
            if _place_in(self.written, tensor) < 0:
                self.written.append(tensor)
        self._add((reads, writes))

    def _add(self, value: object) -> None:
        if value is None or isinstance(value, bool):
            self.layout.append(str(value))
        elif isinstance(value, Tensor):
            self._add_tensor(value)
        elif isinstance(value, str):
            self.layout.append("str " + value)
        elif isinstance(value, int | torch.SymInt):
            self._add_integer(value)
        elif isinstance(value, float | torch.SymFloat):
            self.layout.append("real")
            self.reals.append(value)
        elif isinstance(value, dict):
            self.layout.append("dict " + " ".join(value.keys()))
            for item in value.values():
                self._add(item)
        elif isinstance(value, tuple):
            self.layout.append(f"{type(value).__name__} {len(value)}")
            for item in value:
                self._add(item)
        elif isinstance(value, Handle):
            self.layout.append("handle " + value.key)
        elif isinstance(value, numbers.Real):  # NumPy's
            self._add(int(value) if isinstance(value, numbers.Integral) else float(value))
        else:
            raise TypeError(f"llmkit: no argument may be a {type(value).__name__}")

    def _add_tensor(self, tensor: Tensor) -> None:
        place = _place_in(self.written, tensor)
        self.layout.append("read" if place < 0 else f"written {place}")
        if place < 0:
            self.read.append(tensor)

    def _add_integer(self, value: int | torch.SymInt) -> None:
        if -(2**63) <= value < 2**63:
            self.layout.append("integer")
            self.integers.append(value)
        else:  # a schema's integers are signed, but torch.seed() gives any 64 bits
            self.layout.append(f"large {value}")


def unflatten(
    layout: list[str], read: list[Tensor], written: list[Tensor], integers: list[int], reals: list[float]
) -> tuple[tuple[object, ...], tuple[object, ...]]:
    """The reads and the writes of a `Flattened`."""
    words = iter(layout)
    leaves = {"read": iter(read), "integer": iter(integers), "real": iter(reals)}

    def take() -> Any:  # noqa: ANN401
        word = next(words)
        if word in leaves:
            return next(leaves[word])
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        kind, _, rest = word.partition(" ")
        if kind == "written":
            return written[int(rest)]
        if kind == "str":
            return rest
        if kind == "handle":
            return Handle.alive[rest]
        if kind == "large":
            return int(rest)
        if kind == "dict":
            return {name: take() for name in rest.split()}
        items = [take() for _ in range(int(rest))]
        return NAMED_TUPLES[kind](*items) if kind in NAMED_TUPLES else tuple(items)

    reads, writes = take()
    return reads, writes
