"""FlashInfer's samplers, router and top-k."""

import flashinfer
import flashinfer_samplers
import torch
from contest import Omissions, Path
from flashinfer.fused_moe import fused_topk_deepseek
from flashinfer_top_k import on_each_backend
from ours import GROUPS, KEPT_GROUPS, ROUTED, SCALE, Sampler
from peer import Peer
from results import FLASHINFER
from torch import Tensor


def _samplers(sampler: Sampler, _: int) -> list[Path]:
    paths = flashinfer_samplers.paths(sampler)
    return paths if sampler.min_p > 0 else [path.filtering(flashinfer_samplers.kept, sampler) for path in paths]


def _routers(bias: Tensor) -> list[Path]:
    def route(logits: Tensor, _: int) -> tuple[Tensor, Tensor]:
        ids, weights = torch.empty(len(logits), ROUTED, dtype=torch.int32), torch.empty(len(logits), ROUTED)
        fused_topk_deepseek(logits, bias, GROUPS, KEPT_GROUPS, ROUTED, SCALE, weights, ids, launch_with_pdl=True)
        return ids, weights

    return [Path(FLASHINFER, "fused_topk_deepseek", route)]


def _selectors(rows: int, width: int, k: int) -> list[Path]:
    offsets, lengths = torch.zeros(rows, dtype=torch.int32), torch.full((rows,), width, dtype=torch.int32)

    def by_ragged_transform(scores: Tensor, _: int) -> Tensor:
        return flashinfer.top_k_ragged_transform(scores, offsets, lengths, k)

    return [
        *on_each_backend("top_k", lambda scores, _: flashinfer.top_k(scores, k)[1]),
        *on_each_backend("top_k_ragged_transform", by_ragged_transform),
    ]


def load(_: Omissions) -> Peer:
    return Peer(f"{FLASHINFER} {flashinfer.__version__}", _samplers, _routers, _selectors)
