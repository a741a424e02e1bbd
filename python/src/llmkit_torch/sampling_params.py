"""One request's settings, and the chain that they stand for."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from .bindings import Binding
from .chains import Chain


@dataclass(frozen=True, kw_only=True)
class SamplingParams:
    """The names are OpenAI's and vLLM's where they have one. Each stage is off by default, and None is a default."""

    # The stages, in their order. It is vLLM's, and llmkit's own stages stand where llama.cpp has them.
    allowed_token_ids: Sequence[int] | None = None
    logit_bias: Mapping[int, float] | Mapping[str, float] | None = None
    min_tokens: int = 0
    repetition_penalty: float = 1
    frequency_penalty: float = 0
    presence_penalty: float = 0
    dry_multiplier: float = 0
    dry_base: float = 1.75
    dry_allowed_length: int = 2
    dry_last_n: int = -1
    dry_breakers: Sequence[Sequence[int]] = ()
    no_repeat_ngram_size: int = 0
    bad_words_token_ids: Sequence[Sequence[int]] = ()
    thinking_token_budget: int = -1
    temperature: float = 1
    dynamic_temperature_delta: float = 0
    dynamic_temperature_exponent: float = 1
    top_n_sigma: float = 0
    min_p: float = 0
    top_k: int = 0
    top_p: float = 1
    typical_p: float = 1
    epsilon_cutoff: float = 0
    eta_cutoff: float = 0
    xtc_probability: float = 0
    xtc_threshold: float = 0.1
    xtc_protected_ids: Sequence[int] = ()
    mirostat_tau: float = 0
    mirostat_eta: float = 0.1
    adaptive_p_target: float = -1
    adaptive_p_decay: float = 0.9

    chain: str = ""
    """Further stages, which run last. They may name `$past`, `$mirostat` and `$adaptive_p`."""

    seed: int | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = field(default=None, repr=False)
    """OpenAI's newer name for `max_tokens`."""

    stop: str | Sequence[str] = ()
    include_stop_str_in_output: bool = False
    stop_token_ids: Sequence[int] = ()
    ignore_eos: bool = False

    def __post_init__(self) -> None:
        for member in fields(self):
            if getattr(self, member.name) is None:
                object.__setattr__(self, member.name, member.default)


class _ChainWriter:
    """Binds every value to a name, so that requests with the same stages share one parsed text."""

    def __init__(self, vocab: int, device: torch.device) -> None:
        self.stages: list[str] = []
        self.bindings: dict[str, Binding] = {}
        self._vocab, self._device = vocab, device

    def add(self, stage: str, /, **bindings: Binding) -> None:
        self.stages.append(stage)
        self.bindings |= bindings

    def values(self, values: Sequence[float], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.tensor(values, dtype=dtype, device="cpu").to(self._device, non_blocking=True)

    def ids(self, name: str, ids: Sequence[int]) -> Tensor:
        return self.values(checked_ids(name, ids, self._vocab), torch.int32)

    def sequences(self, name: str, sequences: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Their tokens back to back, and where each ends."""
        lists = [checked_ids(f"each entry of {name}", each, self._vocab) for each in _listed(name, sequences)]
        if not all(lists):
            raise ValueError(f"llmkit: {name} has an empty entry")
        tokens = self.values([token for each in lists for token in each], torch.int32)
        return tokens, self.values([*accumulate(map(len, lists))], torch.int32)


def _listed(name: str, values: Iterable[object]) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, Iterable):
        raise TypeError(f"llmkit: {name} must be a list, not {type(values).__name__}")
    return list(values)


def checked_ids(name: str, ids: Sequence[int], vocab: int) -> list[int]:
    listed = _listed(name, ids)
    for token in listed:
        if not isinstance(token, (int, numbers.Integral)):
            raise TypeError(f"llmkit: {name} must hold integers, not {type(token).__name__}")
        if not 0 <= int(token) < vocab:
            raise ValueError(f"llmkit: {name} has the id {token}; it must be 0 to {vocab - 1}")
    return list(map(int, listed))


def _add_logit_bias(chain: _ChainWriter, biases: Mapping[Any, float]) -> None:
    if not isinstance(biases, Mapping):
        raise TypeError(f"llmkit: logit_bias must map ids to numbers, and not be a {type(biases).__name__}")
    for key, bias in biases.items():
        if not isinstance(bias, numbers.Real):
            raise TypeError(f"llmkit: logit_bias must have a number for {key!r}, not {type(bias).__name__}")
        if math.isnan(bias):
            raise ValueError(f"llmkit: logit_bias has NaN for {key!r}")
    # JSON's keys are text.
    keys: list[Any] = [int(key) if isinstance(key, str) and re.fullmatch(r"-?\d+", key) else key for key in biases]
    ids = chain.ids("logit_bias", keys)
    chain.add("logit_bias($biased, $biases)", biased=ids, biases=chain.values([*biases.values()]))


def _add_masks_and_biases(chain: _ChainWriter, params: SamplingParams) -> None:
    if params.allowed_token_ids is not None:
        if len(params.allowed_token_ids) == 0:
            raise ValueError("llmkit: allowed_token_ids is empty; to allow all, leave it out")
        chain.add("allow($allowed)", allowed=chain.ids("allowed_token_ids", params.allowed_token_ids))
    if params.logit_bias:
        _add_logit_bias(chain, params.logit_bias)
    if params.min_tokens != 0:
        chain.add("min_tokens($min_tokens, $ends, $past)", min_tokens=params.min_tokens)


def _add_penalties(chain: _ChainWriter, params: SamplingParams) -> None:
    if params.repetition_penalty != 1:
        chain.add("repetition_penalty($repetition, $past)", repetition=params.repetition_penalty)
    if params.frequency_penalty != 0:
        chain.add("frequency_penalty($frequency, $past, skip_prompt=true)", frequency=params.frequency_penalty)
    if params.presence_penalty != 0:
        chain.add("presence_penalty($presence, $past, skip_prompt=true)", presence=params.presence_penalty)
    if params.dry_multiplier != 0:
        breakers, breaker_ends = chain.sequences("dry_breakers", params.dry_breakers)
        chain.add(
            "dry($dry_multiplier, $past, $dry_base, $dry_allowed_length, $dry_last_n, $breakers, $breaker_ends)",
            dry_multiplier=params.dry_multiplier,
            dry_base=params.dry_base,
            dry_allowed_length=params.dry_allowed_length,
            dry_last_n=params.dry_last_n,
            breakers=breakers,
            breaker_ends=breaker_ends,
        )
    if params.no_repeat_ngram_size != 0:
        chain.add("no_repeat_ngram($no_repeat_ngram_size, $past)", no_repeat_ngram_size=params.no_repeat_ngram_size)
    if _listed("bad_words_token_ids", params.bad_words_token_ids):
        words, ends = chain.sequences("bad_words_token_ids", params.bad_words_token_ids)
        bans = chain.values([-math.inf] * len(ends))
        chain.add("sequence_bias($words, $word_ends, $bans, $past)", words=words, word_ends=ends, bans=bans)
    if params.thinking_token_budget >= 0:
        chain.add("thinking_budget($budget, $think, $end_think, $past)", budget=params.thinking_token_budget)


def _add_filters(chain: _ChainWriter, params: SamplingParams) -> None:
    for name, share in (("top_p", params.top_p), ("min_p", params.min_p)):
        if isinstance(share, numbers.Real) and share > 1:
            raise ValueError(f"llmkit: {name} is {share}; it must be at most 1")
    if params.dynamic_temperature_delta != 0:
        delta, exponent = params.dynamic_temperature_delta, params.dynamic_temperature_exponent
        chain.add("dynamic_temperature($t, $delta, $exponent)", t=params.temperature, delta=delta, exponent=exponent)
    elif params.temperature != 1:
        chain.add("temperature($temperature)", temperature=params.temperature)
    for name in ("top_n_sigma", "min_p", "top_k", "top_p", "typical_p", "epsilon_cutoff", "eta_cutoff"):
        if (value := getattr(params, name)) != getattr(SamplingParams, name):
            chain.add(f"{'typical' if name == 'typical_p' else name}(${name})", **{name: value})
    if params.xtc_probability != 0:
        chain.add(
            "xtc($xtc_threshold, $xtc_probability, $protected)",
            xtc_threshold=params.xtc_threshold,
            xtc_probability=params.xtc_probability,
            protected=chain.ids("xtc_protected_ids", params.xtc_protected_ids),
        )
    if params.mirostat_tau != 0:
        chain.add("mirostat($tau, $eta, $mirostat)", tau=params.mirostat_tau, eta=params.mirostat_eta)
    if params.adaptive_p_target >= 0:
        target, decay = params.adaptive_p_target, params.adaptive_p_decay
        chain.add("adaptive_p($target, $decay, $adaptive_p)", target=target, decay=decay)


def chain_of(params: SamplingParams, vocab: int, device: torch.device, of_slot: Mapping[str, Binding]) -> Chain:
    """`of_slot` has the values that are no settings, such as the request's history."""
    writer = _ChainWriter(vocab, device)
    _add_masks_and_biases(writer, params)
    _add_penalties(writer, params)
    _add_filters(writer, params)
    chain = Chain(" | ".join(writer.stages), **writer.bindings) | params.chain
    return chain.bind(**{name: of_slot[name] for name in chain.names if name in of_slot})
