"""What another library offers to the contests, and the loading of those that are installed."""

import dataclasses
import importlib
from collections.abc import Callable, Iterable

from contest import Omissions, Path, cause_of
from ours import Sampler
from results import PACKAGES
from torch import Tensor


def _no_paths(*_: object) -> list[Path]:
    return []


@dataclasses.dataclass(frozen=True)
class Peer:
    """Makes a library's paths for a cell. Only calling a path runs the library, so that a failure costs only it."""

    title: str  # its name and version
    samplers: Callable[[Sampler, int], list[Path]] = _no_paths  # for a sampler and a batch
    routers: Callable[[Tensor], list[Path]] = _no_paths  # for the experts' bias
    selectors: Callable[[int, int, int], list[Path]] = _no_paths  # for rows, width and k


def installed(libraries: Iterable[str], omissions: Omissions) -> list[Peer]:
    """Calls `load` of the module `PACKAGE_peer` for each library, and says which ones are left out."""
    peers = []
    for library in libraries:
        package = PACKAGES[library]
        try:
            peers.append(importlib.import_module(f"{package}_peer").load(omissions))
        except Exception as error:
            is_missing = isinstance(error, ModuleNotFoundError) and error.name == package
            omissions.note(library, "it is not installed" if is_missing else f"it does not load: {cause_of(error)}")
    return peers
