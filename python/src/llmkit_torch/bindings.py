"""What a `$name` in a chain may stand for, and the other named tuples that the native module reads."""

import uuid
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import torch
from torch import Tensor


class Slotted(NamedTuple):
    """Row `r` takes `values[slots[r]]`. A slot outside `values` turns the stage off for its row."""

    values: Tensor
    slots: Tensor


class History(NamedTuple):
    """A table of each row's tokens, or with `slots` of each request's. The lengths go by the table's rows."""

    tokens: Tensor
    lengths: Tensor | int | None = None
    prompt_lengths: Tensor | int | None = None
    slots: Tensor | None = None


class TokenCounts(NamedTuple):
    """For the penalties, in place of a history: a count for each generated id, and a bit for each id of the prompt."""

    generated: Tensor
    prompt: Tensor | None = None
    slots: Tensor | None = None

    @classmethod
    def zeros(cls, count: int, vocab: int, device: torch.device | str | None = None) -> "TokenCounts":
        widths = (vocab, mask_words(vocab))
        generated, prompt = (torch.zeros(count, width, dtype=torch.int32, device=device) for width in widths)
        return cls(generated, prompt)


class MirostatState(NamedTuple):
    """`torch.zeros(count, 2)`, which `sample` updates. Zero a row when its request starts."""

    values: Tensor
    slots: Tensor | None = None


class AdaptivePState(NamedTuple):
    """`torch.zeros(count, 2)`, which `sample` updates. Zero a row when its request starts."""

    values: Tensor
    slots: Tensor | None = None


class PerNode(NamedTuple):
    """For `bitmask` in a verifier of drafts: a mask for each row of the logits."""

    masks: Tensor


class Ragged(NamedTuple):
    """Row `r` has `values[offsets[r]:offsets[r + 1]]`, which are at most `longest`."""

    values: Tensor
    offsets: Tensor
    longest: int


class HeadLogits(NamedTuple):
    """What an `LmHead` returns for hidden states."""

    hidden: Tensor
    weights: Tensor
    bias: Tensor | None
    copy: Tensor


class Handle:
    """An object that can be an argument, because an operator finds it again by its key."""

    alive: ClassVar[WeakValueDictionary[str, "Handle"]] = WeakValueDictionary()

    def __init__(self) -> None:
        self.key = uuid.uuid4().hex
        Handle.alive[self.key] = self


class ShardHandle(Handle):
    """What the operations know of a `Shard`."""

    vocab: int


class ShardedLogits(NamedTuple):
    """What a `Shard` returns for its slice of the logits."""

    logits: Tensor | HeadLogits
    shard: ShardHandle


class Finish(IntEnum):
    """Why a sequence has ended."""

    NONE = 0
    END_TOKEN = 1
    STOP_SEQUENCE = 2
    LENGTH = 3
    NO_TOKEN = 4


class DecodeState(NamedTuple):
    """The sequences that `advance` and the verifiers grow. Each tensor but `slots` has a row for each slot."""

    tokens: Tensor
    lengths: Tensor
    finished: Tensor
    prompt_lengths: Tensor | int | None = None
    slots: Tensor | None = None
    steps: Tensor | None = None
    counts: TokenCounts | None = None
    end_tokens: Tensor | None = None
    stop_tokens: Tensor | None = None
    stop_ends: Tensor | None = None
    max_length: Tensor | int | None = None
    max_new_tokens: Tensor | int | None = None
    min_tokens: Tensor | int | None = None

    @classmethod
    def from_prompts(
        cls,
        prompts: Sequence[Sequence[int]],
        capacity: int,
        device: torch.device | str | None = None,
        **members: Any,  # noqa: ANN401
    ) -> "DecodeState":
        """A slot for each prompt, with room for `capacity` tokens in all."""
        sizes = [len(prompt) for prompt in prompts]
        if max(sizes, default=0) > capacity:
            raise ValueError(f"llmkit: a prompt has {max(sizes)} tokens, but the capacity is {capacity}")
        tokens = torch.zeros(len(prompts), capacity, dtype=torch.int64, device=device)
        for row, prompt in zip(tokens, prompts, strict=True):
            row[: len(prompt)] = torch.as_tensor(prompt)
        lengths = tokens.new_tensor(sizes)
        return cls(tokens, lengths, torch.zeros_like(lengths, dtype=torch.uint8), lengths.clone(), **members)

    def history(self) -> History:
        return History(self.tokens, self.lengths, self.prompt_lengths, self.slots)

    def step(self) -> Tensor | Slotted:
        """A step for the noise, which moves on with each token of its sequence."""
        steps = self.lengths if self.steps is None else self.steps
        return steps if self.slots is None else Slotted(steps, self.slots)


Binding: TypeAlias = Tensor | float | Slotted | History | TokenCounts | MirostatState | AdaptivePState | PerNode
Integers: TypeAlias = int | Tensor | Slotted


def width_of(scores: object) -> int:
    """That of whole rows. It is 0 for what is no matrix, which the native module refuses."""
    if isinstance(scores, Tensor):
        return scores.shape[-1] if scores.dim() > 0 else 0
    if isinstance(scores, HeadLogits):
        return len(scores.weights)
    return scores.shard.vocab if isinstance(scores, ShardedLogits) else 0


def words_in(mask: object) -> int:
    """How many packed words each row would be read as."""
    if isinstance(mask, Slotted | PerNode):
        mask = mask[0]
    is_packed = isinstance(mask, Tensor) and mask.dtype != torch.bool and not mask.is_floating_point()
    return width_of(mask) if is_packed else 0


def require_packed(words: int, width: int) -> None:
    """A mask of zeros and ones would be read as words, and so keep the wrong ids."""
    if words >= width > 1:
        raise ValueError(
            f"llmkit: an integer mask holds 32 ids in each word, but this one has {words} words for {width} ids; "
            "give a bool mask, or pack that with pack_mask"
        )


def mask_words(width: int) -> int:
    return (width + 31) // 32


def pack_mask(allowed: Tensor) -> Tensor:
    """The int32 words of a bool mask, as `bitmask` reads them. Pack a mask yourself if you use it more than once."""
    *rows, width = allowed.shape
    bits = torch.nn.functional.pad(allowed, (0, -width % 32)).reshape(*rows, mask_words(width), 32)
    return (bits.int() << torch.arange(32, dtype=torch.int32, device=allowed.device)).sum(-1, dtype=torch.int32)
