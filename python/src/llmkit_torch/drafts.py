"""Speculative decoding. Each verifier appends to the state what it accepts of a draft, and one token more."""

from typing import NamedTuple

from torch import Tensor, empty, int32, int64

from ._calls import require_size, require_tensor, run
from ._native import max_count
from .bindings import Binding, DecodeState, Integers, Ragged
from .chains import ChainLike, chain_argument


class Drafter(NamedTuple):
    """How a draft was drawn. A chain with a coin needs the seed, and the step of the draft's first token."""

    chain: ChainLike
    logits: Tensor
    seed: Integers = 0
    step: Integers | None = None


class Verified(NamedTuple):
    accepted: Tensor
    next: Tensor
    status: Tensor


class VerifiedTree(NamedTuple):
    accepted: Tensor
    next: Tensor
    status: Tensor
    path: Tensor


def _new_verified(name: str, drafts: Tensor | Ragged) -> Verified:
    if isinstance(drafts, Ragged):
        offsets = require_tensor(name + ".offsets", drafts.offsets)
        shape, device = offsets[1:].shape, offsets.device
    else:
        shape, device = require_tensor(name, drafts).shape[:1], drafts.device
    return Verified(*[empty(size=shape, dtype=dtype, device=device) for dtype in (int64, int64, int32)])


def verify_by_matching(
    logits: Tensor,
    chain: ChainLike,
    drafts: Tensor | Ragged,
    state: DecodeState,
    /,
    *,
    seed: Integers,
    **bindings: Binding | None,
) -> Verified:
    """Draws each token as `sample` would, and goes on while it is the drafted one.

    `drafts` is `[batch, n]`, padded with -1, and `logits` is `[batch, n + 1, vocab]`.
    """
    verified = _new_verified("drafts", drafts)
    run(
        "verify_by_matching",
        (logits, chain_argument(chain, bindings, logits), drafts, None, seed),
        (state, *verified, None),
    )
    return verified


def verify_by_rejection(
    logits: Tensor,
    chain: ChainLike,
    drafts: Tensor | Ragged,
    source: Tensor | Drafter,
    state: DecodeState,
    /,
    *,
    seed: Integers,
    by_block: bool = False,
    target_ids: Tensor | None = None,
    **bindings: Binding | None,
) -> Verified:
    """Keeps each drafted token with the probability `min(1, p / q)`.

    `source` is the `[batch, n, width]` logits that the drafts were drawn from, or a `Drafter` if that took a chain.
    """
    drawn_from: tuple[object, ...] = (source, None, None)
    if isinstance(source, Drafter):
        drawn_from = (source.logits, chain_argument(source.chain, {}, source.logits), (source.seed, source.step, False))
    verified = _new_verified("drafts", drafts)
    reads = (logits, chain_argument(chain, bindings, logits), drafts, seed, *drawn_from, by_block, target_ids)
    run("verify_by_rejection", reads, (state, *verified))
    return verified


def verify_tree(
    logits: Tensor,
    chain: ChainLike,
    tokens: Tensor | Ragged,
    parents: Tensor | Ragged,
    state: DecodeState,
    /,
    *,
    depth: int,
    seed: Integers,
    **bindings: Binding | None,
) -> VerifiedTree:
    """Matching for trees of `[batch, nodes]`, whose node 0 is the sequence's last token. It goes `depth` nodes deep."""
    if parents is None:
        require_tensor("parents", parents)
    verified = _new_verified("tokens", tokens)
    path = verified.next.new_empty(size=(*verified.next.shape, require_size("depth", depth, 0, max_count) + 1))
    run(
        "verify_by_matching",
        (logits, chain_argument(chain, bindings, logits), tokens, parents, seed),
        (state, *verified, path),
    )
    return VerifiedTree(*verified, path)
