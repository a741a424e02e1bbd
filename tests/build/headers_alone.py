"""Compiles each header alone, to show that it includes what it uses.

Most of that time would go into a few large headers of other libraries. So those are precompiled, once for each set of
them, and a header is given only the set that it includes anyway.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

IS_LARGE = re.compile(r"cuda/std/|cuda_(bf|fp)16|nlohmann/")


@cache
def large_includes(library: Path, header: str) -> frozenset[str]:
    included = re.findall(r"^#include <(.*)>", (library / header).read_text(encoding="utf-8"), re.MULTILINE)
    indirect = (large_includes(library, name) for name in included if name.startswith("llmkit/"))
    return frozenset(filter(IS_LARGE.match, included)).union(*indirect)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the folder that holds llmkit/")
    parser.add_argument("--cxx", required=True, help="the C++ compiler and its flags, as a CMake list")
    parser.add_argument("--without", default="", help="headers to leave out, as a CMake list")
    arguments = parser.parse_args()
    cxx = arguments.cxx.split(";")

    groups = defaultdict(list)
    for path in sorted(arguments.library.rglob("*.hpp")):
        if path.name not in arguments.without.split(";"):
            groups[large_includes(arguments.library, path.relative_to(arguments.library).as_posix())].append(path)
    if not groups:
        sys.exit(f"{arguments.library} has no header")

    has_failed = False
    for large, headers in groups.items():
        with tempfile.TemporaryDirectory() as folder:
            prefix = Path(folder, "prefix.hpp")
            prefix.write_text("".join(f"#include <{name}>\n" for name in sorted(large)), encoding="utf-8")
            if len(headers) > 3:  # for fewer it does not pay
                subprocess.run([*cxx, "-x", "c++-header", prefix, "-o", f"{prefix}.gch"], check=True)
            command = [*cxx, "-fsyntax-only", "-include", prefix, "-x", "c++", *headers]
            has_failed |= subprocess.run(command, check=False).returncode != 0
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
