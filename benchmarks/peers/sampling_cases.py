"""The samplers' contests."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import torch
import torch_samplers
from agreement import SamplerReference
from contest import Case, Contest, Path
from ours import Llmkit, Sampler, Shape
from peer import Peer
from results import LLMKIT
from torch import Tensor

BATCHES = (1, 8, 64, 256, 1024)
VOCABULARY = 128_256
HISTORY_LENGTH = 2048

# From the number of the first row and the batch.
Rows = Callable[[int, int], Tensor]


def _zipf_history(batch: int) -> Tensor:
    places = torch.rand(batch, HISTORY_LENGTH, generator=torch.Generator(torch.get_default_device()).manual_seed(1))
    return (VOCABULARY**places - 1).int()


def _contest(llmkit: Llmkit, peers: Sequence[Peer], sampler: Sampler, rows: Rows, batch: int) -> Contest:
    if sampler.repetition != 1:
        sampler = dataclasses.replace(sampler, history=_zipf_history(batch))
    penalise = torch_samplers.penalties_of(sampler)

    def after_penalties(path: Path) -> Path:
        name = path.name if sampler.history is None else f"compiled penalties, {path.name}"
        return dataclasses.replace(path, name=name, call=lambda logits, step: path.call(penalise(logits), step))

    def check(logits: Tensor) -> Callable[[Path], None]:
        reference = SamplerReference(llmkit.apply, sampler, logits)

        def require_agreement(path: Path) -> None:
            if kept := path.kept:
                reference.require_same_entries(lambda own: kept(penalise(own)))
            reference.require_like_draws(path.call)

        return require_agreement

    theirs = [after_penalties(path) for peer in peers for path in peer.samplers(sampler, batch)]
    return Contest(
        input_at=lambda index: rows(index * batch, batch),
        paths=[Path(LLMKIT, "sample", functools.partial(llmkit.sample, sampler)), *theirs],
        check=check,
    )


def cases(llmkit: Llmkit, peers: Sequence[Peer], real_logits: Tensor, batches: Sequence[int]) -> list[Case]:
    def made(shape: Shape, dtype: torch.dtype = torch.float32) -> Rows:
        return lambda first, batch: llmkit.rows(shape, first, batch, VOCABULARY).to(dtype)

    def real(first: int, batch: int) -> Tensor:
        return real_logits[torch.arange(first, first + batch) % len(real_logits)]

    def case(name: str, sampler: Sampler, rows: Rows) -> Case:
        columns: dict[str, Callable[[], Contest]] = {
            f"batch {batch}": functools.partial(_contest, llmkit, peers, sampler, rows, batch)
            for batch in batches or BATCHES
        }
        return Case("sampling", name, columns)

    peaked = made(Shape.PEAKED)
    top_k = Sampler(temperature=0.8, top_k=50, top_p=0.9)
    top_p = Sampler(temperature=0.8, top_p=0.9)
    penalties = dataclasses.replace(top_k, repetition=1.1, presence=0.2, frequency=0.1)
    return [
        case("temperature, top-k, top-p", top_k, peaked),
        case("top-k chain, clustered", top_k, made(Shape.CLUSTERED)),
        case("top-k chain, real logits", top_k, real),
        case("top-k chain, bfloat16", top_k, made(Shape.PEAKED, torch.bfloat16)),
        case("three penalties, top-k chain", penalties, peaked),
        case("temperature, top-k 200", Sampler(temperature=0.8, top_k=200), peaked),
        case("temperature, top-k 1024, top-p", dataclasses.replace(top_k, top_k=1024), peaked),
        case("greedy", Sampler(temperature=0), peaked),
        case("temperature alone", Sampler(temperature=0.8), peaked),
        case("temperature, min-p", Sampler(temperature=0.8, min_p=0.05), peaked),
        case("temperature, top-p", top_p, peaked),
        case("temperature, top-p, flat", top_p, made(Shape.FLAT)),
        case("temperature, top-p, real logits", top_p, real),
    ]
