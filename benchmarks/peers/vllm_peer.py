"""vLLM's sampler: its Triton kernels for the temperature, the cuts and the draw."""

import functools
import importlib
import math
import re
from types import ModuleType, SimpleNamespace

import torch
import wheels
from agreement import MOST_CALLS
from contest import Omissions, Path
from ours import Sampler
from peer import Peer
from results import VLLM
from torch import Tensor

# Triton 3.6 compiles the histograms of top-k and top-p to code that takes up to 80 times as long.
LEAST_TRITON = (3, 8)


def _kernels(triton: ModuleType) -> SimpleNamespace:
    wheel = wheels.Wheel(
        "vllm",
        {
            "triton_utils": {"HAS_TRITON": True, "triton": triton, "tl": importlib.import_module("triton.language")},
            "platforms": {"current_platform": SimpleNamespace(is_rocm=lambda: False)},
            # The kernels' modules import these two, but use them only to start a server and to draft tokens.
            "model_executor.warmup.jit_warmup_triton_helper": {
                "DispatchSpec": tuple,
                "TritonWarmupTensor": None,
                "triton_kernel_dispatcher_with_warmup": lambda **_: lambda function: function,
            },
            "v1.worker.gpu.spec_decode.draft_logits": {"draft_logits_row": None},
        },
    )
    gumbel = wheel.module("v1.worker.gpu.sample.gumbel")
    return SimpleNamespace(
        temperature=gumbel.apply_temperature,
        top_k_top_p=wheel.module("v1.sample.ops.topk_topp_triton").apply_top_k_top_p_triton,
        min_p=wheel.module("v1.worker.gpu.sample.min_p").apply_min_p,
        draw=gumbel.gumbel_sample,
    )


def _ranks(sampler: Sampler) -> bool:
    return sampler.top_k > 0 or sampler.top_p < 1


def _path(kernels: SimpleNamespace, sampler: Sampler, batch: int) -> Path:
    def per_row(value: float, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.full((batch,), value, dtype=dtype)

    requests, seeds = torch.arange(batch, dtype=torch.int32), torch.arange(batch) + 1234
    positions = [per_row(step, torch.int64) for step in range(MOST_CALLS)]
    temperature, min_p = per_row(sampler.temperature), per_row(sampler.min_p)
    k = per_row(sampler.top_k, torch.int32) if sampler.top_k > 0 else None
    p = per_row(sampler.top_p) if sampler.top_p < 1 else None

    # The draw can divide by the temperature itself, which saves a pass unless a cut needs the probabilities.
    divides_first = sampler.top_p < 1 or sampler.min_p > 0
    cuts = divides_first or _ranks(sampler)

    def cut(logits: Tensor) -> Tensor:
        logits = logits.float()
        if divides_first:
            kernels.temperature(logits, requests, temperature)
        if _ranks(sampler):
            logits = kernels.top_k_top_p(logits, k, p)
        if sampler.min_p > 0:
            kernels.min_p(logits, requests, min_p)
        return logits

    def draw(logits: Tensor, step: int) -> Tensor:
        options = {"apply_temperature": not divides_first, "is_drafting": False}
        return kernels.draw(cut(logits) if cuts else logits, requests, temperature, seeds, positions[step], **options)

    is_called = {
        "apply_temperature": divides_first,
        "apply_top_k_top_p_triton": _ranks(sampler),
        "apply_min_p": sampler.min_p > 0,
        "gumbel_sample": True,
    }
    name = ", ".join(function for function, called in is_called.items() if called)
    return Path(VLLM, name, draw, kept=(lambda logits: cut(logits) > -math.inf) if cuts else None, overwrites=cuts)


def load(omissions: Omissions) -> Peer:
    wheels.folder("vllm")  # a missing vLLM is reported before a missing Triton
    triton = importlib.import_module("triton")
    path = functools.partial(_path, _kernels(triton))
    is_recent = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2])) >= LEAST_TRITON
    if not is_recent:
        least = ".".join(map(str, LEAST_TRITON))
        reason = f"Triton {triton.__version__} makes it up to 80 times slower; it needs {least} or newer"
        omissions.note(f"{VLLM}'s kernel for top-k and top-p", reason)
    return Peer(
        f"{VLLM} {wheels.version('vllm')} (Triton {triton.__version__})",
        samplers=lambda sampler, batch: [path(sampler, batch)] if is_recent or not _ranks(sampler) else [],
    )
