"""Tests that a path does the job that llmkit does, up to rounding and the order of equal scores."""

import dataclasses
import math
from collections.abc import Callable

import torch
from contest import Call, DisagreementError
from ours import Sampler
from torch import Tensor

# The peers add probabilities in float32, so their edge of a nucleus may lie this far from the exact one.
ROUNDING = 2e-4

# A path is called until it has made this many draws, but no more than so often.
DRAWS, MOST_CALLS = 16384, 256

# The chance that a sampler which is right fails the test of its distribution.
FALSE_ALARM = 1e-7


def _require_within(ids: Tensor, width: int) -> None:
    """Indexing with a bad id would end the process's use of the GPU."""
    if bool(((ids < 0) | (ids >= width)).any()):
        raise DisagreementError("gives ids outside the row")


class SamplerReference:
    """What `apply(sampler, logits)` keeps and how likely each entry is."""

    def __init__(self, apply: Callable[[Sampler, Tensor], Tensor], sampler: Sampler, logits: Tensor) -> None:
        self._logits = logits
        uncut = dataclasses.replace(sampler, temperature=sampler.temperature or 1, top_k=0, top_p=1, min_p=0)
        self._scores = apply(uncut, logits)

        def kept(slack: float, top_k: int) -> Tensor:
            top_p = sampler.top_p + slack if sampler.top_p < 1 else 1
            moved = dataclasses.replace(sampler, top_k=top_k, top_p=top_p, min_p=sampler.min_p * (1 - slack))
            return apply(moved, logits) > -math.inf

        most = kept(ROUNDING, sampler.top_k)
        if sampler.top_k > 0:
            # Some peers keep all that tie with the k-th, and that moves the edge of a later top-p.
            with_ties = (self._scores >= self._scores.topk(sampler.top_k).values[:, -1:]).sum(-1, keepdim=True)
            for count in with_ties.unique().tolist():
                most = torch.where(with_ties == count, kept(ROUNDING, count), most)
        least = kept(-ROUNDING, sampler.top_k)

        # An entry may stay if it ties with one that does, and may go if it ties with one that goes.
        self._may_stay = self._scores >= self._scores.masked_fill(~most, math.inf).amin(-1, keepdim=True)
        self._must_stay = self._scores > self._scores.masked_fill(least, -math.inf).amax(-1, keepdim=True)

        self._ascending, order = self._scores.sort()
        self._mass_below = torch.nn.functional.pad(
            apply(sampler, logits).softmax(-1).gather(1, order).cumsum(-1), (1, 0)
        )

    def require_same_entries(self, kept_by: Callable[[Tensor], Tensor]) -> None:
        kept = kept_by(self._logits.clone())
        if extra := int((kept & ~self._may_stay).sum()):
            raise DisagreementError(f"keeps {extra} entries that llmkit removes")
        if missing := int((self._must_stay & ~kept).sum()):
            raise DisagreementError(f"removes {missing} entries that llmkit keeps")

    def require_like_draws(self, draw: Call) -> None:
        """Fused samplers show only their tokens. Those must be kept ones, and pass Kolmogorov's test."""
        steps = min(math.ceil(DRAWS / len(self._logits)), MOST_CALLS)
        tokens = torch.stack([draw(self._logits.clone(), step).view(-1).long() for step in range(steps)], dim=1)
        _require_within(tokens, self._logits.shape[1])
        if outside := int((~self._may_stay.gather(1, tokens)).sum()):
            raise DisagreementError(f"draws {outside} tokens that llmkit removes")

        # A random place within the mass of a token's score is uniform, whatever the row.
        scores = self._scores.gather(1, tokens)
        start, end = (
            self._mass_below.gather(1, torch.searchsorted(self._ascending, scores, side=side))
            for side in ("left", "right")
        )
        places = start.lerp(end, torch.rand_like(start)).flatten().sort().values
        distance = float((places - (torch.arange(len(places)) + 0.5) / len(places)).abs().max())
        if distance > math.sqrt(math.log(2 / FALSE_ALARM) / (2 * len(places))):
            raise DisagreementError("draws from another distribution than llmkit")


def require_same_scores(scores: Tensor, ours: Tensor, theirs: Tensor) -> None:
    """Two lists of ids name distinct entries with the same scores."""
    theirs = theirs.long().sort().values
    if theirs.shape != ours.shape or bool((theirs[:, 1:] == theirs[:, :-1]).any()):
        raise DisagreementError("does not list k distinct ids")
    _require_within(theirs, scores.shape[1])
    if not torch.equal(scores.gather(1, ours.long()).sort().values, scores.gather(1, theirs).sort().values):
        raise DisagreementError("selects other entries than llmkit")


def require_same_routes(ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]) -> None:
    """A fast sigmoid may settle a near tie the other way, so one token in a thousand may differ."""

    def by_id(ids: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        ascending, order = ids.long().sort()
        return ascending, weights.gather(1, order)

    (our_ids, our_weights), (their_ids, their_weights) = by_id(*ours), by_id(*theirs)
    is_same = (our_ids == their_ids).all(-1)
    if (differing := int((~is_same).sum())) > len(is_same) // 1000:
        raise DisagreementError(f"routes {differing} tokens to other experts than llmkit")
    if not torch.allclose(our_weights[is_same], their_weights[is_same], rtol=1e-3):
        raise DisagreementError("gives other weights than llmkit")
