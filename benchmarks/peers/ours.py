"""llmkit on PyTorch's tensors and current stream, through the library that calls.cu compiles to."""

import ctypes
import dataclasses
import enum
from pathlib import Path

import torch
from torch import Tensor

# DeepSeek-V3's router, which calls.cu has as a preset.
EXPERTS, GROUPS, KEPT_GROUPS, ROUTED, SCALE = 256, 8, 4, 8, 2.5


class Shape(enum.IntEnum):
    """The first values of `bench::shape`."""

    PEAKED = 0
    CLUSTERED = 1
    FLAT = 2


@dataclasses.dataclass(frozen=True)
class Sampler:
    """Penalties, temperature, top-k, top-p and min-p, in that order. Each is off by default."""

    temperature: float = 1
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0
    repetition: float = 1
    presence: float = 0
    frequency: float = 0
    history: Tensor | None = None


class _Matrix(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), *((name, ctypes.c_int) for name in ("rows", "width", "element_bytes")))


class _Settings(ctypes.Structure):
    _fields_ = (
        ("temperature", ctypes.c_float),
        ("top_k", ctypes.c_int),
        *((name, ctypes.c_float) for name in ("top_p", "min_p", "repetition", "presence", "frequency")),
        ("history", _Matrix),
    )


def _matrix(tensor: Tensor | None) -> _Matrix:
    if tensor is None:
        return _Matrix()
    if not tensor.is_contiguous():
        raise ValueError("llmkit's side of the comparison takes only contiguous tensors")
    width = tensor.shape[-1]
    return _Matrix(tensor.data_ptr(), tensor.numel() // width, width, tensor.element_size())


def _argument(value: Tensor | Sampler | int) -> object:
    if isinstance(value, int):
        return ctypes.c_int(value)
    if isinstance(value, Sampler):
        return ctypes.byref(_Settings(**{**vars(value), "history": _matrix(value.history)}))
    return ctypes.byref(_matrix(value))


class Llmkit:
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library.resolve()))
        self._sink = torch.zeros(1, dtype=torch.int32)

    def _call(self, name: str, *arguments: Tensor | Sampler | int) -> None:
        function = getattr(self._library, f"peers_{name}")
        function.restype = ctypes.c_char_p
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if error := function(stream, *map(_argument, arguments)):
            raise RuntimeError(error.decode())

    def sample(self, sampler: Sampler, logits: Tensor, step: int) -> Tensor:
        tokens = torch.empty(len(logits), dtype=torch.int32)
        self._call("sample", sampler, logits, step, tokens)
        return tokens

    def apply(self, sampler: Sampler, logits: Tensor) -> Tensor:
        if sampler.history is None:  # only the chain with penalties is compiled for this
            sampler = dataclasses.replace(sampler, history=torch.zeros(len(logits), 1, dtype=torch.int32))
        scores = torch.empty(logits.shape)
        self._call("apply", sampler, logits.float(), scores)
        return scores

    def route(self, logits: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """DeepSeek-V3's ids and weights."""
        ids, weights = torch.empty(len(logits), ROUTED, dtype=torch.int32), torch.empty(len(logits), ROUTED)
        self._call("route", logits, bias, ids, weights)
        return ids, weights

    def select(self, scores: Tensor, k: int) -> Tensor:
        ids = torch.empty(len(scores), k, dtype=torch.int32)
        self._call("select", scores, ids)
        return ids

    def rows(self, shape: Shape, first_row: int, count: int, width: int) -> Tensor:
        """The rows that llmkit-bench times."""
        scores = torch.empty(count, width)
        self._call("fill", scores, shape, first_row)
        return scores

    def read_once(self, scores: Tensor) -> None:
        self._call("read_once", scores, self._sink)
