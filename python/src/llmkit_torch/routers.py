"""The routers of published models. `correction` is a layer's `e_score_correction_bias`. Print one to see its chain."""

from torch import Tensor

from . import _native
from .bindings import Slotted
from .chains import Chain

_TEXTS = _native.router_presets()


def deepseek_v3(correction: Tensor, *, zero_rejected: bool = False) -> Chain:
    return Chain(_TEXTS["deepseek_v3_zero_rejected" if zero_rejected else "deepseek_v3"], correction=correction)


def deepseek_v2() -> Chain:
    return Chain(_TEXTS["deepseek_v2"])


def deepseek_v4(correction: Tensor) -> Chain:
    return Chain(_TEXTS["deepseek_v4"], correction=correction)


def deepseek_v4_by_table(table: Tensor, token_ids: Tensor) -> Chain:
    return Chain(_TEXTS["deepseek_v4_by_table"], table=Slotted(table, token_ids))


def kimi_k2(correction: Tensor) -> Chain:
    return Chain(_TEXTS["kimi_k2"], correction=correction)


def glm_4_5(correction: Tensor) -> Chain:
    return Chain(_TEXTS["glm_4_5"], correction=correction)


def qwen3_moe() -> Chain:
    return Chain(_TEXTS["qwen3_moe"])


def mixtral() -> Chain:
    return Chain(_TEXTS["mixtral"])


def gpt_oss() -> Chain:
    return Chain(_TEXTS["gpt_oss"])


def llama4() -> Chain:
    return Chain(_TEXTS["llama4"])


def gemma4(factors: Tensor) -> Chain:
    return Chain(_TEXTS["gemma4"], factors=factors)


def ernie_4_5(correction: Tensor) -> Chain:
    return Chain(_TEXTS["ernie_4_5"], correction=correction)


def phimoe() -> Chain:
    return Chain(_TEXTS["phimoe"])
