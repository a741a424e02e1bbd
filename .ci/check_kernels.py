#!/usr/bin/env python3
"""Fails if a main kernel for sm_90 has outgrown its registers, spills or code size. It needs nvcc, but no GPU.

Each of them costs speed that no test would show. Raise a limit only after timing the kernel on a GPU.
"""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Usage(NamedTuple):
    registers: int
    own_spilled_bytes: int  # the stores of the kernel's own body, which has the first pass
    spilled_bytes: int  # with those of all that it calls
    code_kib: int


# For each source, the limits of the kernel whose mangled name holds the word.
LIMITS = {
    "benchmarks/compile_time/dynamic_sample.cu": {
        "dynamic_chain": Usage(128, 300, 4500, 1380),  # all stages
        "min_tokens": Usage(128, 100, 1600, 860),  # penalties and masks
    },
    "examples/01_quick_start.cu": {"run_rows": Usage(128, 80, 80, 500)},
    "benchmarks/compile_time/route.cu": {"narrow_route_work": Usage(64, 0, 0, 112)},
    "benchmarks/compile_time/select.cu": {
        "counted_selection": Usage(128, 64, 64, 116),
        "ranked_selection": Usage(32, 0, 0, 20),
        "binned_selection": Usage(128, 32, 32, 190),
    },
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(
        command, cwd=ROOT, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ).stdout


def kernels_of(source: str) -> dict[str, Usage]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        report = output_of(
            "nvcc", "-std=c++20", "-Iinclude", "-arch=sm_90", "-cubin", "-Xptxas=-v", source, "-o", cubin.name
        )
        sections = output_of("readelf", "--section-headers", "--wide", cubin.name)
    sizes = {name: int(size, 16) for name, size in re.findall(r"\.text\.(\w+) +PROGBITS +\w+ \w+ (\w+)", sections)}
    kernels = {}
    for part in report.split("Compiling entry function '")[1:]:
        name = part.partition("'")[0]
        (registers,) = re.findall(r"Used (\d+) registers", part)
        own, *called = map(int, re.findall(r"(\d+) bytes spill stores", part))
        kernels[name] = Usage(int(registers), own, own + sum(called), sizes[name] // 1024)
    return kernels


def main() -> int:
    failures = 0
    with ThreadPoolExecutor(2) as pool:
        for (source, limits), kernels in zip(LIMITS.items(), pool.map(kernels_of, LIMITS), strict=True):
            for word, limit in limits.items():
                (usage,) = (usage for name, usage in kernels.items() if word in name)
                fits = all(used <= most for used, most in zip(usage, limit, strict=True))
                print(f"{source}, {word}: {usage}" + ("" if fits else f" exceeds {limit}"))
                failures += not fits
    return failures


if __name__ == "__main__":
    sys.exit(main())
