"""`sample`, `apply` and `score_tokens`.

Each runs a chain on every row of its logits, and a `$name` in the chain is the keyword argument of that name. `seed`
and `step` fix the noise. A CUDA graph would freeze an integer step, so a capture refuses one, unless the seed is one
tensor for the batch or `same_on_replay` is set. The rows from `live_rows` on are padding.
"""

from enum import IntFlag
from typing import Literal, NamedTuple, TypeAlias, overload

import torch
from torch import Tensor, empty, float32, int32, int64

from ._calls import require_size, require_tensor, run
from ._native import max_top
from .bindings import Binding, HeadLogits, Integers, ShardedLogits
from .chains import ChainLike, chain_argument

Logits: TypeAlias = Tensor | HeadLogits | ShardedLogits

DEAD_TOKEN = -2
"""The token of a row that is dead or refused. That of a padding row is -1."""


class Status(IntFlag):
    """The bits of a row's status, for what only the device can see."""

    DEAD = 1
    SAW_NAN = 2
    REFUSED = 4
    TRUNCATED = 8


class Sampled(NamedTuple):
    tokens: Tensor
    logprobs: Tensor | None
    status: Tensor


class SampledWithScores(NamedTuple):
    tokens: Tensor
    logprobs: Tensor
    ranks: Tensor
    top_ids: Tensor
    top_logprobs: Tensor
    status: Tensor


class Scored(NamedTuple):
    logprobs: Tensor
    ranks: Tensor
    top_ids: Tensor
    top_logprobs: Tensor
    status: Tensor


class ScoredWithEntropy(NamedTuple):
    logprobs: Tensor
    ranks: Tensor
    top_ids: Tensor
    top_logprobs: Tensor
    status: Tensor
    entropy: Tensor


def rows_behind(logits: Logits) -> Tensor:
    """The tensor that has a row for each row of the logits."""
    if isinstance(logits, ShardedLogits):
        logits = logits.logits
    if isinstance(logits, HeadLogits):
        return require_tensor("hidden", logits.hidden)
    return require_tensor("logits", logits)


def _new_top_list(shape: tuple[int, ...], top: int, device: torch.device) -> tuple[Tensor, Tensor]:
    shape = (*shape, require_size("top", top, 0, max_top))
    return empty(size=shape, dtype=int64, device=device), empty(size=shape, dtype=float32, device=device)


@overload
def sample(
    logits: Logits,
    chain: ChainLike,
    /,
    *,
    seed: Integers,
    step: Integers,
    same_on_replay: bool = False,
    return_logprobs: bool = False,
    top: None = None,
    raw: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Sampled: ...


@overload
def sample(
    logits: Logits,
    chain: ChainLike,
    /,
    *,
    seed: Integers,
    step: Integers,
    same_on_replay: bool = False,
    return_logprobs: bool = False,
    top: int,
    raw: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> SampledWithScores: ...


def sample(
    logits: Logits,
    chain: ChainLike,
    /,
    *,
    seed: Integers,
    step: Integers,
    same_on_replay: bool = False,
    return_logprobs: bool = False,
    top: int | None = None,
    raw: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Sampled | SampledWithScores:
    """Draws a token from what the chain leaves of each row, and updates its states. Move `step` on for each token.

    With `top`, it also gives what `score_tokens` would for that token. With `raw`, those figures are the model's own.
    """
    rows = rows_behind(logits)
    shape, device = rows.shape[:-1], rows.device
    reads = (logits, chain_argument(chain, bindings, logits), (seed, step, same_on_replay), live_rows, raw)
    tokens = empty(size=shape, dtype=int64, device=device)
    status = empty(size=shape, dtype=int32, device=device)
    if top is None:
        logprobs = empty(size=shape, dtype=float32, device=device) if return_logprobs else None
        run("sample", reads, (tokens, status, logprobs, None, None, None))
        return Sampled(tokens, logprobs, status)
    logprobs, ranks = empty(size=shape, dtype=float32, device=device), empty(size=shape, dtype=int64, device=device)
    top_ids, top_logprobs = _new_top_list(shape, top, device)
    run("sample", reads, (tokens, status, logprobs, ranks, top_ids, top_logprobs))
    return SampledWithScores(tokens, logprobs, ranks, top_ids, top_logprobs, status)


def apply(
    logits: Tensor | HeadLogits,
    chain: ChainLike,
    /,
    *,
    out: Tensor | None = None,
    seed: Integers = 0,
    step: Integers | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Tensor:
    """The scores that the chain leaves, with -inf for those that it removes. Padding rows are not written.

    They have the dtype of the logits, or of `out`, which may be the logits themselves.
    """
    if out is None and isinstance(logits, HeadLogits):
        hidden = rows_behind(logits)
        out = empty(size=(*hidden.shape[:-1], logits.weights.shape[0]), dtype=float32, device=hidden.device)
    elif out is None:
        out = torch.empty_like(require_tensor("logits", logits), memory_format=torch.contiguous_format)
    run("apply", (logits, chain_argument(chain, bindings, logits), (seed, step, same_on_replay), live_rows), (out,))
    return out


@overload
def score_tokens(
    logits: Logits,
    chain: ChainLike,
    tokens: Tensor,
    /,
    *,
    top: int = 0,
    return_entropy: Literal[False] = False,
    seed: Integers = 0,
    step: Integers | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Scored: ...


@overload
def score_tokens(
    logits: Logits,
    chain: ChainLike,
    tokens: Tensor,
    /,
    *,
    top: int = 0,
    return_entropy: Literal[True],
    seed: Integers = 0,
    step: Integers | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> ScoredWithEntropy: ...


def score_tokens(
    logits: Logits,
    chain: ChainLike,
    tokens: Tensor,
    /,
    *,
    top: int = 0,
    return_entropy: bool = False,
    seed: Integers = 0,
    step: Integers | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Scored | ScoredWithEntropy:
    """Finds each row's token in what the chain leaves, and lists the `top` best. The chain "" gives the raw figures.

    If `tokens` has as many dimensions as the logits, each row has a list of tokens.
    """
    rows = rows_behind(logits)
    shape, device = rows.shape[:-1], rows.device
    is_list = require_tensor("tokens", tokens).dim() == rows.dim()
    scored = Scored(
        empty(size=tokens.shape if is_list else shape, dtype=float32, device=device),
        empty(size=tokens.shape if is_list else shape, dtype=int64, device=device),
        *_new_top_list(shape, top, device),
        empty(size=shape, dtype=int32, device=device),
    )
    entropy = empty(size=shape, dtype=float32, device=device) if return_entropy else None
    reads = (logits, chain_argument(chain, bindings, logits), (seed, step, same_on_replay), live_rows, tokens, is_list)
    run("score_tokens", reads, (*scored, entropy))
    return scored if entropy is None else ScoredWithEntropy(*scored, entropy)
