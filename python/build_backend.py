"""The build backend: scikit-build-core, once this has chosen a CUDA Toolkit and the GPUs to compile for.

docs/pytorch.md lists the environment variables that steer it.
"""

import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TypeAlias

from scikit_build_core import build

Settings: TypeAlias = dict[str, list[str] | str]

# FindCUDAToolkit takes the version from nvcc, so a build for the CPU alone needs that too.
TOOLKIT_WHEELS = [f"nvidia-{name}==13.0.*" for name in ("cuda-nvcc", "cuda-crt", "cuda-runtime", "cuda-cccl", "nvvm")]
OLDEST_TOOLKIT = (12, 8)
OLDEST_GPU = (7, 5)


def switch(name: str, default: bool) -> bool:
    value = os.environ.get(name) or str(int(default))
    if value not in ("0", "1"):
        sys.exit(f"{name} is {value!r}; it must be 0 or 1")
    return value == "1"


def output_of(*command: str | Path) -> str:
    """Nothing, if there is no such program."""
    if shutil.which(command[0]) is None:
        return ""
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def installed_nvcc() -> Path | None:
    """That of CUDACXX or CUDA_HOME, or else the one on the path or in the usual place; unless it is too old."""
    home = os.environ.get("CUDA_HOME")
    nvcc = os.environ.get("CUDACXX") or (f"{home}/bin/nvcc" if home else shutil.which("nvcc"))
    nvcc = nvcc or "/usr/local/cuda/bin/nvcc"
    release = re.search(r"release (\d+)\.(\d+)", output_of(nvcc, "--version"))
    return Path(nvcc) if release and (int(release[1]), int(release[2])) >= OLDEST_TOOLKIT else None


def toolkit_options() -> dict[str, str]:
    if nvcc := installed_nvcc():
        return {"CMAKE_CUDA_COMPILER": str(nvcc), "CUDAToolkit_NVCC_EXECUTABLE": str(nvcc)}
    try:
        root = importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")
    except importlib.metadata.PackageNotFoundError:
        sys.exit(f"There is no CUDA Toolkit. Build with isolation, or first: pip install {' '.join(TOOLKIT_WHEELS)}")
    return {
        "CMAKE_CUDA_COMPILER": f"{root}/bin/nvcc",
        "CUDAToolkit_ROOT": str(root),
        "CUDA_CUDART": f"{root}/lib/libcudart.so.13",  # a wheel holds no links, such as libcudart.so
        "CMAKE_CUDA_FLAGS_INIT": f"-L{root}/lib",  # nvcc looks in lib64
    }


def architectures() -> str:
    """For CMake. The local GPUs come before TORCH_CUDA_ARCH_LIST, which containers set to all that there are."""
    if named := os.environ.get("CUDAARCHS"):
        return named
    local = re.findall(r"^(\d+)\.(\d)$", output_of("nvidia-smi", "--query-gpu=compute_cap", "--format=csv"), re.M)
    if usable := sorted({major + minor for major, minor in local if (int(major), int(minor)) >= OLDEST_GPU}):
        return ";".join(f"{each}-real" for each in usable)
    listed = []
    for entry in os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split():
        parts = re.fullmatch(r"(\d+)\.(\d)([af]?)(\+PTX)?", entry)
        if parts is None:
            sys.exit(f"TORCH_CUDA_ARCH_LIST has {entry!r}; each entry must be like 8.0 or 9.0+PTX")
        if (int(parts[1]), int(parts[2])) >= OLDEST_GPU:
            listed.append(parts[1] + parts[2] + parts[3] + ("" if parts[4] else "-real"))
    return ";".join(listed) or "80-virtual"


def with_options(settings: Settings | None) -> Settings:
    """The caller's own settings win."""
    options = toolkit_options()
    options["LLMKIT_TORCH_CUDA"] = str(int(switch("LLMKIT_TORCH_CUDA", True)))
    options["LLMKIT_TORCH_QUICK"] = str(int(switch("LLMKIT_TORCH_QUICK", False)))
    if switch("LLMKIT_TORCH_CUDA", True):
        options["CMAKE_CUDA_ARCHITECTURES"] = architectures()
    if jobs := os.environ.get("MAX_JOBS"):
        os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", jobs)
    return {**{f"cmake.define.{name}": value for name, value in options.items()}, **(settings or {})}


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    if platform.system() != "Linux":
        sys.exit("llmkit_torch builds only on Linux")
    return [*build.get_requires_for_build_wheel(config_settings), *([] if installed_nvcc() else TOOLKIT_WHEELS)]


def build_wheel(
    wheel_directory: str, config_settings: Settings | None = None, metadata_directory: str | None = None
) -> str:
    return str(build.build_wheel(wheel_directory, with_options(config_settings), metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings | None = None, metadata_directory: str | None = None
) -> str:
    return str(build.build_editable(wheel_directory, with_options(config_settings), metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Settings | None = None) -> str:
    sys.exit("llmkit_torch has no source distribution, since it needs the whole checkout; build a wheel")


get_requires_for_build_editable = get_requires_for_build_wheel
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel
prepare_metadata_for_build_editable = build.prepare_metadata_for_build_editable
