"""Sampling from hidden states."""

import secrets

import torch
from torch import Tensor

from . import _native
from ._calls import require_tensor, run
from .bindings import HeadLogits


class LmHead:
    """Points at a `[vocab, depth]` matrix of weights, and keeps a 6-bit copy that rules out most tokens of a draw.

    `head(hidden)` stands for the logits in `sample`, `apply` and `score_tokens`.
    """

    def __init__(self, weights: Tensor, bias: Tensor | None = None) -> None:
        if require_tensor("weights", weights).dim() != 2 or weights.stride(1) != 1:
            raise ValueError("llmkit: weights must be a [vocab, depth] matrix with contiguous rows")
        self.weights = weights.detach()
        self.bias = None if bias is None else require_tensor("bias", bias).detach()
        self._seed = secrets.randbits(63)  # of the copy's random offsets; it decides no result
        self._copy = torch.zeros(_native.head_bytes(*weights.shape), dtype=torch.uint8, device=weights.device)
        self.refresh()

    def refresh(self) -> None:
        """Makes the copy anew. Call it after every change to the weights."""
        run("quantise_head", (self.weights, self.bias, self._seed), (self._copy,))

    def __call__(self, hidden: Tensor) -> HeadLogits:
        return HeadLogits(hidden, self.weights, self.bias, self._copy)
