#!/usr/bin/env python3
"""Times one step's sampling on saved logits, beside Transformers' processors. Needs `pip install transformers`."""

import argparse
import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import llmkit_torch as lk
import numpy as np
import torch
import transformers
from timing import in_graph
from torch import Tensor
from torch.utils.benchmark import Timer

HISTORY = 512


@dataclass(frozen=True)
class Sampler:
    name: str
    chain: str
    processors: list[Callable[..., Tensor]]

    def if_used(self, past: Tensor) -> Tensor | None:
        return past if "$past" in self.chain else None

    def their_probabilities(self, logits: Tensor, past: Tensor) -> Tensor:
        for processor in self.processors:
            logits = processor(past, logits)
        return logits.softmax(dim=-1)

    def our_probabilities(self, logits: Tensor, past: Tensor) -> Tensor:
        return lk.apply(logits, self.chain, past=self.if_used(past)).softmax(dim=-1)


def samplers() -> list[Sampler]:
    penalty = transformers.RepetitionPenaltyLogitsProcessor(1.2)
    heat = transformers.TemperatureLogitsWarper(0.8)
    top_k = transformers.TopKLogitsWarper(50)
    top_p = transformers.TopPLogitsWarper(0.9)
    cuts = "temperature(0.8) | top_k(50) | top_p(0.9)"
    return [
        Sampler("temperature", "temperature(0.8)", [heat]),
        Sampler("top-p", "temperature(0.8) | top_p(0.9)", [heat, top_p]),
        Sampler("top-k, top-p", cuts, [heat, top_k, top_p]),
        Sampler("penalty, top-k, top-p", "repetition_penalty(1.2, $past) | " + cuts, [penalty, heat, top_k, top_p]),
    ]


def microseconds(work: Callable[[], object], seconds: float) -> float:
    """The median over blocks of calls. `Timer` warms up, and waits for the GPU at each end of a block."""
    return 1e6 * float(Timer("work()", globals={"work": work}).blocked_autorange(min_run_time=seconds).median)


def compare(sampler: Sampler, logits: Tensor, seconds: float) -> list[str]:
    # Real histories are made of likely tokens, so these are drawn from the rows themselves.
    past = torch.multinomial(logits.softmax(dim=-1), HISTORY, replacement=True)
    our_past = sampler.if_used(past)
    step = torch.zeros((), dtype=torch.int64, device=logits.device)

    def theirs() -> Tensor:
        return torch.multinomial(sampler.their_probabilities(logits, past), 1)

    def ours() -> Tensor:
        return lk.sample(logits, sampler.chain, seed=1, step=step, same_on_replay=True, past=our_past).tokens

    difference = sampler.our_probabilities(logits, past) - sampler.their_probabilities(logits, past)
    distance = float(difference.abs().sum(dim=-1).max()) / 2
    times = [f"{microseconds(work, seconds):.1f}" for work in (theirs, ours)]
    replayed = f"{in_graph(ours, rounds=15):.1f}" if logits.is_cuda else "-"
    return [sampler.name, str(len(logits)), *times, replayed, f"{distance:.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("logits", type=Path, help="a .npy file of [rows, vocabulary], which repeat to fill a batch")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32, 256], help="their numbers of rows")
    parser.add_argument("--seconds", type=float, default=0.5, help="the least to spend on each figure")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="where both sample")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU; try --device cpu")
    if not arguments.logits.is_file():
        parser.error(f"there is no {arguments.logits}")

    torch.manual_seed(0)
    saved = torch.from_numpy(np.load(arguments.logits)).to(arguments.device, torch.float32)  # as `generate` converts
    place = torch.cuda.get_device_name() if saved.is_cuda else f"One {platform.machine()} thread"
    print(f"{place}, PyTorch {torch.__version__}, Transformers {transformers.__version__}; microseconds a step\n")
    print("| Sampler | Rows | Transformers | llmkit | llmkit in a graph | Distance |\n|---|--:|--:|--:|--:|--:|")
    with torch.inference_mode():
        for sampler in samplers():
            for rows in arguments.batches:
                logits = saved[torch.arange(rows) % len(saved)]
                print("|", " | ".join(compare(sampler, logits, arguments.seconds)), "|", flush=True)


if __name__ == "__main__":
    main()
