"""FlashInfer's ways to sample. Its `deterministic` option is off wherever there is one."""

import math
from typing import Any

import flashinfer
import torch
from contest import Path
from flashinfer import cake_sampling, sampling
from flashinfer_top_k import on_each_backend
from ours import Sampler
from results import FLASHINFER
from torch import Tensor

SEED = 1234


def _offset(step: int) -> int:
    return step << 32  # further apart than any call's use of the stream


def _noise(step: int) -> dict[str, Any]:
    return {"seed": SEED, "offset": _offset(step), "deterministic": False}


def kept(sampler: Sampler, logits: Tensor) -> Tensor:
    """By its filters. Min-p has none but the sampler itself."""
    if sampler.temperature == 0:
        return sampling.top_k_mask_logits(logits, 1) > -math.inf
    if sampler.top_k > 0:
        logits = sampling.top_k_mask_logits(logits.float(), sampler.top_k)
    if sampler.top_p < 1:
        return sampling.top_p_renorm_probs(sampling.softmax(logits, sampler.temperature), sampler.top_p) > 0
    return logits > -math.inf


def _with_top_k(t: float, k: int, p: float) -> list[Path]:
    def from_logits(logits: Tensor, step: int) -> Tensor:
        return sampling.top_k_top_p_sampling_from_logits(logits.float() / t, k, p, **_noise(step))

    def by_cake(logits: Tensor, step: int) -> Tensor:
        noise = {"philox_seed": SEED, "philox_offset": _offset(step)}
        return cake_sampling.top_k_top_p_sampling_from_probs(sampling.softmax(logits, t), k, p, **noise)

    def on_the_first_k(logits: Tensor, step: int) -> Tensor:
        values, ids = flashinfer.top_k(logits, k)
        winners = sampling.top_p_sampling_from_probs(sampling.softmax(values, t), p, **_noise(step))
        return torch.gather(ids, 1, winners.long()[:, None])

    return [
        Path(FLASHINFER, "divide, top_k_top_p_sampling_from_logits", from_logits),
        Path(FLASHINFER, "softmax, cake_sampling", by_cake),
        *on_each_backend("top_k, softmax, top_p_sampling_from_probs, gather", on_the_first_k),
    ]


def paths(sampler: Sampler) -> list[Path]:
    t, p = sampler.temperature, sampler.top_p

    def from_probs(name: str, *parameters: float) -> Path:
        def draw(logits: Tensor, step: int) -> Tensor:
            return getattr(sampling, name)(sampling.softmax(logits, t), *parameters, **_noise(step))

        return Path(FLASHINFER, f"softmax, {name}", draw)

    def from_nucleus(logits: Tensor, step: int) -> Tensor:
        return sampling.sampling_from_probs(sampling.top_p_renorm_probs(sampling.softmax(logits, t), p), **_noise(step))

    def from_logits(logits: Tensor, step: int) -> Tensor:
        return sampling.sampling_from_logits(logits / t, **_noise(step))

    def from_the_first_k(logits: Tensor, step: int) -> Tensor:
        values, ids = flashinfer.top_k(logits, sampler.top_k)
        return torch.gather(ids, 1, from_logits(values, step).long()[:, None])

    if t == 0:
        return on_each_backend("top_k", lambda logits, _: flashinfer.top_k(logits, 1)[1])
    if sampler.top_k > 0 and p < 1:
        return _with_top_k(t, sampler.top_k, p)
    if sampler.top_k > 0:
        by_selecting = on_each_backend("top_k, divide, sampling_from_logits, gather", from_the_first_k)
        return [from_probs("top_k_sampling_from_probs", sampler.top_k), *by_selecting]
    if p < 1:
        by_filter = Path(FLASHINFER, "softmax, top_p_renorm_probs, sampling_from_probs", from_nucleus)
        return [from_probs("top_p_sampling_from_probs", p), by_filter]
    if sampler.min_p > 0:
        return [from_probs("min_p_sampling_from_probs", sampler.min_p)]
    return [from_probs("sampling_from_probs"), Path(FLASHINFER, "divide, sampling_from_logits", from_logits)]
