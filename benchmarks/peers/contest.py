"""Checks and times the ways to do one job, by the methods of timer.cuh and step_timer.cuh."""

import dataclasses
import functools
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from ours import Llmkit, Sampler
from results import FLOOR, LLMKIT, Result
from torch import Tensor

CALLS_PER_GRAPH = 20
REPLAYS = 9
LEAST_MICROSECONDS = 0.001  # that a CSV file can hold; noise may leave a difference of two times below it

# Far more than any L2 cache, so that large batches come from DRAM.
POOL_BYTES = 2200 << 20

# What a decode step reads between two calls: more than any L2 cache.
WEIGHT_BYTES = 160_000_000

Call = Callable[[Tensor, int], Any]


class DisagreementError(ValueError):
    """A path does not do the job that llmkit does."""


def cause_of(error: Exception) -> str:
    """One line, however long the message is."""
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


class Omissions:
    """Says once, on the standard error, what is left out of the comparison and why."""

    def __init__(self) -> None:
        self.disagreements = 0
        self._said: set[str] = set()

    def note(self, subject: str, reason: str) -> None:
        line = f"{subject} is left out: {reason}"
        if line not in self._said:
            self._said.add(line)
            print(line, file=sys.stderr)


@dataclasses.dataclass(frozen=True)
class Path:
    """One library's way to do the job. `call(scores, step)` may change the scores."""

    library: str
    name: str
    call: Call
    kept: Callable[[Tensor], Tensor] | None = None  # which entries a sampler's filters keep, if it can show them
    overwrites: bool = False  # it leaves scores on which another call would do other work

    def filtering(self, kept: Callable[[Sampler, Tensor], Tensor], sampler: Sampler) -> "Path":
        return dataclasses.replace(self, kept=functools.partial(kept, sampler))


Method = Callable[[Path, Sequence[Tensor]], float]


@dataclasses.dataclass(frozen=True)
class Contest:
    """One cell of a table. `input_at(i)` makes its i-th input, and `check(scores)` a test that a path must pass."""

    input_at: Callable[[int], Tensor]
    paths: Sequence[Path]
    check: Callable[[Tensor], Callable[[Path], None]]


@dataclasses.dataclass(frozen=True)
class Case:
    """A line of a table. A contest is made only when its turn comes."""

    suite: str
    name: str
    columns: dict[str, Callable[[], Contest]]

    @property
    def title(self) -> str:
        return f"{self.suite}: {self.name}"


@functools.cache
def _owner_of_memory() -> torch.cuda.CUDAGraph:
    """All graphs share this one's pool. For a moment after gigabytes are freed, the GPU's memory is slower."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.zeros(1)
    return graph


def _captured(work: Callable[[int], object], steps: int) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool=_owner_of_memory().pool())  # `torch.cuda.graph` would free PyTorch's cache
    try:
        for step in range(steps):
            work(step)
    finally:
        graph.capture_end()  # or a path that fails would leave the stream unusable for the next
    return graph


def _replay_time(graph: torch.cuda.CUDAGraph, restore: torch.cuda.CUDAGraph | None = None) -> float:
    """The median, in microseconds."""

    def replay() -> float:
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.replay()  # keeps the GPU busy while the host enqueues the timed replay
        if restore is not None:
            restore.replay()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop))

    return statistics.median(replay() for _ in range(REPLAYS)) * 1000


def back_to_back(path: Path, inputs: Sequence[Tensor]) -> float:
    """The microseconds of one call, in a graph that goes round the inputs.

    A path that overwrites its inputs goes round them only once, and they are restored before each timed replay.
    """
    originals = [scores.clone() for scores in inputs if path.overwrites]
    calls = len(originals) or CALLS_PER_GRAPH
    path.call(inputs[0], 0)  # compiles, and sets scratch aside
    graph = _captured(lambda step: path.call(inputs[step % len(inputs)], step), calls)
    restore = _captured(lambda index: inputs[index].copy_(originals[index]), calls) if originals else None
    return _replay_time(graph, restore) / calls


def in_step(llmkit: Llmkit) -> Method:
    """The microseconds that a call adds to a step which reads a layer's weights and then writes the scores."""
    weights = torch.empty(WEIGHT_BYTES // 4)

    def microseconds(path: Path, inputs: Sequence[Tensor]) -> float:
        scores = torch.empty_like(inputs[0])

        def rest_of_step(step: int) -> Tensor:
            llmkit.read_once(weights)
            return torch.mul(inputs[step % len(inputs)], 1, out=scores)  # a kernel, which `copy_` would not be

        def whole_step(step: int) -> None:
            path.call(rest_of_step(step), step)

        whole_step(0)
        whole, rest = (_replay_time(_captured(work, CALLS_PER_GRAPH)) for work in (whole_step, rest_of_step))
        return max((whole - rest) / CALLS_PER_GRAPH, LEAST_MICROSECONDS)

    return microseconds


def _times(
    contest: Contest, floor: Path, cell: str, omissions: Omissions, method: Method
) -> Iterator[tuple[Path, float]]:
    """A peer's path that fails or disagrees is left out. One of llmkit's stops the run."""
    first = contest.input_at(0)
    require_agreement = contest.check(first)
    inputs = [torch.empty_like(first) for _ in range(min(max(POOL_BYTES // first.nbytes, 1), CALLS_PER_GRAPH))]
    for path in (floor, *contest.paths):
        subject, is_ours = f"{path.library}'s `{path.name}`", path.library in (FLOOR, LLMKIT)
        try:
            if path is not floor:
                require_agreement(path)
            for index, scores in enumerate(inputs):
                scores.copy_(contest.input_at(index))
            yield path, method(path, inputs)
        except DisagreementError as error:
            if is_ours:
                raise DisagreementError(f"{cell}: {subject} {error}") from None
            omissions.disagreements += 1
            omissions.note(subject, f"in {cell}, it {error}")
        except Exception as error:
            if is_ours:
                raise
            omissions.note(subject, f"it fails with {cause_of(error)}")


def run(case: Case, llmkit: Llmkit, omissions: Omissions, method: Method) -> Iterator[Result]:
    floor = Path(FLOOR, "reads the input once", lambda scores, _: llmkit.read_once(scores))
    for column, make in case.columns.items():
        # A cell comes whole or not at all, so that a run that stops shows no lead over only some of the peers.
        for path, time in list(_times(make(), floor, f"{case.name}, {column}", omissions, method)):
            yield Result(case.suite, case.name, column, path.library, path.name, time)
