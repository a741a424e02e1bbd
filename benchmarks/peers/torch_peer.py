"""Sampling, routing and top-k in plain PyTorch."""

import math

import torch
import torch_samplers
from contest import Omissions, Path
from ours import GROUPS, KEPT_GROUPS, ROUTED, SCALE, Sampler
from peer import Peer
from results import PYTORCH
from torch import Tensor


def _samplers(sampler: Sampler, _: int) -> list[Path]:
    return [path.filtering(torch_samplers.kept, sampler) for path in torch_samplers.paths(sampler)]


def _route(logits: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    scores = logits.sigmoid()
    groups = (scores + bias).view(len(logits), GROUPS, -1)
    best_groups = groups.topk(2).values.sum(-1).topk(KEPT_GROUPS, sorted=False).indices
    is_rejected = torch.ones(len(logits), GROUPS, dtype=torch.bool).scatter_(1, best_groups, False)
    ids = groups.masked_fill(is_rejected[..., None], -math.inf).flatten(1).topk(ROUTED, sorted=False).indices
    weights = scores.gather(1, ids)
    return ids, weights * (SCALE / weights.sum(-1, keepdim=True))


def _routers(bias: Tensor) -> list[Path]:
    fused = torch_samplers.compiled(_route)
    return [
        Path(PYTORCH, "three topk", lambda logits, _: _route(logits, bias)),
        Path(PYTORCH, "three topk (compiled)", lambda logits, _: fused(logits, bias)),
    ]


def _selectors(_rows: int, _width: int, k: int) -> list[Path]:
    return [Path(PYTORCH, "topk", lambda scores, _: scores.topk(k, sorted=False).indices)]


def load(_: Omissions) -> Peer:
    return Peer(f"{PYTORCH} {torch.__version__}", _samplers, _routers, _selectors)
