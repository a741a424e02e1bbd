"""The decode loop: appending tokens, their counts, pad masks and perplexity."""

import math

import torch
from torch import Tensor

from . import _native
from ._calls import require_size, require_tensor, run
from .bindings import Binding, DecodeState, Integers, TokenCounts
from .chains import ChainLike, chain_argument


def advance(tokens: Tensor, state: DecodeState, /) -> None:
    """Appends each row's token to its sequence, and finishes the sequences that it ends."""
    run("advance", (tokens,), (state,))


def fill_counts(counts: TokenCounts, slot: int | Tensor, prompt: Tensor, generated: Tensor | None = None, /) -> None:
    """Overwrites one slot of both tables. Give `generated` for a request that is resumed."""
    run("fill_counts", (slot, prompt, generated), (counts,))


def pad_mask(lengths: Tensor, step: Integers, slots: int, /) -> Tensor:
    """For a ring cache with so many slots: True where a row's sequence is shorter than the longest."""
    shape = (require_tensor("lengths", lengths).numel(), require_size("slots", slots, 0, _native.max_count))
    mask = torch.empty(size=shape, dtype=torch.bool, device=lengths.device)
    run("pad_mask", (lengths, step), (mask,))
    return mask


class Perplexity:
    """Sums the loss of batches in float64, on their device. Only reading a figure waits for it."""

    def __init__(self, device: torch.device | str | None = None) -> None:
        self._sum = torch.zeros(3, dtype=torch.int64, device=device)  # the bytes of a `perplexity_sum`

    def add(
        self,
        logits: Tensor,
        labels: Tensor,
        attention_mask: Tensor | None = None,
        chain: ChainLike = "",
        **bindings: Binding | None,
    ) -> None:
        """`logits[:, t]` predicts `labels[:, t + 1]`, so do not shift them. A label of -100 is not predicted."""
        run(
            "add_to_perplexity", (logits, chain_argument(chain, bindings, logits), labels, attention_mask), (self._sum,)
        )

    def tokens(self) -> int:
        """How many have been predicted."""
        return int(self._sum[1])

    def mean_loss(self) -> float:
        return _native.mean_loss(self._sum.cpu())

    def perplexity(self) -> float:
        return math.exp(self.mean_loss())
