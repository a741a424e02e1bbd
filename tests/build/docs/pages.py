"""Finds the pages of the manual, and splits them into prose and fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"(?P<indent>\s*)(?P<marks>`{3,}|~{3,})\s*(?P<language>[^\s`]*)[^`]*")


@dataclass
class Line:
    number: int
    text: str


@dataclass
class Block:
    language: str
    start: int  # the line of its opening fence
    lines: list[Line]


@dataclass
class Page:
    path: Path
    prose: list[Line]
    blocks: list[Block]


def read_page(path: Path) -> Page:
    page = Page(path, [], [])
    opening = None
    for number, text in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        fence = FENCE.fullmatch(text)
        if opening is None and fence:
            opening = fence
            page.blocks.append(Block(fence["language"], number, []))
        elif opening is None:
            page.prose.append(Line(number, text))
        elif fence and fence["marks"].startswith(opening["marks"]) and not fence["language"]:
            opening = None
        else:
            page.blocks[-1].lines.append(Line(number, text.removeprefix(opening["indent"])))
    if opening:
        raise SystemExit(f"{path}:{page.blocks[-1].start}: this block is never closed")
    return page


def read_manual(root: Path) -> list[Page]:
    """Looks for the pages on each run, so that a new one is tested without being listed anywhere."""
    return [read_page(path) for path in [*sorted(root.glob("*.md")), *sorted(root.glob("docs/**/*.md"))]]
