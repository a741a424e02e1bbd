"""llmkit inside Transformers' `generate`. Importing this module needs Transformers."""

import copy
import math
import secrets
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor

from .bindings import Binding, History
from .chains import Chain, ChainLike, as_chain
from .generation_config import parse_generation_config
from .sampling import DEAD_TOKEN, apply, sample

# The settings that a caller's chain replaces, with the values that turn them off.
_SAMPLING_OFF = {
    **dict.fromkeys(("repetition_penalty", "temperature", "top_p", "typical_p"), 1.0),
    **dict.fromkeys(("top_k", "min_p", "epsilon_cutoff", "eta_cutoff")),
}
# The model's own chain has these too. Before a caller's chain, `generate` carries them out.
_BANS_OFF = {
    **dict.fromkeys(("no_repeat_ngram_size", "min_length"), 0),
    **dict.fromkeys(("sequence_bias", "bad_words_ids", "min_new_tokens", "suppress_tokens", "begin_suppress_tokens")),
}
# It still carries these out.
_LEFT_TO_GENERATE = {"forced_bos_token_id", "forced_eos_token_id", "max_time", "num_return_sequences"}


def _for_history(chain: Chain) -> Callable[[History], Chain]:
    return (lambda past: chain.bind(past=past)) if "past" in chain.names else lambda _past: chain


class LogitsProcessor(transformers.LogitsProcessor):
    """Applies a chain, in which `$past` is the tokens so far. Some stages need to know the `prompt_length`.

    It draws nothing, and so updates no stage's state. Transformers runs its own temperature, top-k and top-p after it.
    """

    def __init__(
        self,
        chain: ChainLike,
        /,
        *,
        prompt_length: int | Tensor | None = None,
        seed: int | None = None,
        **bindings: Binding | None,
    ) -> None:
        self._chain_for = _for_history(as_chain(chain).bind(**bindings))
        self._prompt_length = prompt_length
        self._seed = secrets.randbits(63) if seed is None else seed

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        chain = self._chain_for(History(input_ids, prompt_lengths=self._prompt_length))
        return apply(scores, chain, seed=self._seed, step=input_ids.shape[1])


class _Draw(transformers.LogitsProcessor):
    """Leaves only the token that llmkit draws, for a greedy search to take. It serves one call of `generate`."""

    def __init__(self, chain_for: Callable[[History], Chain], seed: int | Tensor) -> None:
        self._chain_for, self._seed = chain_for, seed
        self._prompt_length: int | None = None

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        length = input_ids.shape[1]
        if self._prompt_length is None:
            self._prompt_length = length
        chain = self._chain_for(History(input_ids, prompt_lengths=self._prompt_length))
        tokens, logprobs, _ = sample(scores, chain, seed=self._seed, step=length, return_logprobs=True)
        assert logprobs is not None
        if (tokens == DEAD_TOKEN).any():
            raise ValueError(f"llmkit: the chain left no token at position {length}")
        return torch.full_like(scores, -math.inf).scatter_(1, tokens[:, None], logprobs[:, None].to(scores.dtype))


def _refuse_replaced(given: dict[str, Any]) -> None:
    replaced = [name for name, off in _SAMPLING_OFF.items() if given.get(name) not in (None, off or 0)]
    if given.get("do_sample") is False:
        replaced.append("do_sample=False")
    if replaced:
        raise ValueError(f"llmkit: the chain replaces {', '.join(replaced)}; write that as a stage of the chain")


def _as_json(settings: transformers.GenerationConfig) -> str:
    """Transformers takes some values that it cannot write."""
    plain = copy.copy(settings)
    for name, value in vars(settings).items():
        if hasattr(value, "tolist"):
            setattr(plain, name, value.tolist())
    if isinstance(plain.sequence_bias, dict):
        plain.sequence_bias = [[list(map(int, ids)), bias] for ids, bias in plain.sequence_bias.items()]
    return str(plain.to_json_string())


def generate(
    model: transformers.PreTrainedModel,
    /,
    inputs: Tensor | None = None,
    *,
    chain: ChainLike | None = None,
    seed: int | Tensor | None = None,
    logits_processor: list[transformers.LogitsProcessor] | None = None,
    **arguments: Any,  # noqa: ANN401
) -> Any:  # noqa: ANN401
    """`model.generate`, with llmkit's sampler in place of Transformers'.

    That is the model's own, as `arguments` such as `temperature` change it; or else `chain`, in which `$past` is the
    tokens so far. Without a seed it takes one from PyTorch's generator. Your own processors run before it, and
    Transformers' bans and minimum lengths before a `chain`.
    """
    settings = copy.deepcopy(model.generation_config)
    given = arguments["generation_config"].to_diff_dict() if arguments.get("generation_config") else {}
    given |= arguments
    if chain is not None:
        _refuse_replaced(given)
        given["do_sample"] = True
    settings.update(**given)
    config = parse_generation_config(_as_json(settings))
    config.unhonoured_keys = [key for key in config.unhonoured_keys if key not in _LEFT_TO_GENERATE]
    own = config.sampler(model.device)  # also with a chain, since it refuses beams and their like
    if seed is None:
        seed = int(torch.randint(2**63 - 1, (), device="cpu"))
    draw = _Draw(own if chain is None else _for_history(as_chain(chain)), seed)
    processors = transformers.LogitsProcessorList([*(logits_processor or ()), draw])
    arguments |= _SAMPLING_OFF | (_BANS_OFF if chain is None else {})
    # Only its sampling repeats the prompts. Either way it has just one token to choose.
    arguments["do_sample"] = (settings.num_return_sequences or 1) > 1
    return model.generate(inputs, logits_processor=processors, **arguments)
