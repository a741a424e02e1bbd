"""Chains with their values bound, and chains that differ by row."""

import numbers
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _native
from ._calls import require_size
from .bindings import Binding, require_packed, width_of, words_in

Bindings: TypeAlias = dict[str, Binding | None]


class TooManyTouchesError(ValueError):
    """A chain needs more scratch than its `RowChains` has."""


class _OfRow(NamedTuple):
    """Where a `RowChains` stands in a chain."""

    chains: "RowChains"
    slots: Tensor | None
    text_after: str


class Chain:
    """A chain's text, and values for its `$names`. The text is parsed once, and a mistake in it is raised here.

    It points at its tensors, so a call sees what they hold then. A call's keywords give further values, or replace
    these. `a | b` runs `a` and then `b`; one of them may be text.
    """

    def __init__(self, text: str = "", /, **bindings: Binding | None) -> None:
        if not is_dynamo_compiling():
            _native.check_text(text, bindings)
        self.text = text
        self.bindings = bindings
        self._of_row: _OfRow | None = None

    @property
    def names(self) -> list[str]:
        """Its `$names`, bound or not."""
        return _native.check_text(_joined(self.text, self._of_row.text_after if self._of_row else ""), {})

    def bind(self, **bindings: Binding | None) -> "Chain":
        """A copy with these values too."""
        return _unchecked(self.text, _merged(self.bindings, bindings), self._of_row)

    def __or__(self, other: "ChainLike") -> "Chain":
        other = as_chain(other)
        for name, value in other.bindings.items():
            if not _agree(self.bindings.get(name), value):
                raise ValueError(f"llmkit: the two chains have different values for ${name}")
        bindings = _merged(self.bindings, other.bindings)
        if self._of_row is None:
            return _unchecked(_joined(self.text, other.text), bindings, other._of_row)
        if other._of_row is not None:
            raise ValueError("llmkit: a chain may hold only one RowChains")
        chains, slots, text_after = self._of_row
        return _unchecked(self.text, bindings, _OfRow(chains, slots, _joined(text_after, other.text)))

    def __ror__(self, other: str) -> "Chain":
        return as_chain(other) | self

    def __str__(self) -> str:
        return _joined(self.text, "row_chains($chains)", self._of_row.text_after) if self._of_row else self.text

    def __repr__(self) -> str:
        return f"Chain({str(self)!r}{''.join(f', {name}=...' for name in self.bindings)})"


class RowChains:
    """A chain for each slot, in the memory of a device. A CUDA graph that runs them sees each assignment.

    Give it the chains, or a number of empty ones. `max_touches` sizes the scratch: the longest history of a chain, plus
    the ids in its lists. By default it is the most that any has needed so far, so give it before you capture a graph.
    """

    def __init__(
        self,
        chains: "int | Sequence[str | Chain]",
        device: torch.device | str | None = None,
        max_touches: int | None = None,
    ) -> None:
        count = require_size("the number of chains", chains if isinstance(chains, int) else len(chains), 0, 2**20)
        self._table = torch.zeros(count, _native.chain_bytes, dtype=torch.uint8, device=device)
        self._may_grow = max_touches is None
        self._max_touches = max_touches or 0
        self._chains = [Chain()] * count  # they and the next keep the memory that the table points at
        self._lists: list[object] = [None] * count
        self._mask_words: dict[int, int] = {}  # of the slots whose chains have a packed mask
        if not isinstance(chains, int):
            for slot, chain in enumerate(chains):
                self[slot] = chain

    def __len__(self) -> int:
        return len(self._chains)

    def __getitem__(self, slot: int) -> Chain:
        return self._chains[slot]

    def __setitem__(self, slot: int, chain: str | Chain) -> None:
        kept = as_chain(chain).bind()
        stages, touches, lists = _native.store_chain(self._table, chain_argument(kept, {}, None))
        if touches > self._max_touches and not self._may_grow:
            raise TooManyTouchesError(
                f"llmkit: the chain touches up to {touches} ids, but max_touches is {self._max_touches}"
            )
        self._table[slot].copy_(torch.frombuffer(stages, dtype=torch.uint8), non_blocking=True)
        self._max_touches = max(self._max_touches, touches)
        self._chains[slot], self._lists[slot] = kept, lists
        self._mask_words.pop(slot % len(self), None)
        if words := _most_mask_words(kept.text, kept.bindings):
            self._mask_words[slot % len(self)] = words

    def by(self, slots: Tensor | None) -> Chain:
        """Row `r` runs the chain in `slots[r]`, or none if there is no such slot. With None it runs chain `r`."""
        return _unchecked("", {}, _OfRow(self, slots, ""))


ChainLike: TypeAlias = str | Chain | RowChains


def as_chain(chain: ChainLike) -> Chain:
    if isinstance(chain, Chain):
        return chain
    return chain.by(None) if isinstance(chain, RowChains) else Chain(chain)


def chain_argument(chain: ChainLike, bindings: Bindings, scores: object) -> tuple[object, ...]:
    """What the native module reads, to run the chain on `scores`. It keeps each text parsed."""
    if isinstance(chain, str):
        _check_masks(chain, bindings, scores)
        return chain, bindings, None
    if not isinstance(chain, Chain):
        chain = as_chain(chain)
    bindings = _merged(chain.bindings, bindings) if bindings else chain.bindings
    _check_masks(chain.text, bindings, scores)
    if chain._of_row is None:
        return chain.text, bindings, None
    chains, slots, text_after = chain._of_row
    _check_masks(text_after, bindings, scores)
    if chains._mask_words:
        require_packed(max(chains._mask_words.values()), width_of(scores))
    return chain.text, bindings, (chains._table, slots, chains._max_touches, text_after)


def _check_masks(text: str, bindings: Bindings, scores: object) -> None:
    if bindings and "bitmask" in text.lower():
        require_packed(_most_mask_words(text, bindings), width_of(scores))


def _most_mask_words(text: str, bindings: Bindings) -> int:
    most = 0
    for stage in text.split(")"):  # torch.compile cannot follow a regular expression
        before, _, arguments = stage.rpartition("(")
        if before.rstrip().lower().endswith("bitmask"):
            name = arguments.partition("$")[2].strip(", \t\r\n")
            most = max(most, words_in(bindings.get(name)))
    return most


def _merged(earlier: Bindings, later: Bindings) -> Bindings:
    """None replaces no value."""
    merged = {**earlier}
    for name, value in later.items():
        if value is not None:
            merged[name] = value
    return merged


def _agree(a: Binding | None, b: Binding | None) -> bool:
    if isinstance(a, numbers.Real) and isinstance(b, numbers.Real):
        return a == b
    return a is b or a is None or b is None


def _unchecked(text: str, bindings: Bindings, of_row: _OfRow | None) -> Chain:
    chain = Chain.__new__(Chain)
    chain.text, chain.bindings, chain._of_row = text, bindings, of_row
    return chain


def _joined(*texts: str) -> str:
    stripped = [text.strip().rstrip(";") for text in texts]
    return " | ".join([text for text in stripped if text])
