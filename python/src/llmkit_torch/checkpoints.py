"""Tensors from safetensors files."""

from os import PathLike

import torch
from torch import Tensor

from . import _native


def read_tensor(path: str | PathLike[str], name: str) -> Tensor:
    """One tensor of a file or a model's folder, as float32 on the CPU. It opens only the shard that holds it."""
    values, shape = _native.read_tensor(path, name)
    return torch.frombuffer(values, dtype=torch.float32).reshape(shape) if values else torch.empty(shape, device="cpu")
