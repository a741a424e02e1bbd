"""Draws a comparison's CSV file as SVG, on the standard output: each suite's first case, and every lost cell."""

import argparse
import csv
import math
import sys
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

import results
from results import FLASHINFER, FLOOR, LLMKIT, PYTORCH, SGLANG, VLLM, Cell, Result

WIDTH, LEFT, RIGHT, TOP, LINE = 880, 170, 650, 66, 24
INK, FAINT = "#1f2328", "#d8dee4"

# Each has a shape as well as a colour, around the origin.
MARKS = {
    FLOOR: '<path d="M0-7V7" stroke="#6e7781" stroke-width="2"/>',
    PYTORCH: '<path d="M0-6 6 5H-6Z" fill="#8250df"/>',
    SGLANG: '<path d="M0-7 7 0 0 7-7 0Z" fill="#1a7f37"/>',
    VLLM: '<path d="M0 6 6-5H-6Z" fill="#bf3989"/>',
    FLASHINFER: '<path d="M-5-5H5V5H-5Z" fill="#d4760a"/>',
    LLMKIT: '<circle r="5.5" fill="#0969da"/>',
}
LABELS = {FLOOR: "reading the input once"}
HEADINGS = {"selection": "rows, width, k"}


def _text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def _mark(library: str, x: float, y: float) -> str:
    return f'<g transform="translate({x:.1f} {y:.0f})">{MARKS[library]}</g>'


def _lines(measured: Iterable[Result]) -> Iterator[tuple[str, Cell | None]]:
    """Headings have no cell. A cell that lacks llmkit, or has no peer, is left out."""
    for suite, cases in results.best_of(measured).items():
        for number, (case, cells) in enumerate(cases.items()):
            is_shown = results.is_lost if number > 0 else results.is_contested
            if shown := [(column, cell) for column, cell in cells.items() if is_shown(cell)]:
                yield f"{suite.capitalize()}: {case}" + (f" ({HEADINGS[suite]})" if suite in HEADINGS else ""), None
                yield from shown


def _verdict(cell: Cell) -> str:
    lead = results.lead(cell)
    ratio = max(lead, 1 / lead)
    speed = "fast" if lead >= 1 else "slow"
    return f"{ratio:.{2 if ratio < 1.15 else 1}f} times as {speed} as {results.best_peer(cell).library}"


def svg(measured: Iterable[Result]) -> str:
    lines = list(_lines(measured))
    drawn = [result for _, cell in lines if cell for result in cell.values() if result.library in MARKS]
    if not drawn:
        raise ValueError("it has no cell to draw, with a time for llmkit and for a peer")
    times = [result.microseconds for result in drawn]
    libraries = [library for library in MARKS if any(result.library == library for result in drawn)]
    low, high = math.floor(math.log10(min(times))), math.log10(max(times)) + 0.1
    bottom = TOP + LINE * len(lines)

    def x_of(microseconds: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(microseconds) - low) / (high - low)

    parts = [f'<rect width="{WIDTH}" height="{bottom + 44}" rx="6" fill="#fff"/>']
    for place, library in enumerate(reversed(libraries)):
        x = LEFT + 104 * place
        parts += [_mark(library, x, 24), _text(x + 12, 24, LABELS.get(library, library))]
    parts += [_text(WIDTH - 16, y, words, "end") for y, words in ((TOP - 18, "llmkit against"), (TOP, "the best peer"))]
    decades = [10.0**power for power in range(low, math.ceil(high))]
    parts += [_text(x_of(time), bottom, f"{time:g}", "middle") for time in decades]
    parts.append(_text((LEFT + RIGHT) / 2, bottom + 22, "microseconds a call, on a logarithmic scale", "middle"))

    for number, (name, cell) in enumerate(lines):
        y = TOP + LINE * number
        if cell is None:
            parts.append(_text(16, y, name, weight="bold"))
            continue
        grid = "".join(f"M{x_of(time):.0f} {y - LINE // 2}v{LINE}" for time in decades)
        parts += [f'<path d="M{LEFT} {y}H{RIGHT}{grid}" stroke="{FAINT}"/>', _text(LEFT - 16, y, name, "end")]
        parts += [_mark(library, x_of(cell[library].microseconds), y) for library in MARKS if library in cell]
        parts.append(_text(WIDTH - 16, y, _verdict(cell), "end", "bold" if results.is_lost(cell) else "normal"))

    style = f'font-family="system-ui, sans-serif" font-size="13" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 44}" {style}>'
    return "\n".join([opening, *parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a CSV file that compare.py saved")
    file = parser.parse_args().file
    try:
        print(svg(results.read(file)))
    except OSError as error:
        sys.exit(f"chart.py: {file}: {error.strerror}")
    except (ValueError, csv.Error) as error:
        sys.exit(f"chart.py: {file}: {error}")


if __name__ == "__main__":
    main()
