#!/usr/bin/env python3
"""Times every operation from Python: what it costs the host, and what it takes in a CUDA graph."""

import argparse
import ctypes
import platform
from collections.abc import Callable
from pathlib import Path

import llmkit_torch as lk
import torch
from cases import Case, Sizes, cases
from timing import in_graph, on_host

HOST_TARGET = 12  # microseconds for a call, outside a graph
GRAPH_TARGET = 1  # microseconds more than C++ on lent scratch


def in_cpp(library: ctypes.CDLL, case: Case) -> Callable[[], None]:
    """The same call on the same tensors, by lent_scratch.cpp."""
    function, (scores, *others) = getattr(library, "time_" + case.name), case.for_cpp
    function.restype = ctypes.c_char_p
    out, scratch = scores.new_empty(scores.numel() + 64 * len(scores)), scores.new_empty(2**26)

    def call() -> None:
        addresses = [tensor.data_ptr() for tensor in (scores, others[0] if others else scores, out, scratch)]
        words = (torch.cuda.current_stream().cuda_stream, *addresses, scratch.nbytes, *scores.shape)
        if message := function((ctypes.c_int64 * len(words))(*words)):
            raise RuntimeError(message.decode())

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 256], help="the sizes of the batches")
    parser.add_argument("--vocab", type=int, default=Sizes.vocab, help="the width of the logits")
    parser.add_argument("--depth", type=int, default=Sizes.depth, help="the width of the hidden states")
    parser.add_argument("--rounds", type=int, default=15, help="for each figure, which is their median")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="where the tensors lie")
    parser.add_argument("--cpp", type=Path, help="the library that lent_scratch.cpp compiles to")
    arguments = parser.parse_args()
    is_gpu = arguments.device == "cuda"
    if is_gpu and not torch.cuda.is_available():
        parser.error("there is no GPU; try --device cpu")
    library = ctypes.CDLL(str(arguments.cpp.resolve())) if arguments.cpp and is_gpu else None

    place = torch.cuda.get_device_name() if is_gpu else f"One {platform.machine()} thread"
    print(f"{place}, llmkit {lk.__version__}, PyTorch {torch.__version__}; microseconds a call")
    print(f"Targets: {HOST_TARGET} on the host, and in a graph at most {GRAPH_TARGET} more than C++.\n")
    print("| Call | Rows | Host | In a graph | C++ in a graph |\n|---|--:|--:|--:|--:|")
    for rows in arguments.rows:
        for case in cases(Sizes(rows, arguments.vocab, arguments.depth), arguments.device):
            theirs = in_cpp(library, case) if library and case.for_cpp else None
            figures = (
                on_host(case.call, arguments.rounds, case.reset),
                in_graph(case.call, arguments.rounds, case.reset) if is_gpu else None,
                in_graph(theirs, arguments.rounds) if theirs else None,
            )
            cells = ["" if figure is None else f"{figure:.1f}" for figure in figures]
            print("|", " | ".join([case.name, str(rows), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
