"""Compiles every cpp block of the manual, from the Markdown itself. Errors point at its lines.

A block that has a `main` is compiled alone, by the C++ compiler unless it uses a GPU. All others share one file for
nvcc, because parsing the library takes longer than they do. There each sees the names of context/all_pages.hpp and of
context/<page>.hpp. Its types and kernels go into a namespace of its own, and its statements into a function.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from pages import Block, Line, Page, read_manual

CONTEXT = Path(__file__).resolve().parent / "context"
OTHER_LANGUAGES = {"", "cmake", "console", "json", "python", "sh", "text", "toml"}
STARTS_DEFINITION = re.compile(r"(template|struct|class|__global__|__device__)\b")


def code_of(page: Page, lines: list[Line]) -> str:
    return "".join(f'#line {line.number} "{page.path}"\n{line.text}\n' for line in lines)


def split(block: Block) -> tuple[list[Line], list[Line], list[Line]]:
    """Its includes, definitions and statements. A definition starts and ends in the first column."""
    includes, definitions, statements = [], [], []
    is_in_definition = False
    for line in block.lines:
        if line.text.startswith("#include"):
            includes.append(line)
        elif is_in_definition or STARTS_DEFINITION.match(line.text):
            definitions.append(line)
            is_in_definition = not re.fullmatch(r"(\S.*)?};?\s*(//.*)?", line.text)
        else:
            statements.append(line)
    return includes, definitions, statements


def as_one_source(fragments: list[tuple[Page, Block]]) -> str:
    head = f'#include "{CONTEXT / "all_pages.hpp"}"\n'
    body = ""
    for page, block in fragments:
        name = re.sub(r"\W", "_", page.path.stem.lower())
        if (context := CONTEXT / f"{name}.hpp").exists():
            head += f'#include "{context}"\n'
        includes, definitions, statements = split(block)
        head += code_of(page, includes)
        body += f"namespace manual::{name}_page::line_{block.start} {{\n{code_of(page, definitions)}"
        body += f"void snippet() {{\n{code_of(page, statements)}}}\n}}\n"
    return head + body


def cpp_blocks(pages: list[Page]) -> list[tuple[Page, Block]]:
    found = []
    for page in pages:
        for block in page.blocks:
            if block.language == "cpp":
                found.append((page, block))
            elif block.language not in OTHER_LANGUAGES:  # such as c++ or cuda, which would go untested
                sys.exit(f"{page.path}:{block.start}: mark this block as cpp, or as one of {sorted(OTHER_LANGUAGES)}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that holds README.md and docs/")
    parser.add_argument("--cxx", required=True, help="the C++ compiler and its flags, as a CMake list")
    parser.add_argument("--nvcc", required=True, help="the same for nvcc")
    arguments = parser.parse_args()

    blocks = cpp_blocks(read_manual(arguments.root))
    if not blocks:
        sys.exit(f"{arguments.root} has no page with a cpp block")
    sources, fragments = [], []  # a source is its code, and whether it needs nvcc
    for page, block in blocks:
        code = code_of(page, block.lines)
        if "int main(" in code:
            sources.append((code, "lk::gpu" in code or "__global__" in code))
        else:
            fragments.append((page, block))
    if fragments:
        sources.append((as_one_source(fragments), True))

    has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        for code, needs_nvcc in sources:
            source = Path(folder, "snippets.cu" if needs_nvcc else "snippets.cpp")
            source.write_text(code, encoding="utf-8")
            command = (arguments.nvcc if needs_nvcc else arguments.cxx).split(";")
            has_failed |= subprocess.run([*command, source], cwd=folder, check=False).returncode != 0
    if has_failed:
        sys.exit(f"A snippet does not compile. If it uses a name that it does not define, declare that in {CONTEXT}.")
    print(f"{len(blocks)} blocks compile")


if __name__ == "__main__":
    main()
