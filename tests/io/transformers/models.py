"""Finds the mixtures of experts in the installed Transformers, and makes their configs and models."""

import copy
import functools
import inspect
import re
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import CONFIG_MAPPING, PreTrainedConfig
from transformers.initialization import no_init_weights
from transformers.models.auto import modeling_auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES, model_type_to_module_name

Json = dict[str, Any]

MODELS = Path(transformers.__file__).parent / "models"

EXPERTS = ("n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts")
K = ("num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_top_k", "moe_k", "top_k_experts")
LAYERS = ("num_hidden_layers", "num_layers", "n_layers")
SHARED = ("n_shared_experts", "num_shared_experts", "moe_num_shared_experts")
SCALES = ("routed_scaling_factor", "moe_routed_scaling_factor", "route_scale", "router_scaling_factor")

# A type gets those of these that its config has, or that its config's code takes from older files.
CHANGED: Json = {
    **dict.fromkeys(EXPERTS, 24),
    **dict.fromkeys(K, 3),
    **dict.fromkeys(SHARED, 3),
    **dict.fromkeys((*SCALES, "moe_router_scaling_factor"), 1.7),
    **dict.fromkeys(("n_group", "num_expert_group"), 4),
    "topk_group": 2,
    "topk_method": "group_limited_greedy",
    "expert_selection_fn": "sigmoid",
    "use_expert_bias": False,
    "moe_norm_min": 0.2,
    "moe_normalize_expert_weights": None,
    "moe_router_logit_softcapping": 3.0,
    "output_multiplier": 0.6,
    "router_jitter_noise": 0.2,
    "zero_expert_num": 8,
    "shared_intermediate_size": 64,
    **dict.fromkeys(("first_k_dense_replace", "num_dense_layers", "num_dense_blocks", "dense_mlp_idx"), 4),
    **dict.fromkeys(("decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval"), 2),
    "mlp_only_layers": [3],
    "moe_layer_start_index": 2,
    "moe_layer_end_index": 9,
    "moe_layers_enum": "1,2,5",
    "expert_layer_period": 3,
    "expert_layer_offset": 2,
    "num_hash_layers": 1,
}

# Where the defaults leave out the experts, or are no working model.
NEEDED: Json = {
    **dict.fromkeys(EXPERTS, 32),
    **dict.fromkeys(K, 4),
    "n_shared_experts": 1,
    "moe_intermediate_size": 64,
}
NEEDED_BY_TYPE: dict[str, Json] = {
    "dbrx": {"attn_config": {"rope_theta": 1e4}},
    "gemma4_text": {"enable_moe_block": True},
    "hunyuan_v1_moe": {"head_dim": 64},
    "lfm2_moe": {"layer_types": ["conv"] * 32},
    "qwen3_omni_moe": {"enable_audio_output": False},
    "qwen3_omni_moe_talker_text": {"shared_expert_intermediate_size": 64},
    "qwen4_exp_text": {
        "indexer_n_heads": 1,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 256,
        "indexer_budget": 8,
        "indexer_compress_ratio": 4,
    },
}

# Their routers take no other k.
FIXED_K = {"phimoe": 2, "zaya": 1}

# It has Gemma 4's config, but forbids the experts.
DENSE = {"gemma4_assistant"}


@functools.cache
def sources(model_type: str, kind: str) -> str:
    folder = MODELS / model_type_to_module_name(model_type)
    return "".join(path.read_text() for path in sorted(folder.glob(f"{kind}_*.py")))


def router_part(config: Json) -> Json | None:
    """The object in a config, or the config itself, that has the number of experts."""
    if any(key in config for key in EXPERTS):
        return config
    inner = (config.get(name) for name in ("text_config", "thinker_config", "ffn_config"))
    return next(filter(None, (router_part(each) for each in inner if isinstance(each, dict))), None)


def mixtures() -> dict[str, PreTrainedConfig]:
    """The default config of each type that has experts. Reading the sources first spares importing all the others."""
    direct = {name for name in CONFIG_MAPPING_NAMES if re.search(r"_experts\b", sources(name, "configuration"))}
    mentions = re.compile("|".join(f'"{name}"' for name in direct))
    candidates = [name for name in CONFIG_MAPPING_NAMES if mentions.search(sources(name, "configuration"))]
    configs = {name: CONFIG_MAPPING[name]() for name in sorted({*direct, *candidates} - DENSE)}
    found = {name: config for name, config in configs.items() if "_experts'" in repr(config.to_dict())}

    # A new family may call its keys otherwise, but its classes give it away.
    packages = set(map(model_type_to_module_name, found))
    for path in MODELS.glob("*/modeling_*.py"):
        if path.parent.name not in packages and re.search(r"class \w+(Experts|Mo[eE])\w*\(", path.read_text()):
            raise LookupError(f"{path} has experts, but no config of it has a key that ends in _experts")
    return found


def model_class(model_type: str) -> type[torch.nn.Module]:
    """The class whose tensors' names published checkpoints have, if there is one."""
    for mapping in ("MODEL_FOR_IMAGE_TEXT_TO_TEXT", "MODEL_FOR_CAUSAL_LM", "MODEL"):
        name = getattr(modeling_auto, f"{mapping}_MAPPING_NAMES").get(model_type)
        if isinstance(name, str) and getattr(transformers, name).config_class is CONFIG_MAPPING[model_type]:
            return getattr(transformers, name)
    package = CONFIG_MAPPING[model_type].__module__.replace(".configuration_", ".modeling_")
    if name := modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(model_type):  # it borrows another type's model
        return getattr(transformers, name)
    classes = inspect.getmembers(__import__(package, fromlist=[""]), inspect.isclass)
    return next(
        each
        for name, each in classes
        if getattr(each, "config_class", None) is CONFIG_MAPPING[model_type] and "PreTrained" not in name
    )


def is_published_alone(model_type: str) -> bool:
    """Transformers gives tensors their makers' names only in a whole model, and not in its language model alone."""
    return not model_type.endswith("_text") and model_type != "step3p5"


def empty_model(model_type: str, settings: Json) -> torch.nn.Module:
    """It has shapes, but no memory."""
    with torch.device("meta"), no_init_weights():
        return model_class(model_type)(CONFIG_MAPPING[model_type](**copy.deepcopy(settings))).eval()


def usual_settings(config: PreTrainedConfig) -> Json:
    settings: Json = config.to_dict()
    part = router_part(settings)
    assert part is not None
    part.update({key: value for key, value in NEEDED.items() if part.get(key, 0) is None})
    for each in (settings, part):
        each.update(NEEDED_BY_TYPE.get(each.get("model_type", ""), {}))
    if part.get("mlp_layer_types", 0) is None:
        part["mlp_layer_types"] = ["dense"] + ["sparse"] * (part["num_hidden_layers"] - 1)
    return settings


def changed_settings(usual: Json, text_type: str) -> Json:
    settings = copy.deepcopy(usual)
    part = router_part(settings)
    assert part is not None
    older = re.findall(r'kwargs\.(?:pop|get)\("(\w+)"', inspect.getsource(CONFIG_MAPPING[text_type]))
    part.update({key: value for key, value in CHANGED.items() if key in part or key in older})
    if text_type in FIXED_K:
        part["num_experts_per_tok"] = FIXED_K[text_type]
    if part.get("scoring_func"):
        part["scoring_func"] = "sqrtsoftplus" if part["scoring_func"] == "sigmoid" else "sigmoid"
    if "self.norm_topk_prob" in sources(text_type, "modeling"):
        part.update({key: not part[key] for key in ("norm_topk_prob", "moe_renormalize") if key in part})
    if "self.mlp_layer_types is None" in sources(text_type, "configuration"):
        part.pop("mlp_layer_types", None)  # it follows from the other keys
    part.pop("moe_layers", None)
    return settings


def without_defaults(usual: Json, default: Json) -> Json:
    """Only the types, the sizes that llmkit requires, and what differs from the defaults."""
    required = ("model_type", *EXPERTS, *K, *LAYERS, "layers_block_type")
    if inner := usual.get("text_config"):  # where a file has one, the outer type's defaults for it do not hold
        default = {**default, "text_config": CONFIG_MAPPING[inner["model_type"]]().to_dict()}
    return {
        key: without_defaults(value, default[key]) if key.endswith("_config") and isinstance(value, dict) else value
        for key, value in usual.items()
        if key in required or key.endswith("_config") or value != default.get(key)
    }
