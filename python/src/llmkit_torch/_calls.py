"""The two ways into the native module.

A call on plain tensors goes straight there, since PyTorch's dispatcher would take longer than the launch. Any other
goes through `torch.ops.llmkit`: under torch.compile, a tracer or a dispatch mode, or with a tensor that needs a
gradient. Either way the results are allocated here, and the operator fills them. Their shapes go to
`torch.empty` by keyword, which it parses in a third of the time.
"""

import numbers
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _native
from ._layout import NAMED_TUPLES, Flattened, unflatten
from .bindings import pack_mask

Arguments: TypeAlias = tuple[object, ...]

_SCHEMA = "(str[] layout, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, float[] reals) -> ()"
_INTEGERS = (int, torch.SymInt, numbers.Integral)
_DIRECT: dict[str, Callable[[Arguments, Arguments, bool], bool]] = {
    name: getattr(_native, name) for name in _native.operators
}


def run(name: str, reads: Arguments, writes: Arguments) -> None:
    if is_dynamo_compiling() or not _DIRECT[name](reads, writes, True):
        _dispatch(name, reads, writes)


def require_tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"llmkit: {name} must be a tensor, not {type(value).__name__}")
    return value


def require_size(name: str, value: int, least: int, most: int) -> int:
    """For the sizes of results, which are allocated before the native module sees the call."""
    if not isinstance(value, _INTEGERS):
        raise TypeError(f"llmkit: {name} must be an integer, not {type(value).__name__}")
    if not least <= value <= most:
        raise ValueError(f"llmkit: {name} is {value}; it must be {least} to {most}")
    return value


def _dispatch(name: str, reads: Arguments, writes: Arguments) -> None:
    flat = Flattened(reads, writes)
    read, written = _detached(flat.read), _detached(flat.written)
    getattr(torch.ops.llmkit, name).default(flat.layout, read, written, flat.integers, flat.reals)
    learned = [tensor for tensor in flat.read + flat.written if tensor.requires_grad]
    if learned and torch.is_grad_enabled():
        for result in writes:
            is_parameter = isinstance(result, Tensor) and result.requires_grad and result.is_leaf
            if isinstance(result, Tensor) and result.is_floating_point() and not is_parameter:
                result.add_(_NoDerivative.apply(name, *learned))


def _detached(tensors: list[Tensor]) -> list[Tensor]:
    return [tensor.detach() if tensor.requires_grad else tensor for tensor in tensors]


@torch.library.custom_op("llmkit::refuse_gradient", mutates_args=())
def _refuse_gradient(name: str, gradient: Tensor) -> Tensor:
    """An operator, so that a compiled function fails only if its backward pass is run."""
    raise RuntimeError(f"the derivative for llmkit::{name} is not implemented")


_refuse_gradient.register_fake(lambda _name, gradient: torch.empty_like(gradient))


class _NoDerivative(torch.autograd.Function):
    """A zero that ties a result to its inputs, so that `backward` raises an error and drops no gradient silently."""

    @staticmethod
    def forward(ctx: SimpleNamespace, name: str, *inputs: Tensor) -> Tensor:
        ctx.operator, ctx.shapes = name, [tensor.shape for tensor in inputs]
        return inputs[0].new_full((), -0.0, dtype=torch.float32)

    @staticmethod
    def backward(ctx: SimpleNamespace, gradient: Tensor) -> tuple[Tensor | None, ...]:
        refused = _refuse_gradient(ctx.operator, gradient)
        return None, *[refused.expand(shape) for shape in ctx.shapes]


def _run_dispatched(name: str, *flat: list) -> None:  # type: ignore[type-arg]
    _DIRECT[name](*unflatten(*flat), False)


def _run_fake(_layout: list[str], read: list[Tensor], written: list[Tensor], *_numbers: object) -> None:
    # A single meta tensor brings a real call here, which must not return memory that nothing has written.
    devices = sorted({str(tensor.device) for tensor in read + written})
    if len(devices) > 1:
        raise ValueError(f"llmkit: the tensors of a call must be on one device, and not on {' and '.join(devices)}")


_library = torch.library.Library("llmkit", "FRAGMENT")
for _name in _native.operators:
    _library.define(_name + _SCHEMA, tags=[torch.Tag.pt2_compliant_tag])
    _library.impl(_name, partial(_run_dispatched, _name), "CompositeExplicitAutograd")
    torch.library.register_fake(f"llmkit::{_name}", _run_fake, lib=_library)

_native.connect(
    SimpleNamespace(
        Tensor=Tensor,
        Parameter=torch.nn.Parameter,
        OutOfMemoryError=torch.OutOfMemoryError,
        is_grad_enabled=torch.is_grad_enabled,
        count_dispatch_modes=torch._C._len_torch_dispatch_stack,
        is_tracing=torch._C._is_tracing,
        increment_version=torch.autograd.graph.increment_version,
        pack_mask=pack_mask,
        **NAMED_TUPLES,
    )
)
