"""Runs the mixture-of-experts block of a Transformers model on given logits, without its experts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

VOCAB = 50  # the token ids that a hash layer is asked about


@dataclass
class Routes:
    ids: Tensor
    weights: Tensor  # with any factor that the block applies to the experts' sum
    shared_weight: float | None = None  # None if it is not one number, or was not measured


class Stub(nn.Module):
    """Stands in for experts. It gives `level` everywhere, and keeps what it was called with."""

    def __init__(self) -> None:
        super().__init__()
        self.level = 0.0
        self.arguments: tuple[Tensor, ...] = ()

    def forward(self, hidden: Tensor, *arguments: Tensor, **_named: Tensor) -> Tensor:
        self.arguments = arguments
        return torch.full_like(hidden, self.level)


class GivenLogits(torch.overrides.TorchFunctionMode):
    """Makes the product with the gate's matrix give these logits."""

    def __init__(self, matrix: Tensor, logits: Tensor) -> None:
        super().__init__()
        self.matrix = matrix
        self.logits = logits

    def __torch_function__(
        self, func: Callable[..., Any], _types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        if func is nn.functional.linear and args[1] is self.matrix:
            return self.logits.clone().view(*args[0].shape[:-1], -1)
        return func(*args, **(kwargs or {}))


def layers_of(model: nn.Module) -> nn.ModuleList:
    """The language model's layers."""
    for name, module in model.named_modules():
        if name.split(".")[-1] in ("layers", "blocks") and "vis" not in name and any(map(block_of, module)):
            return module
    raise LookupError("no layer has experts")


def block_of(layer: nn.Module) -> nn.Module | None:
    """The module that holds the layer's router and its experts."""
    for name, module in layer.named_modules():
        has_router = hasattr(module, "gate") or hasattr(module, "router")
        has_experts = hasattr(module, "experts") or hasattr(module, "input_linear")
        if has_router and has_experts and "attention" not in name:
            return module
    return None


def shared_modules(layer: nn.Module) -> list[str]:
    return [name for name, _ in layer.named_modules() if re.search(r"(^|\.)shared_(experts?|mlp|expert_gate)$", name)]


class Block:
    """A layer's block, with random values in its router's small tensors."""

    def __init__(self, layer: nn.Module, hidden_size: int) -> None:
        block = block_of(layer)
        assert block is not None
        self.module = block
        self.hidden_size = hidden_size
        self.router = block.gate if hasattr(block, "gate") else block.router
        self.router.to_empty(device="cpu")
        block.to_empty(device="cpu", recurse=False)
        tensors = self.router.state_dict(keep_vars=True)
        self.matrix = [tensor for name, tensor in tensors.items() if name.endswith("weight") and tensor.dim() == 2][-1]
        self.width = len(self.matrix)
        for name, tensor in [
            *tensors.items(),
            *block.named_parameters(recurse=False),
            *block.named_buffers(recurse=False),
        ]:
            if name == "tid2eid":
                tensor.zero_()[:VOCAB] = torch.rand(VOCAB, self.width).argsort()[:, : tensor.shape[1]]
            elif name.endswith("scale"):
                tensor.uniform_(0.5, 2)
            elif "bias" in name:
                tensor.normal_(-0.5, 0.2)  # below 0, where it shows whether rejected groups count as 0
            else:
                tensor.zero_()

    def route(self, logits: Tensor, token_ids: Tensor) -> Routes:
        hidden = torch.zeros(1, len(logits), self.hidden_size)
        with GivenLogits(self.matrix, logits):
            return self.by_router_alone(hidden) or self.by_whole_block(hidden, token_ids)

    def by_router_alone(self, hidden: Tensor) -> Routes | None:
        """For the blocks that do not hand their router's ids and weights to `experts`. None of them scales the sum."""
        name = type(self.router).__name__
        if name.startswith(("Gemma4", "DiffusionGemma", "LongcatFlash")):
            _, weights, ids = self.router(hidden[0])
            return Routes(ids, weights)
        if name.startswith("Llama4"):
            scores, _ = self.router(hidden[0])
            ids = scores.nonzero()[:, 1].view(len(scores), -1)
            return Routes(ids, scores.gather(1, ids))
        if name.startswith("JetMoe"):
            slots, _, weights, sizes, _ = self.router(hidden[0])
            ids = torch.arange(self.width).repeat_interleave(torch.tensor(sizes))
            return Routes(*(values[slots.argsort()].view(hidden.shape[1], -1) for values in (ids, weights)))
        if name.startswith("InklingTop"):
            _, weights, ids, shared = self.router(hidden)
            shared_ids = torch.arange(self.width - shared.shape[1], self.width).expand_as(shared)
            return Routes(torch.cat([ids, shared_ids], 1), torch.cat([weights, shared], 1))
        return None

    def by_whole_block(self, hidden: Tensor, token_ids: Tensor) -> Routes:
        experts, shared = Stub(), Stub()
        for name, child in list(self.module.named_children()):
            if child is not self.router:
                stand_in = experts if name == "experts" else shared if "shared" in name else nn.Identity()
                setattr(self.module, name, stand_in)

        def output() -> float:
            result = self.module(hidden, *([token_ids] if hasattr(self.router, "tid2eid") else []))
            return float((result[0] if isinstance(result, tuple) else result).flatten()[0])

        experts.level = 1
        factor = output()
        ids, weights = experts.arguments
        experts.level, shared.level = 0, 1
        is_constant = bool(shared_modules(self.module)) and not hasattr(self.module, "shared_expert_gate")
        return Routes(ids, weights * factor, output() if is_constant else None)
