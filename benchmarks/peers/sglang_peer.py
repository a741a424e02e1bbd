"""SGLang's top-k and router, which it compiles with nvcc on first use."""

import functools
import importlib
from types import ModuleType

import torch
import wheels
from contest import Omissions, Path
from ours import GROUPS, KEPT_GROUPS, ROUTED, SCALE
from peer import Peer
from results import SGLANG
from torch import Tensor

MOST_K = 2048


def _selectors(top_k: ModuleType, rows: int, width: int, k: int) -> list[Path]:
    offsets, lengths = torch.zeros(rows, dtype=torch.int32), torch.full((rows,), width, dtype=torch.int32)
    plan = functools.cache(lambda: top_k.plan_topk_v2(lengths))  # not timed: one plan serves all of a model's layers

    def paged(scores: Tensor, _: int) -> Tensor:
        ids = torch.empty(rows, k, dtype=torch.int32)
        top_k.topk_transform_paged_v2(
            scores, lengths, page_tables=None, out_page_indices=ids, page_size=1, metadata=plan()
        )
        return ids

    def ragged(scores: Tensor, _: int) -> Tensor:
        ids = torch.empty(rows, k, dtype=torch.int32)
        top_k.topk_transform_ragged_v2(scores, lengths, out_offsets=offsets, out_indices=ids)
        return ids

    paths = [Path(SGLANG, "topk_transform_paged_v2", paged), Path(SGLANG, "topk_transform_ragged_v2", ragged)]
    return paths if k <= MOST_K else []


def _routers(router: ModuleType, bias: Tensor) -> list[Path]:
    def route(logits: Tensor, _: int) -> tuple[Tensor, Tensor]:
        weights, ids = router.moe_route_warp(
            logits,
            bias,
            ROUTED,
            scoring_func="sigmoid",
            renormalize=True,
            routed_scaling_factor=SCALE,
            apply_routed_scaling_factor_on_output=True,
            num_expert_group=GROUPS,
            topk_group=KEPT_GROUPS,
        )
        return ids, weights

    return [Path(SGLANG, "moe_route_warp", route)]


def load(_: Omissions) -> Peer:
    device = {
        "is_cuda": lambda: True,
        "is_xpu": lambda: False,
        "get_cuda_version": lambda: tuple(map(int, str(torch.version.cuda).split("."))),
    }
    wheel = wheels.Wheel("sglang", {"srt.utils": device, "srt.utils.device": device})
    importlib.import_module("tvm_ffi")  # SGLang would miss it only at the first call
    return Peer(
        f"{SGLANG} {wheels.version('sglang')}",
        routers=functools.partial(_routers, wheel.module("kernels.ops.moe.moe_route_warp")),
        selectors=functools.partial(_selectors, wheel.module("kernels.ops.attention.dsv4.topk")),
    )
