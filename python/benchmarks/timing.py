"""Times a call from Python, in microseconds."""

import statistics
import time
from collections.abc import Callable

import torch

CALLS = 20  # in a round: few enough that the GPU's queue takes all, and enough to hide the start of a replay


def _median(one_round: Callable[[], float], reset: Callable[[], None], rounds: int) -> float:
    times = []
    for _ in range(rounds + 1):
        reset()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(one_round() / CALLS)
    return statistics.median(times[1:])


def on_host(call: Callable[[], object], rounds: int, reset: Callable[[], None] = lambda: None) -> float:
    """Until the call returns, which on a GPU is before its work is done."""

    def one_round() -> float:
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        return 1e6 * (time.perf_counter() - start)

    return _median(one_round, reset, rounds)


def in_graph(call: Callable[[], object], rounds: int, reset: Callable[[], None] = lambda: None) -> float:
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            call()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def one_round() -> float:
        graph.replay()  # keeps the GPU busy while the host starts the next
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return 1e3 * float(start.elapsed_time(end))

    return _median(one_round, reset, rounds)
