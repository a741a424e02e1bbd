"""llmkit's samplers, routers and sparse indexing as PyTorch operators, for CUDA and CPU tensors."""

from .bindings import AdaptivePState, Binding, History, MirostatState, Slotted
from .operations import (
    DEAD_TOKEN,
    Routed,
    Sampled,
    SampledWithScores,
    Scored,
    Selected,
    Status,
    route,
    sample,
    score_tokens,
    select,
)

__all__ = [
    "DEAD_TOKEN",
    "AdaptivePState",
    "Binding",
    "History",
    "MirostatState",
    "Routed",
    "Sampled",
    "SampledWithScores",
    "Scored",
    "Selected",
    "Slotted",
    "Status",
    "route",
    "sample",
    "score_tokens",
    "select",
]
