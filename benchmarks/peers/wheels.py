"""Imports the kernels of a serving engine without the engine, which needs its own PyTorch and many other packages."""

import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType


def version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "of an unknown version"


def folder(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise ModuleNotFoundError(name=package)
    return Path(next(iter(spec.submodule_search_locations)))


class Wheel:
    """An installed package. `stand_ins` names modules of it to replace, each with all that its replacement holds."""

    def __init__(self, package: str, stand_ins: Mapping[str, Mapping[str, object]]) -> None:
        self._package, self._folder = package, folder(package)
        for name, members in stand_ins.items():
            vars(self._empty(name.split("."))).update(members)

    def module(self, name: str) -> ModuleType:
        """Imports `package.name`, and runs the `__init__.py` of none of the packages above it."""
        self._empty(name.split(".")[:-1])
        return importlib.import_module(f"{self._package}.{name}")

    def _empty(self, parts: list[str]) -> ModuleType:
        """Registers an empty package, and those above it. The modules in its folder can still be imported."""
        if parts:
            self._empty(parts[:-1])
        spec = importlib.machinery.ModuleSpec(".".join([self._package, *parts]), None)
        spec.submodule_search_locations = [str(self._folder.joinpath(*parts))]
        return sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
