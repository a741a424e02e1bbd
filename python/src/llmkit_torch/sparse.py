"""Sparse indexing: lists of the entries that a chain leaves, and their other forms."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor, empty, float32, int32

from . import _native
from ._calls import require_size, require_tensor, run
from ._native import max_count, max_width
from .bindings import Binding, Integers, Slotted, mask_words, require_packed, words_in
from .chains import ChainLike, chain_argument

Form: TypeAlias = Literal["ids", "scores", "counts", "pairs", "mask", "complement", "complement_counts", "status"]


class Pooled(NamedTuple):
    """One row for the whole batch: each column's best score, or the sum of its positive ones."""

    scores: Tensor
    by: Literal["max", "relu_sum"] = "max"


class Selected(NamedTuple):
    ids: Tensor
    scores: Tensor | None
    counts: Tensor
    status: Tensor


class Indices(NamedTuple):
    """The forms that were asked for. The others are None."""

    ids: Tensor | None
    scores: Tensor | None
    counts: Tensor | None
    pairs: Tensor | None
    mask: Tensor | None
    complement: Tensor | None
    complement_counts: Tensor | None
    status: Tensor | None


class ActivationStats(NamedTuple):
    """Of the number of neurons that any row of a batch activates. `counts` has that number for each batch."""

    mean: float
    deviation: float
    share: float
    counts: list[int]


_FORMS = Indices._fields


def _source(source: Tensor | Pooled) -> tuple[Tensor, str | None, tuple[int, ...]]:
    """The scores, their pool, and the shape of the rows that the chain runs on."""
    if isinstance(source, Pooled):
        return require_tensor("scores", source.scores), source.by, (1,)
    return require_tensor("scores", source), None, source.shape[:-1]


def _new_indices(
    forms: Sequence[Form], rows: tuple[int, ...], capacity: int, width: int, device: torch.device | str | None
) -> Indices:
    for form in forms:
        if form not in _FORMS:
            raise ValueError(f"llmkit: there is no form {form!r}; forms must be a list of: {', '.join(_FORMS)}")
    listed = (*rows, require_size("capacity", capacity, 0, max_count))
    require_size("width", width, 1, max_width)
    shapes = (listed, listed, rows, (*listed, 2), (*rows, mask_words(width)), (*rows, width), rows, rows)
    return Indices(
        *[
            empty(size=shape, dtype=float32 if form == "scores" else int32, device=device) if form in forms else None
            for form, shape in zip(_FORMS, shapes, strict=True)
        ]
    )


def select(
    scores: Tensor | Pooled,
    chain: ChainLike,
    capacity: int,
    /,
    *,
    by_rank: bool = False,
    return_scores: bool = False,
    starts: Integers | None = None,
    lengths: Integers | None = None,
    pages: Tensor | Slotted | None = None,
    page_size: int = 0,
    seed: Integers = 0,
    step: Integers | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Selected:
    """Lists up to `capacity` of the entries that the chain leaves of each row, or of its window.

    If more are left the best stay, and the row is `TRUNCATED`. Ids ascend unless `by_rank`, and count from `starts`.
    With `pages` they are slots of a paged cache.
    """
    matrix, pool, rows = _source(scores)
    shape, device = (*rows, require_size("capacity", capacity, 0, max_count)), matrix.device
    ids = empty(size=shape, dtype=int32, device=device)
    listed = empty(size=shape, dtype=float32, device=device) if return_scores else None
    counts, status = empty(size=rows, dtype=int32, device=device), empty(size=rows, dtype=int32, device=device)
    reads = (matrix, chain_argument(chain, bindings, matrix), (seed, step, same_on_replay), live_rows)
    writes = (ids, listed, counts, None, None, None, None, status)
    run("select", (*reads, starts, lengths, pool, by_rank, pages, page_size), writes)
    return Selected(ids, listed, counts, status)


def select_indices(
    scores: Tensor | Pooled,
    chain: ChainLike,
    capacity: int,
    forms: Sequence[Form],
    /,
    *,
    by_rank: bool = False,
    starts: Integers | None = None,
    lengths: Integers | None = None,
    pages: Tensor | Slotted | None = None,
    page_size: int = 0,
    seed: Integers = 0,
    step: Integers | None = None,
    same_on_replay: bool = False,
    live_rows: Tensor | int | None = None,
    **bindings: Binding | None,
) -> Indices:
    """`select`, with the list in just these forms."""
    matrix, pool, rows = _source(scores)
    indices = _new_indices(forms, rows, capacity, matrix.shape[-1], matrix.device)
    reads = (matrix, chain_argument(chain, bindings, matrix), (seed, step, same_on_replay), live_rows)
    run("select", (*reads, starts, lengths, pool, by_rank, pages, page_size), indices)
    return indices


def convert_indices(
    indices: Tensor,
    form: Literal["ids", "pairs", "mask"],
    forms: Sequence[Form],
    /,
    *,
    width: int,
    capacity: int | None = None,
    rows: int | None = None,
    pages: Tensor | Slotted | None = None,
    page_size: int = 0,
) -> Indices:
    """Turns lists of ids below `width` from one form into others. Flat `[count, 2]` pairs need the number of `rows`.

    The capacity is by default the length of the given lists, or else the width.
    """
    if form not in ("ids", "pairs", "mask"):
        raise ValueError(f"llmkit: form is {form!r}; it must be 'ids', 'pairs' or 'mask'")
    if require_tensor(form, indices).dim() == 2 and form == "pairs" and rows is None:
        raise ValueError("llmkit: flat pairs need the number of rows")
    if indices.dim() < 2:
        raise ValueError(f"llmkit: {form} has shape {list(indices.shape)}; it must have two dimensions")
    rows = require_size("rows", indices.shape[0] if rows is None else rows, 0, max_count)
    if capacity is None:
        capacity = indices.shape[1] if indices.dim() == {"ids": 2, "pairs": 3}.get(form) else width
    converted = _new_indices(forms, (rows,), capacity, width, indices.device)
    if form == "mask":
        require_packed(words_in(indices), width)
    run("convert_indices", (form, indices, rows, width, pages, page_size), converted)
    return converted


def random_subsets(
    rows: int,
    width: int,
    size: int,
    forms: Sequence[Form] = ("ids",),
    /,
    *,
    seed: Integers,
    step: Integers | None = None,
    same_on_replay: bool = False,
    pages: Tensor | Slotted | None = None,
    page_size: int = 0,
    device: torch.device | str | None = None,
) -> Indices:
    """Gives each row `size` distinct ids below `width`, ascending. Every subset is equally likely."""
    shape = (require_size("rows", rows, 0, max_count),)
    subsets = _new_indices(forms, shape, require_size("size", size, 0, max_width), width, device)
    run("random_subsets", (rows, width, size, (seed, step, same_on_replay), pages, page_size), subsets)
    return subsets


def index_sizes(neurons: int, multiple: int = 1024) -> list[int]:
    """Twenty sizes to sweep: 5% to 100% of the neurons, each rounded up to the multiple."""
    return _native.index_sizes(neurons, multiple)


def measure_activation(activations: Tensor, batch_size: int, seed: int = 0) -> ActivationStats:
    """Shuffles the rows into batches, and counts the neurons that are above 0 in any row of each. It waits."""
    return ActivationStats(*_native.measure_activation(activations, batch_size, seed))
