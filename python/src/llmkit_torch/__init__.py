"""llmkit's samplers, routers and sparse indexing for PyTorch, on CUDA and CPU tensors."""

from . import _native, routers
from .bindings import (
    AdaptivePState,
    Binding,
    DecodeState,
    Finish,
    HeadLogits,
    History,
    MirostatState,
    PerNode,
    Ragged,
    ShardedLogits,
    Slotted,
    TokenCounts,
    pack_mask,
)
from .chains import Chain, ChainLike, RowChains
from .checkpoints import read_tensor
from .decoding import Perplexity, advance, fill_counts, pad_mask
from .drafts import Drafter, Verified, VerifiedTree, verify_by_matching, verify_by_rejection, verify_tree
from .generation_config import GenerationConfig, ModelSampler, parse_generation_config, read_generation_config
from .head import LmHead
from .requests import Request, Requests, Step
from .router_config import ModelRouter, RouterConfig, parse_router_config, read_router_config
from .routing import (
    Grouped,
    GroupedInBlocks,
    Routed,
    combine_rows,
    gather_rows,
    group_by_expert,
    group_in_blocks,
    route,
    update_bias,
)
from .sampling import (
    DEAD_TOKEN,
    Sampled,
    SampledWithScores,
    Scored,
    ScoredWithEntropy,
    Status,
    apply,
    sample,
    score_tokens,
)
from .sampling_params import SamplingParams
from .sharding import Shard
from .sparse import (
    ActivationStats,
    Indices,
    Pooled,
    Selected,
    convert_indices,
    index_sizes,
    measure_activation,
    random_subsets,
    select,
    select_indices,
)
from .stops import StopMatcher

__version__ = _native.version

has_cuda = _native.has_cuda
"""Whether this build has the CUDA kernels."""

__all__ = [
    "DEAD_TOKEN",
    "ActivationStats",
    "AdaptivePState",
    "Binding",
    "Chain",
    "ChainLike",
    "DecodeState",
    "Drafter",
    "Finish",
    "GenerationConfig",
    "Grouped",
    "GroupedInBlocks",
    "HeadLogits",
    "History",
    "Indices",
    "LmHead",
    "MirostatState",
    "ModelRouter",
    "ModelSampler",
    "PerNode",
    "Perplexity",
    "Pooled",
    "Ragged",
    "Request",
    "Requests",
    "Routed",
    "RouterConfig",
    "RowChains",
    "Sampled",
    "SampledWithScores",
    "SamplingParams",
    "Scored",
    "ScoredWithEntropy",
    "Selected",
    "Shard",
    "ShardedLogits",
    "Slotted",
    "Status",
    "Step",
    "StopMatcher",
    "TokenCounts",
    "Verified",
    "VerifiedTree",
    "advance",
    "apply",
    "combine_rows",
    "convert_indices",
    "fill_counts",
    "gather_rows",
    "group_by_expert",
    "group_in_blocks",
    "has_cuda",
    "index_sizes",
    "measure_activation",
    "pack_mask",
    "pad_mask",
    "parse_generation_config",
    "parse_router_config",
    "random_subsets",
    "read_generation_config",
    "read_router_config",
    "read_tensor",
    "route",
    "routers",
    "sample",
    "score_tokens",
    "select",
    "select_indices",
    "update_bias",
    "verify_by_matching",
    "verify_by_rejection",
    "verify_tree",
]
