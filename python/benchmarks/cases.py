"""A typical call of every operation. The tests run these too, under opcheck, torch.compile and CUDA graphs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import llmkit_torch as lk
import torch
from torch import Tensor

DRAFT, PROMPT, EXPERTS, CHOICES = 3, 64, 256, 8


@dataclass(frozen=True)
class Sizes:
    rows: int
    vocab: int = 128256
    depth: int = 2048
    capacity: int = 4096
    """Of a sequence. It bounds how often a case may run between two calls of `reset`."""


class Case:
    """`call` updates the `changed` tensors. Those `for_cpp` are its inputs, if lent_scratch.cpp has the same call."""

    def __init__(self, name: str, call: Callable[[], object], *changed: Tensor, for_cpp: Sequence[Tensor] = ()) -> None:
        self.name, self.call, self.changed, self.for_cpp = name, call, changed, for_cpp
        self._before = [tensor.clone() for tensor in changed]

    def reset(self) -> None:
        for tensor, before in zip(self.changed, self._before, strict=True):
            tensor.copy_(before)


def _logits(*shape: int) -> Tensor:
    """A few tokens hold most of each row's mass, as in a model's."""
    return 2.5 * torch.randn(shape)


def _sequences(sizes: Sizes) -> tuple[lk.DecodeState, tuple[Tensor, ...]]:
    state = lk.DecodeState.from_prompts(torch.randint(sizes.vocab, (sizes.rows, PROMPT)).tolist(), sizes.capacity)
    return state, (state.tokens, state.lengths, state.finished)


def _sampling(sizes: Sizes) -> Iterator[Case]:
    logits, step = _logits(sizes.rows, sizes.vocab), torch.tensor(0)
    chain, tokens = lk.Chain("temperature(0.8) | top_k(50) | top_p(0.9)"), logits.argmax(1)
    yield Case("sample", lambda: lk.sample(logits, chain, seed=1, step=step), for_cpp=(logits, step))
    yield Case("sample, top 5", lambda: lk.sample(logits, chain, seed=1, step=step, top=5, raw=True))
    yield Case("apply", lambda: lk.apply(logits, chain), for_cpp=(logits,))
    yield Case("score_tokens", lambda: lk.score_tokens(logits, "", tokens, top=5), for_cpp=(logits, tokens))

    head = lk.LmHead((2.5 * sizes.depth**-0.5 * torch.randn(sizes.vocab, sizes.depth)).bfloat16())
    hidden = torch.randn(sizes.rows, sizes.depth).bfloat16()
    yield Case("sample from an LmHead", lambda: lk.sample(head(hidden), chain, seed=1, step=step))
    yield Case("LmHead.refresh", head.refresh)


def _serving(sizes: Sizes) -> Iterator[Case]:
    logits, slots = _logits(sizes.rows, sizes.vocab), torch.randperm(sizes.rows)
    state, _ = _sequences(sizes)
    state = state._replace(slots=slots)
    settings = {"r": 1.1, "f": 0.2, "s": 0.3, "t": 0.8, "k": 50, "p": 0.9, "m": 0.02}
    chain = lk.Chain(
        "repetition_penalty($r, $past) | frequency_penalty($f, $past) | presence_penalty($s, $past)"
        " | temperature($t) | top_k($k) | top_p($p) | min_p($m)",
        past=state.history(),
        **{name: lk.Slotted(torch.full((sizes.rows,), value), slots) for name, value in settings.items()},
    )
    seed, step = lk.Slotted(torch.arange(sizes.rows), slots), state.step()
    yield Case("sample, a server's chain", lambda: lk.sample(logits, chain, seed=seed, step=step))

    requests = lk.Requests(sizes.rows, sizes.capacity, sizes.vocab)
    for number, prompt in enumerate(state.tokens[:, :PROMPT].tolist()):
        requests.add(prompt, seed=number, repetition_penalty=1.1, temperature=0.8, top_k=50, top_p=0.9)
    changed = (requests.tokens, requests.lengths, requests.finished)
    yield Case("Requests.sample", lambda: requests.sample(logits, slots), *changed)


def _decoding(sizes: Sizes) -> Iterator[Case]:
    state, changed = _sequences(sizes)
    logits, chain = _logits(sizes.rows, DRAFT + 1, sizes.vocab), lk.Chain("temperature(0.8) | top_k(50)")
    draft_logits = logits[:, :-1].contiguous()
    nodes = logits.argmax(2).roll(1, 1)
    drafts, parents = nodes[:, 1:].contiguous(), torch.tensor([[-1, 0, 0, 1]] * sizes.rows)
    tokens = drafts[:, 0].contiguous()
    yield Case("advance", lambda: lk.advance(tokens, state), *changed)
    yield Case("verify_by_matching", lambda: lk.verify_by_matching(logits, chain, drafts, state, seed=1), *changed)
    yield Case(
        "verify_by_rejection",
        lambda: lk.verify_by_rejection(logits, chain, drafts, draft_logits, state, seed=1),
        *changed,
    )
    yield Case("verify_tree", lambda: lk.verify_tree(logits, chain, nodes, parents, state, depth=2, seed=1), *changed)

    counts, prompt = lk.TokenCounts.zeros(sizes.rows, sizes.vocab), state.tokens[0, :PROMPT].clone()
    yield Case("fill_counts", lambda: lk.fill_counts(counts, 0, prompt, tokens), *counts[:2])
    lengths, step = torch.randint(PROMPT, (sizes.rows,)), torch.tensor(3)
    yield Case("pad_mask", lambda: lk.pad_mask(lengths, step, sizes.capacity))
    perplexity, first, labels = lk.Perplexity(), logits[:, :1].contiguous(), nodes[:, :2].contiguous()
    yield Case("Perplexity.add", lambda: perplexity.add(first, labels), perplexity._sum)


def _routing(sizes: Sizes) -> Iterator[Case]:
    gate, correction = torch.randn(sizes.rows, EXPERTS), torch.randn(EXPERTS) / 10
    router = lk.routers.deepseek_v3(correction)
    ids, weights, _ = lk.route(gate, router, CHOICES)
    grouped, hidden = lk.group_by_expert(ids, EXPERTS), torch.randn(sizes.rows, sizes.depth).bfloat16()
    gathered, bias = lk.gather_rows(hidden, grouped.places), torch.zeros(EXPERTS)
    yield Case("route", lambda: lk.route(gate, router, CHOICES), for_cpp=(gate, correction))
    yield Case("group_by_expert", lambda: lk.group_by_expert(ids, EXPERTS))
    yield Case("group_in_blocks", lambda: lk.group_in_blocks(ids, EXPERTS, 16))
    yield Case("gather_rows", lambda: lk.gather_rows(hidden, grouped.places))
    yield Case("combine_rows", lambda: lk.combine_rows(gathered, grouped.places, weights))
    yield Case("update_bias", lambda: lk.update_bias(grouped.counts, 0.001, bias), bias)


def _sparse(sizes: Sizes) -> Iterator[Case]:
    width = sizes.vocab // 8
    k = width // 8
    scores, chain, step = torch.randn(sizes.rows, width), lk.Chain(f"top_k({k})"), torch.tensor(0)
    ids, device = lk.select(scores, chain, k).ids, scores.device
    yield Case("select", lambda: lk.select(scores, chain, k), for_cpp=(scores,))
    yield Case("select, pooled", lambda: lk.select(lk.Pooled(scores), chain, k))
    yield Case("convert_indices", lambda: lk.convert_indices(ids, "ids", ["mask"], width=width))
    yield Case("random_subsets", lambda: lk.random_subsets(sizes.rows, width, k, seed=1, step=step, device=device))


def cases(sizes: Sizes, device: str) -> list[Case]:
    torch.manual_seed(0)
    with torch.device(device):
        return [case for family in (_sampling, _serving, _decoding, _routing, _sparse) for case in family(sizes)]
