"""Checks that each relative link of the manual leads to a file, and to a heading if it names one."""

import re
import sys
from pathlib import Path

from pages import read_manual, read_page

LINK = re.compile(r"\]\((?!\w+:)(?P<file>[^)#\s]*)(?:#(?P<anchor>[^)\s]+))?\)")
CODE = re.compile(r"`[^`]*`")


def anchors_of(path: Path) -> set[str]:
    """As GitHub makes them."""
    headings = (line.text.lstrip("#").strip() for line in read_page(path).prose if line.text.startswith("#"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def main() -> None:
    broken = []
    for page in read_manual(Path(sys.argv[1])):
        for line in page.prose:
            for link in LINK.finditer(CODE.sub("", line.text)):
                target = page.path.parent / link["file"] if link["file"] else page.path
                if not target.exists():
                    broken.append(f"{page.path}:{line.number}: there is no {link['file']}")
                elif link["anchor"] and target.suffix == ".md" and link["anchor"] not in anchors_of(target):
                    broken.append(f"{page.path}:{line.number}: {target.name} has no heading #{link['anchor']}")
    if broken:
        sys.exit("\n".join(broken))


if __name__ == "__main__":
    main()
