"""Sampling from a vocabulary that is split over the ranks of a process group."""

from typing import TypeAlias

import torch.distributed as dist
from torch import Tensor

from . import _native
from .bindings import HeadLogits, ShardedLogits, ShardHandle

_Parcels: TypeAlias = tuple[Tensor, list[int]]


class _Collectives:
    """The native module calls these, with bytes and with each rank's share of them."""

    def __init__(self, group: "dist.ProcessGroup | None") -> None:
        self._group = group

    def all_gather(self, sent: _Parcels, received: _Parcels) -> None:
        dist.all_gather_into_tensor(received[0], sent[0], group=self._group)

    def all_to_all(self, sent: _Parcels, received: _Parcels) -> None:
        dist.all_to_all_single(received[0], sent[0], received[1], sent[1], group=self._group)


class Shard(ShardHandle):
    """This rank's ids, from `first` on, of a `vocab` that the ranks of `group` share.

    `shard(slice)` stands for all the logits in `sample` and `score_tokens`. Every rank makes the same call, and gets
    every result. `most_count` bounds a `top_k` that is a tensor, so that the ranks need not exchange whole rows.
    """

    def __init__(self, first: int, vocab: int, group: "dist.ProcessGroup | None" = None, most_count: int = 0) -> None:
        super().__init__()
        self.vocab = vocab
        self._collectives = _Collectives(group)
        ranks = (dist.get_rank(group), dist.get_world_size(group))
        self._shard = _native.make_shard(self._collectives, *ranks, first, vocab, most_count)

    def __call__(self, logits: Tensor | HeadLogits) -> ShardedLogits:
        return ShardedLogits(logits, self)
