"""What a model's generation_config.json asks of its sampler."""

from dataclasses import dataclass
from os import PathLike

import torch

from . import _native
from .bindings import History
from .chains import Chain


@dataclass
class GenerationConfig:
    """The file's settings, with Transformers' names and defaults. They are plain values: change any."""

    sequence_bias: list[tuple[list[int], float]]
    repetition_penalty: float
    no_repeat_ngram_size: int
    bad_words_ids: list[list[int]]
    min_length: int
    min_new_tokens: int
    suppress_tokens: list[int]
    begin_suppress_tokens: list[int]
    do_sample: bool
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    typical_p: float
    epsilon_cutoff: float
    eta_cutoff: float
    end_tokens: list[int]
    stop_strings: list[str]
    max_length: int
    max_new_tokens: int
    bos_token_id: int | None
    pad_token_id: int | None
    decoder_start_token_id: int | None
    unhonoured_keys: list[str]

    def sampler(self, device: torch.device | str | None = None) -> "ModelSampler":
        """Raises ValueError while `unhonoured_keys` has a key that Transformers would carry out."""
        text, lists = _native.generation_chain(self)
        return ModelSampler(Chain(text, **{name: torch.tensor(each, device=device) for name, each in lists.items()}))


class ModelSampler:
    """A model's chain, with its lists on a device. `sampler(past)` is that chain for a history."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._names = chain.names

    def __call__(self, past: History) -> Chain:
        histories = {"past": past, "whole": History(past.tokens, past.lengths, 0, past.slots)}
        return self._chain.bind(**{name: value for name, value in histories.items() if name in self._names})


def read_generation_config(path: str | PathLike[str]) -> GenerationConfig:
    """From a file or a model's folder. What cannot be read raises OSError."""
    return GenerationConfig(**_native.read_generation_config(path, None))


def parse_generation_config(text: str) -> GenerationConfig:
    return GenerationConfig(**_native.read_generation_config(None, text))
