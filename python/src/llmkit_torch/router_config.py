"""The router of a model's config.json."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Literal

import torch
from torch import Tensor

from . import _native
from .bindings import Slotted
from .chains import Chain


@dataclass(frozen=True)
class RouterConfig:
    """The members mean what those of `lk::router_config` do. `text` has the stages and their numbers."""

    model_type: str
    experts: int
    k: int
    needs_bias: bool
    bias_tensor: str
    factor_tensor: str
    table_tensor: str
    layers: int
    dense_layers: list[int]
    hash_layers: list[int]
    shared_experts: int
    shared_weighted_by: Literal["constant", "own_gate", "router"]
    shared_weight: float
    identity_experts: int
    skip_experts: int
    has_image_experts: bool
    text: str
    _text_by_table: str = field(repr=False)
    _config: object = field(repr=False, compare=False)

    def chain(self, correction: Tensor | None = None, factors: Tensor | None = None) -> Chain:
        """On tensors of your own, each with a value for each expert. Leave out those that the model lacks."""
        return Chain(self.text, correction=correction, factors=factors)

    def chain_by_table(self, table: Tensor, token_ids: Tensor) -> Chain:
        """For one of the `hash_layers`, whose table has `k` experts for each token id."""
        if not self.hash_layers:
            raise ValueError(f"llmkit: the router of {self.model_type} has no hash layers")
        return Chain(self._text_by_table, table=Slotted(table, token_ids))


class ModelRouter:
    """One layer's router, with its tensors from a checkpoint. `router()` is its chain."""

    def __init__(
        self, config: RouterConfig, path: str | PathLike[str], layer: int, device: torch.device | str | None = None
    ) -> None:
        self.config = config
        self.correction, self.image_correction, self.factors, table = (
            torch.tensor(values, device=device) if values else None
            for values in _native.read_router_tensors(config._config, path, layer)
        )
        self.table = None if table is None else table.view(-1, config.k)

    def __call__(self, token_ids: Tensor | None = None, *, for_images: bool = False) -> Chain:
        """A hash layer needs each row's token. Image tokens differ only where the model `has_image_experts`."""
        if self.table is None:
            has_own = for_images and self.config.has_image_experts
            return self.config.chain(self.image_correction if has_own else self.correction, self.factors)
        if token_ids is None:
            raise ValueError("llmkit: this layer takes its experts from a table, and so needs token_ids")
        return self.config.chain_by_table(self.table, token_ids)


def read_router_config(path: str | PathLike[str]) -> RouterConfig:
    """From a config.json or a model's folder. What cannot be read raises OSError."""
    return RouterConfig(**_native.read_router_config(path, None))


def parse_router_config(text: str) -> RouterConfig:
    return RouterConfig(**_native.read_router_config(None, text))
