"""A server's tables: each request's text, settings and seed, in the memory of one device."""

import ctypes
import numbers
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._calls import require_size
from ._native import max_history, max_width
from .bindings import (
    AdaptivePState,
    Binding,
    DecodeState,
    Finish,
    History,
    MirostatState,
    ShardedLogits,
    Slotted,
    width_of,
)
from .chains import Chain, RowChains, TooManyTouchesError
from .decoding import advance
from .sampling import Logits, SampledWithScores, rows_behind, sample
from .sampling_params import SamplingParams, chain_of, checked_ids
from .stops import StopMatcher

# Other servers' settings that are none here.
_INSTEAD = {
    "n": "add the prompt once for each completion",
    "logprobs": "give `top` to `sample`",
    "top_logprobs": "give `top` to `sample`",
    "bad_words": "tokenize them, and give bad_words_token_ids",
}
_NEEDS_SEED = "llmkit: with a Shard each request needs a seed, the same on every rank"


@dataclass(frozen=True, eq=False)
class Request:
    """It keeps its slot until it is removed. Feed its text to `stops`, which has its stop strings."""

    slot: int
    seed: int
    params: SamplingParams
    stops: StopMatcher


class Step(NamedTuple):
    """For each row. The figures are None unless `top` was given."""

    tokens: Tensor
    status: Tensor
    logprobs: Tensor | None = None
    ranks: Tensor | None = None
    top_ids: Tensor | None = None
    top_logprobs: Tensor | None = None


class Requests:
    """Holds up to `max_requests` requests of up to `max_length` tokens, prompt included.

    `add` and `remove` only write to tensors, so one CUDA graph of `sample` serves every batch. Make all three calls in
    the order of one stream. A request's lists may hold `max_ids` ids in all, and `max_stop_tokens` tokens may end it,
    `end_tokens` included. `thinking_markers` are the tokens that open and close a thought.
    """

    def __init__(
        self,
        max_requests: int,
        max_length: int,
        vocab: int,
        *,
        end_tokens: int | Sequence[int] | None = None,
        thinking_markers: tuple[Sequence[int], Sequence[int]] | None = None,
        max_ids: int = 1024,
        max_stop_tokens: int = 16,
        device: torch.device | str | None = None,
    ) -> None:
        require_size("max_length", max_length, 1, max_history)
        self.vocab = require_size("vocab", vocab, 1, max_width)
        ends: Any = [end_tokens] if isinstance(end_tokens, numbers.Integral) else end_tokens
        self._end_tokens = [] if ends is None else checked_ids("end_tokens", ends, vocab)
        self._max_ids = max_ids
        self._chains = RowChains(max_requests, device, max_touches=max_length + max_ids + max_stop_tokens)
        self._requests: list[Request | None] = [None] * max_requests
        self._unseeded: set[int] = set()
        self._is_sharded = False  # `add` must know, since a graph's replay checks nothing

        def table(*width: int, dtype: torch.dtype = torch.int32, fill: int = 0) -> Tensor:
            return torch.full((max_requests, *width), fill, dtype=dtype, device=device)

        self.tokens = table(max_length)
        """Each slot's prompt, and then what it has generated."""
        self.lengths = table(fill=-1)
        self.finished = table(dtype=torch.uint8)
        """Each slot's `Finish`."""
        self._prompt_lengths, self._max_tokens = table(), table()
        self._seeds = table(dtype=torch.int64)
        self._ends = table(max_stop_tokens, fill=-1)
        self._states = table(2, 2, dtype=torch.float32)  # mirostat's and adaptive-p's
        self._first_slot = table()  # whatever its row, a request reads the one state that its chain points at
        self._markers = {
            name: self.tokens.new_tensor(checked_ids("thinking_markers", ids, vocab))
            for name, ids in zip(("think", "end_think"), thinking_markers or (), strict=False)
        }

    def __len__(self) -> int:
        return len(self._requests) - self._requests.count(None)

    @property
    def is_full(self) -> bool:
        return None not in self._requests

    def add(
        self,
        prompt: Sequence[int],
        params: SamplingParams | None = None,
        /,
        *,
        generated: Sequence[int] = (),
        **settings: Any,  # noqa: ANN401
    ) -> Request:
        """`settings` are members of `SamplingParams`; one that is None is left out. A bad request changes nothing.

        To resume a request, give its seed and what it has `generated`. It then draws as it would have, unless it has
        mirostat or adaptive-p, which start again.
        """
        given = {name: value for name, value in settings.items() if value is not None}
        for name in given.keys() & _INSTEAD.keys():
            raise TypeError(f"llmkit: {name} is no setting of a request; {_INSTEAD[name]}")
        params = replace(params or SamplingParams(), **given)
        if self.is_full:
            raise RuntimeError(f"llmkit: all {len(self._requests)} slots are taken; remove a request first")
        slot = self._requests.index(None)
        text = checked_ids("prompt", prompt, self.vocab) + checked_ids("generated", generated, self.vocab)
        require_size("the prompt's length", len(text), 0, self.tokens.shape[1] - 1)
        limits = [limit for limit in (params.max_tokens, params.max_completion_tokens) if limit is not None]
        max_tokens = require_size("max_tokens", min([*limits, max_history]), 1, max_history)
        ends = self._ends_of(params)
        if params.thinking_token_budget >= 0 and not self._markers:
            raise ValueError("llmkit: thinking_token_budget needs a Requests that has thinking_markers")
        is_unseeded = params.seed in (None, -1)  # vLLM takes -1 for none
        if is_unseeded and self._is_sharded:
            raise ValueError(_NEEDS_SEED)
        seed = secrets.randbits(63) if is_unseeded else params.seed
        assert seed is not None
        seed_bits = ctypes.c_int64(require_size("seed", seed, -(2**63), 2**64 - 1)).value
        request = Request(slot, seed, params, StopMatcher(params.stop, include_stop=params.include_stop_str_in_output))

        try:
            self._chains[slot] = chain_of(params, self.vocab, self.tokens.device, self._bindings_of(slot))
        except TooManyTouchesError:
            raise ValueError(f"llmkit: the request's lists have too many ids; max_ids is {self._max_ids}") from None
        has_ended = len(text) > len(prompt) and text[-1] in ends
        for row, values in ((self.tokens[slot, : len(text)], text), (self._ends[slot], ends)):
            row.copy_(torch.tensor(values, dtype=torch.int32, device="cpu"), non_blocking=True)
        for column, value in (
            (self.lengths, len(text)),
            (self._prompt_lengths, len(prompt)),
            (self._max_tokens, max_tokens),
            (self._seeds, seed_bits),
            (self.finished, int(Finish.END_TOKEN if has_ended else Finish.NONE)),
            (self._states, 0),
        ):
            column[slot].fill_(value)
        self._requests[slot] = request
        if is_unseeded:
            self._unseeded.add(slot)
        return request

    def remove(self, request: Request) -> None:
        """Frees its slot, whether it has finished or not."""
        if request not in self._requests[request.slot : request.slot + 1]:
            raise ValueError(f"llmkit: this request is not in slot {request.slot}; was it removed before?")
        self._chains[request.slot] = ""
        self.lengths[request.slot].fill_(-1)
        self._requests[request.slot] = None
        self._unseeded.discard(request.slot)

    def sample(
        self,
        logits: Logits,
        slots: Tensor | Sequence[int],
        /,
        *,
        mask: Tensor | Slotted | None = None,
        top: int | None = None,
        raw: bool = True,
        live_rows: Tensor | int | None = None,
    ) -> Step:
        """Draws a token for the request in each row's slot, appends it, and sets `finished` if it ends the request.

        A row whose slot is -1 changes nothing. `mask` is a grammar's, and applies first. The figures of `top` are the
        model's own, unless `raw` is off. In a CUDA graph, give `slots` as a tensor.
        """
        self._check_logits(logits)
        if not isinstance(slots, Tensor):
            slots = self.lengths.new_tensor(self._checked_slots(slots))
        require_size("the number of rows", slots.numel(), 0, len(self._requests))
        chain = self.chain(slots) if mask is None else _MASK | self.chain(slots)
        state = self.state(slots)
        drawn = sample(
            logits, chain, seed=self.seed(slots), step=state.step(), top=top, raw=raw, live_rows=live_rows, mask=mask
        )
        advance(drawn.tokens.flatten(), state)
        if isinstance(drawn, SampledWithScores):
            return Step(drawn.tokens, drawn.status, drawn.logprobs, drawn.ranks, drawn.top_ids, drawn.top_logprobs)
        return Step(drawn.tokens, drawn.status)

    # The parts of `sample`, for the verifiers of drafts and for `apply`.

    def chain(self, slots: Tensor) -> Chain:
        return self._chains.by(slots)

    def seed(self, slots: Tensor) -> Slotted:
        return Slotted(self._seeds, slots)

    def state(self, slots: Tensor) -> DecodeState:
        tables = (self.tokens, self.lengths, self.finished, self._prompt_lengths)
        return DecodeState(*tables, slots, end_tokens=self._ends, max_new_tokens=self._max_tokens)

    def _check_logits(self, logits: Logits) -> None:
        rows = rows_behind(logits)
        if rows.dim() == 3 and rows.shape[1] != 1:
            raise ValueError(f"llmkit: the logits have {rows.shape[1]} positions for each request; give the last alone")
        if (width := width_of(logits)) != self.vocab:
            raise ValueError(f"llmkit: the logits have {width} ids, but the vocab of this Requests is {self.vocab}")
        if isinstance(logits, ShardedLogits):
            if self._unseeded:
                raise ValueError(_NEEDS_SEED)
            self._is_sharded = True

    def _checked_slots(self, slots: Sequence[int]) -> list[int]:
        listed, requests, count = list(slots), self._requests, len(self._requests)
        for slot in listed:
            if not (isinstance(slot, int) and 0 <= slot < count):  # the usual slot is spared a call
                require_size("a slot", slot, -1, count - 1)
            if slot >= 0 and requests[slot] is None:
                raise ValueError(f"llmkit: slot {slot} has no request; give -1 for a row of padding")
        return listed

    def _ends_of(self, params: SamplingParams) -> list[int]:
        """A row of the table."""
        stops = checked_ids("stop_token_ids", params.stop_token_ids, self.vocab)
        ends, room = sorted({*stops, *(() if params.ignore_eos else self._end_tokens)}), self._ends.shape[1]
        if len(ends) > room:
            raise ValueError(f"llmkit: {len(ends)} tokens would end the request, but max_stop_tokens is {room}")
        return ends + [-1] * (room - len(ends))

    def _bindings_of(self, slot: int) -> dict[str, Binding]:
        return {
            "past": History(self.tokens[slot], self.lengths[slot], self._prompt_lengths[slot]),
            "ends": self._ends[slot],
            "mirostat": MirostatState(self._states[slot, :1], self._first_slot),
            "adaptive_p": AdaptivePState(self._states[slot, 1:], self._first_slot),
            **self._markers,
        }


_MASK = Chain("bitmask($mask)")
