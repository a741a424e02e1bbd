#!/usr/bin/env python3
"""Measures the CPU seconds that typical files take to compile for sm_90, beside those of an earlier revision."""

import argparse
import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NVCC = ("nvcc", "-arch=sm_90")
CUDA_HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
GXX = ("g++", "-x", "c++", "-isystem", str(CUDA_HEADERS), "-isystem", str(CUDA_HEADERS / "cccl"))
WITH_LIBRARY = "-DLLMKIT_COMPILED=0xffffffffffff"
QUICK_START = "examples/01_quick_start.cu"
DYNAMIC = "benchmarks/compile_time/dynamic_sample.cu"


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    compiler: tuple[str, ...]
    share: float | None = None  # the target, as a share of version 0.1's time
    seconds: float | None = None  # or else in seconds


CASES = (
    Case("the quick start", QUICK_START, NVCC, share=0.7),
    Case("sample with a dynamic_chain", DYNAMIC, NVCC, share=0.5),
    Case("DeepSeek-V3's route", "benchmarks/compile_time/route.cu", NVCC, share=0.3),
    Case("the quick start, llmkit::compiled, nvcc", QUICK_START, (*NVCC, WITH_LIBRARY), seconds=5),
    Case("a dynamic_chain, llmkit::compiled, nvcc", DYNAMIC, (*NVCC, WITH_LIBRARY), seconds=5),
    Case("the quick start, llmkit::compiled, g++", QUICK_START, (*GXX, WITH_LIBRARY), seconds=2),
    Case("a dynamic_chain, llmkit::compiled, g++", DYNAMIC, (*GXX, WITH_LIBRARY), seconds=2),
)


def cpu_seconds_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_to_compile(case: Case, tree: Path, scratch: Path) -> float:
    """A tree that has its own copy of the source compiles that."""
    source = tree / case.source if (tree / case.source).is_file() else ROOT / case.source
    command = [
        *case.compiler,
        "-std=c++20",
        "-O3",
        f"-I{tree / 'include'}",
        "-c",
        str(source),
        "-o",
        str(scratch / "a.o"),
    ]
    start = cpu_seconds_so_far()
    subprocess.run(command, check=True)
    return cpu_seconds_so_far() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision", nargs="?", help="the git revision to compare with")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the least of so many")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.revision:
            archive = subprocess.run(
                ["git", "-C", ROOT, "archive", options.revision], check=True, stdout=subprocess.PIPE
            )
            subprocess.run(["tar", "-x", "-C", scratch], check=True, input=archive.stdout)
        for case in CASES:
            trees = [ROOT, scratch] if options.revision and case.share else [ROOT]
            rounds = [[time_to_compile(case, tree, scratch) for tree in trees] for _ in range(options.repeats)]
            now, *before = (min(times) for times in zip(*rounds, strict=True))
            line = f"{case.name:42}{now:6.1f} s"
            if before:
                line += f", {now / before[0]:.2f} of {before[0]:.1f} s (target {case.share})"
            elif case.seconds:
                line += f" (target {case.seconds} s)"
            print(line, flush=True)


if __name__ == "__main__":
    main()
