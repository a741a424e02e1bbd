"""Loads the operators, and tells torch.compile the shapes of their results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor

torch.ops.load_library(str(Path(__file__).with_name("_operators.so")))
operators = torch.ops.llmkit

Results: TypeAlias = list[tuple[tuple[int, ...], torch.dtype]]


def _sample(rows: int, return_logprobs: bool, top: int | None, _raw: bool) -> Results:
    listed = 0 if top is None else top
    return [
        ((rows,), torch.int64),
        ((rows if return_logprobs else 0,), torch.float32),
        ((0 if top is None else rows,), torch.int64),
        ((rows, listed), torch.int64),
        ((rows, listed), torch.float32),
    ]


def _score_tokens(rows: int, _tokens: Tensor, top: int) -> Results:
    return [((rows,), torch.float32), ((rows,), torch.int64), ((rows, top), torch.int64), ((rows, top), torch.float32)]


def _route(rows: int, k: int, shared: int, _shared_weight: float) -> Results:
    return [((rows, k + shared), torch.int32), ((rows, k + shared), torch.float32)]


def _select(rows: int, capacity: int, _by_rank: bool, _page_size: int, return_scores: bool) -> Results:
    listed = capacity if return_scores else 0
    return [((rows, capacity), torch.int32), ((rows, listed), torch.float32), ((rows,), torch.int32)]


def _register_fake(operator: Any, results: Callable[..., Results]) -> None:  # noqa: ANN401
    """`results` gets the number of rows and the operator's own arguments, and gives all results but the status."""
    own_names = [argument.name for argument in operator._schema.arguments[8:]]

    def fake(
        scores: Tensor,
        _chain: str,
        names: list[str],
        tensors: list[Tensor],
        states: list[Tensor],
        _seed: int,
        _step: int | None,
        _same_on_replay: bool,
        *own: object,
    ) -> tuple[Tensor, ...]:
        # A single meta tensor brings a real call here, which must not return memory that nothing has written.
        for name, value in zip([*names, *own_names], [*tensors, *states, *own], strict=True):
            if isinstance(value, Tensor) and value.device != scores.device:
                raise ValueError(f"llmkit: {name} is on {value.device}, but the batch is on {scores.device}")
        rows = scores.shape[0]
        wanted = [*results(rows, *own), ((rows,), torch.int32)]
        return tuple(scores.new_empty(shape, dtype=dtype) for shape, dtype in wanted)

    torch.library.register_fake(operator, fake)


_register_fake(operators.sample.default, _sample)
_register_fake(operators.score_tokens.default, _score_tokens)
_register_fake(operators.route.default, _route)
_register_fake(operators.select.default, _select)
