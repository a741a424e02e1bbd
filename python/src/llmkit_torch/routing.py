"""A mixture-of-experts layer: `route`, and the calls that follow it."""

from typing import NamedTuple

import torch
from torch import Tensor, empty, float32, int32

from ._calls import require_size, require_tensor, run
from ._native import max_count, max_top, max_width
from .bindings import Binding, Integers
from .chains import ChainLike, chain_argument


class Routed(NamedTuple):
    ids: Tensor
    weights: Tensor
    status: Tensor


class Grouped(NamedTuple):
    """Slot `t * k + j` is token `t`'s choice `j`. Expert `e` has `slots[offsets[e]:offsets[e + 1]]`."""

    offsets: Tensor
    slots: Tensor
    places: Tensor
    counts: Tensor
    overload: Tensor


class GroupedInBlocks(NamedTuple):
    """Each expert's run of `slots` is padded to whole blocks, as by vLLM's `moe_align_block_size`."""

    slots: Tensor
    places: Tensor
    block_experts: Tensor
    padded_total: Tensor
    counts: Tensor


def route(
    logits: Tensor,
    chain: ChainLike,
    k: int,
    /,
    *,
    shared: int = 0,
    shared_weight: float = 1.0,
    seed: Integers = 0,
    step: Integers | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Routed:
    """Chooses and weighs `k` experts for each token. The `shared` experts, which every token takes, follow them."""
    rows, device = require_tensor("logits", logits).shape[:-1], logits.device
    shape = (*rows, require_size("k", k, 1, max_top) + require_size("shared", shared, 0, max_top))
    routed = Routed(
        empty(size=shape, dtype=int32, device=device),
        empty(size=shape, dtype=float32, device=device),
        empty(size=rows, dtype=int32, device=device),
    )
    noise = (seed, step, same_on_replay)
    run("route", (logits, chain_argument(chain, bindings, logits), noise, live_rows, shared, shared_weight), routed)
    return routed


def group_by_expert(
    ids: Tensor, experts: int, /, *, expert_map: Tensor | None = None, capacity: int | None = None
) -> Grouped:
    """Sorts the choices of `route` by expert, stably. `places` has the shape of `ids`, and each choice's position."""
    device = require_tensor("ids", ids).device
    offsets = empty(size=(require_size("experts", experts, 1, max_width) + 1,), dtype=int32, device=device)
    slots, places = (
        empty(size=(ids.numel(),), dtype=int32, device=device),
        empty(size=ids.shape, dtype=int32, device=device),
    )
    counts, overload = empty(size=(experts,), dtype=int32, device=device), empty(size=(), dtype=float32, device=device)
    writes = (offsets, slots, places, None, None, None, None, counts, overload)
    run("group_by_expert", (ids, experts, 1, expert_map, capacity), writes)
    return Grouped(offsets, slots, places, counts, overload)


def group_in_blocks(
    ids: Tensor, experts: int, block: int, /, *, expert_map: Tensor | None = None, capacity: int | None = None
) -> GroupedInBlocks:
    """The aligned layout of `group_by_expert`, for kernels that give each `block` of rows to one expert."""
    device, choices = require_tensor("ids", ids).device, ids.numel()
    runs = min(choices, require_size("experts", experts, 1, max_width))
    most = choices + runs * (require_size("block", block, 1, max_count) - 1)
    blocks = require_size("the number of padded slots", most, 0, max_count) // block
    sizes = ((blocks * block,), ids.shape, (blocks,), (), (experts,))
    grouped = GroupedInBlocks(*[empty(size=size, dtype=int32, device=device) for size in sizes])
    run("group_by_expert", (ids, experts, block, expert_map, capacity), (None, None, None, *grouped, None))
    return grouped


def gather_rows(rows: Tensor, places: Tensor, /, *, out: Tensor | None = None) -> Tensor:
    """Copies each token's row to the rows of the result that its places name. Other rows are not written.

    The result has a row for each place. With the places of `group_in_blocks`, give an `out` with one for each slot.
    """
    if out is None:
        out = require_tensor("rows", rows).new_empty(size=(require_tensor("places", places).numel(), *rows.shape[-1:]))
    run("gather_rows", (rows, places), (out,))
    return out


def combine_rows(rows: Tensor, places: Tensor, weights: Tensor, /, *, dtype: torch.dtype | None = None) -> Tensor:
    """For each token, the sum of the rows that its places name, each times its weight. It adds in float32."""
    shape = (*require_tensor("places", places).shape[:-1], *require_tensor("rows", rows).shape[-1:])
    out = rows.new_empty(size=shape, dtype=dtype)
    run("combine_rows", (rows, places, weights), (out,))
    return out


def update_bias(counts: Tensor, rate: float | Tensor, bias: Tensor, /) -> None:
    """Adds `rate` to the bias of each expert whose count is below the mean, and takes it from each above."""
    run("update_bias", (counts, rate), (bias,))
