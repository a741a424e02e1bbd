"""The four operations.

Each runs a chain, given as text, on every row of a matrix. A `$name` in the text is the keyword argument of that name.
`seed` and `step` fix the noise. Each is an integer, or a tensor with one for the batch or for each row. A CUDA graph
would freeze an integer step, so a capture refuses one, unless the seed is one tensor for the batch or `same_on_replay`
is set. The rows from the tensor `live_rows` on are padding.
"""

from enum import IntFlag
from typing import NamedTuple, overload

from torch import Tensor

from ._library import operators
from .bindings import Binding, Slotted, flatten, require_tensor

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


class Routed(NamedTuple):
    ids: Tensor
    weights: Tensor
    status: Tensor


class Selected(NamedTuple):
    ids: Tensor
    scores: Tensor | None
    counts: Tensor
    status: Tensor


def _common_arguments(
    seed: int | Tensor, step: int | Tensor | None, same_on_replay: bool, /, **named: Binding | None
) -> tuple[object, ...]:
    """Every operator's arguments from `names` to `same_on_replay`."""
    numbers: list[int | None] = []
    for name, value in (("seed", seed), ("step", step)):
        if value is None and name == "step":
            numbers.append(None)
        elif isinstance(value, int):
            # A schema's integers are signed, but torch.seed() gives any 64 bits.
            numbers.append(value - 2**64 if 2**63 <= value < 2**64 else value)
        elif isinstance(value, Tensor):
            named[name] = value
            numbers.append(0)
        else:
            raise TypeError(f"llmkit: {name} must be an integer or a tensor, not {type(value).__name__}")
    return *flatten(named), *numbers, same_on_replay


@overload
def sample(
    logits: Tensor,
    chain: str,
    /,
    *,
    seed: int | Tensor,
    step: int | Tensor,
    same_on_replay: bool = False,
    return_logprobs: bool = False,
    top: None = None,
    raw: bool = False,
    live_rows: Tensor | None = None,
    **bindings: Binding | None,
) -> Sampled: ...


@overload
def sample(
    logits: Tensor,
    chain: str,
    /,
    *,
    seed: int | Tensor,
    step: int | Tensor,
    same_on_replay: bool = False,
    return_logprobs: bool = False,
    top: int,
    raw: bool = False,
    live_rows: Tensor | None = None,
    **bindings: Binding | None,
) -> SampledWithScores: ...


def sample(
    logits: Tensor,
    chain: str,
    /,
    *,
    seed: int | Tensor,
    step: int | Tensor,
    same_on_replay: bool = False,
    return_logprobs: bool = False,
    top: int | None = None,
    raw: bool = False,
    live_rows: Tensor | None = None,
    **bindings: Binding | None,
) -> Sampled | SampledWithScores:
    """Draws a token from what the chain leaves of each row, and updates its states. Move `step` on for each token.

    With `top`, it also gives what `score_tokens` would for that token. With `raw`, those figures are the model's own.
    """
    common = _common_arguments(seed, step, same_on_replay, live_rows=live_rows, **bindings)
    drawn = SampledWithScores(
        *operators.sample.default(
            require_tensor("logits", logits), chain, *common, return_logprobs or top is not None, top, raw
        )
    )
    if top is not None:
        return drawn
    return Sampled(drawn.tokens, drawn.logprobs if return_logprobs else None, drawn.status)


def score_tokens(
    logits: Tensor,
    chain: str,
    tokens: Tensor,
    /,
    *,
    top: int = 0,
    seed: int | Tensor = 0,
    step: int | Tensor | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | None = None,
    **bindings: Binding | None,
) -> Scored:
    """Finds each row's token in what the chain leaves, and lists the `top` best. The chain "" gives the raw figures."""
    common = _common_arguments(seed, step, same_on_replay, live_rows=live_rows, **bindings)
    return Scored(
        *operators.score_tokens.default(
            require_tensor("logits", logits), chain, *common, require_tensor("tokens", tokens), top
        )
    )


def route(
    logits: Tensor,
    chain: str,
    k: int,
    /,
    *,
    shared: int = 0,
    shared_weight: float = 1.0,
    seed: int | Tensor = 0,
    step: int | Tensor | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | None = None,
    **bindings: Binding | None,
) -> Routed:
    """Chooses and weighs `k` experts for each token. The `shared` experts, which every token takes, follow them."""
    common = _common_arguments(seed, step, same_on_replay, live_rows=live_rows, **bindings)
    return Routed(*operators.route.default(require_tensor("logits", logits), chain, *common, k, shared, shared_weight))


def select(
    scores: Tensor,
    chain: str,
    capacity: int,
    /,
    *,
    by_rank: bool = False,
    return_scores: bool = False,
    starts: Tensor | None = None,
    lengths: Tensor | None = None,
    pages: Tensor | Slotted | None = None,
    page_size: int = 0,
    seed: int | Tensor = 0,
    step: int | Tensor | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | None = None,
    **bindings: Binding | None,
) -> Selected:
    """Lists up to `capacity` of the entries that the chain leaves of each row, or of its window.

    If more are left the best stay, and the row is `TRUNCATED`. Ids ascend unless `by_rank`, and count from `starts`.
    With `pages` they are slots of a paged cache.
    """
    common = _common_arguments(
        seed, step, same_on_replay, starts=starts, lengths=lengths, pages=pages, live_rows=live_rows, **bindings
    )
    ids, listed, counts, status = operators.select.default(
        require_tensor("scores", scores), chain, *common, capacity, by_rank, page_size, return_scores
    )
    return Selected(ids, listed if return_scores else None, counts, status)
