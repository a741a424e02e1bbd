"""A comparison's times, as a CSV file and as Markdown tables."""

import csv
import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

LLMKIT, FLOOR = "llmkit", "floor"
FLASHINFER, VLLM, SGLANG, PYTORCH = "FlashInfer", "vLLM", "SGLang", "PyTorch"

# Each peer, and the package that Python imports it from.
PACKAGES = {FLASHINFER: "flashinfer", VLLM: "vllm", SGLANG: "sglang", PYTORCH: "torch"}
PEERS = tuple(PACKAGES)


@dataclasses.dataclass(frozen=True)
class Result:
    suite: str
    case: str
    column: str
    library: str
    path: str
    microseconds: float


COLUMNS = tuple(field.name for field in dataclasses.fields(Result))

# Each library's fastest path, by suite, case and column.
Cell = dict[str, Result]
Best = dict[str, dict[str, dict[str, Cell]]]


def new_file(folder: Path, device: str) -> TextIO:
    """It is named after the device and numbered, so that it replaces no other."""
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub("[^0-9A-Za-z]+", "_", device).strip("_")
    numbers = itertools.count(1)
    while True:
        try:
            return (folder / f"{stem}-peers-{next(numbers)}.csv").open("x", encoding="utf-8", newline="")
        except FileExistsError:
            continue


def saved(results: Iterable[Result], file: TextIO) -> Iterator[Result]:
    """Writes each as it comes, so that a run that stops keeps what it has measured."""
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for result in results:
        writer.writerow((*dataclasses.astuple(result)[:-1], f"{result.microseconds:.3f}"))
        file.flush()
        yield result


def read(path: Path) -> list[Result]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        delimiter = max(",;\t", key=file.readline().count)
        file.seek(0)
        fields = csv.reader(file, delimiter=delimiter)
        lines = [[field.strip() for field in line] for line in fields if "".join(line).strip()]
    header = [name.lower() for name in lines[0]] if lines else []
    if missing := [name for name in COLUMNS if name not in header]:
        raise ValueError(f"it has no column '{missing[0]}'")
    places = [header.index(name) for name in COLUMNS]

    def result_of(line: list[str]) -> Result:
        try:
            suite, case, column, library, way, time = (line[place] for place in places)
            if 0 < float(time) < math.inf:
                return Result(suite, case, column, library, way, float(time))
        except (IndexError, ValueError):
            pass
        raise ValueError(f"the line {','.join(line)!r} has no positive number of microseconds")

    return [result_of(line) for line in lines[1:]]


def best_of(results: Iterable[Result]) -> Best:
    best: Best = {}
    for result in results:
        cell = best.setdefault(result.suite, {}).setdefault(result.case, {}).setdefault(result.column, {})
        if result.library not in cell or result.microseconds < cell[result.library].microseconds:
            cell[result.library] = result
    return best


def is_contested(cell: Cell) -> bool:
    return LLMKIT in cell and any(peer in cell for peer in PEERS)


def best_peer(cell: Cell) -> Result:
    return min((cell[peer] for peer in PEERS if peer in cell), key=lambda result: result.microseconds)


def lead(cell: Cell) -> float:
    """How many times as fast as the best peer llmkit is."""
    return best_peer(cell).microseconds / cell[LLMKIT].microseconds


def is_lost(cell: Cell) -> bool:
    """A peer is as fast as llmkit, or faster."""
    return is_contested(cell) and lead(cell) <= 1


def _case_lines(case: str, cells: list[Cell]) -> Iterator[list[str]]:
    ours = (f"**{_time(cell[LLMKIT])}**" + r"\*" * is_lost(cell) if LLMKIT in cell else "-" for cell in cells)
    yield [case, LLMKIT, *ours, ""]
    for peer in PEERS:
        if paths := dict.fromkeys(cell[peer].path for cell in cells if peer in cell):
            yield ["", peer, *(_time(cell[peer]) if peer in cell else "-" for cell in cells), "; ".join(paths)]
    yield ["", "best peer / llmkit", *(f"{lead(cell):.2f}" if is_contested(cell) else "-" for cell in cells), ""]


def tables(results: Iterable[Result]) -> str:
    """For each suite: a line for each case and library, with its best time and the paths that gave it."""
    lines: list[list[str]] = []
    for suite, cases in best_of(results).items():
        columns = list(dict.fromkeys(column for cells in cases.values() for column in cells))
        lines += [[], [suite.capitalize(), "", *columns, "Fastest path"], ["---"] * (len(columns) + 3)]
        for case, cells in cases.items():
            lines += _case_lines(case, [cells.get(column, {}) for column in columns])
    return "\n".join(f"| {' | '.join(line)} |" if line else "" for line in lines)


def losses(results: Iterable[Result]) -> str:
    """Counts the cells that llmkit wins, and names each that it loses."""
    every_cell = (cell for cases in best_of(results).values() for cells in cases.values() for cell in cells.values())
    contested = list(filter(is_contested, every_cell))
    lost = [(cell[LLMKIT], best_peer(cell)) for cell in contested if is_lost(cell)]
    summary = f"llmkit is faster than every peer in {len(contested) - len(lost)} of {len(contested)} cells with a peer."
    lines = [
        f"- {ours.suite}: {ours.case}; {ours.column}: {_time(ours)} against {peer.library}'s {_time(peer)}"
        for ours, peer in lost
    ]
    return "\n".join([summary + r" It loses these, marked \*:", "", *lines]) if lost else summary


def _time(result: Result) -> str:
    time = result.microseconds
    return f"{time:.{2 if time < 3 else 1 if time < 1000 else 0}f}"
