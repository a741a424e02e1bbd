"""Builds the operators. These environment variables steer it:

LLMKIT_INCLUDE       the include folder of llmkit's sources. By default, that of the repository around this file.
LLMKIT_TORCH_CUDA    1 or 0: with or without the CUDA kernels. By default, with them if there is a GPU to build for.
LLMKIT_TORCH_QUICK   1: compile quickly, to slow code.
"""

import os
import subprocess
import sys
from pathlib import Path

import torch
from setuptools import setup  # type: ignore[import, unused-ignore]
from torch.utils import cpp_extension

HERE = Path(__file__).resolve().parent
CUDA = Path(os.environ.get("CUDA_HOME") or cpp_extension.CUDA_HOME or "/usr/local/cuda")


def switch(name: str, default: bool) -> bool:
    value = os.environ.get(name) or str(int(default))
    if value not in ("0", "1"):
        sys.exit(f"{name} is {value!r}; it must be 0 or 1")
    return value == "1"


def wants_cuda() -> bool:
    has_target = torch.cuda.is_available() or bool(os.environ.get("TORCH_CUDA_ARCH_LIST"))
    possible = torch.version.cuda is not None and has_target
    wanted = switch("LLMKIT_TORCH_CUDA", possible)
    if wanted and not possible:
        sys.exit("LLMKIT_TORCH_CUDA=1 needs a PyTorch with CUDA, and a GPU or TORCH_CUDA_ARCH_LIST")
    return wanted


def llmkit_sources() -> Path:
    root = Path(os.environ.get("LLMKIT_INCLUDE") or HERE / "../../include").resolve().parent
    if not (root / "src/CMakeLists.txt").is_file():
        sys.exit(
            f"{root} does not hold llmkit's sources; set LLMKIT_INCLUDE to the absolute path of their include folder"
        )
    return root


def include_folders(llmkit: Path) -> list[str]:
    # Even on the CPU, llmkit takes mdspan and the 16-bit floats from the toolkit's headers.
    cuda = CUDA / "include"
    if not (cuda / "cccl").is_dir():
        sys.exit(f"{cuda} does not hold the headers of the CUDA Toolkit 13; set CUDA_HOME")
    return [str(folder) for folder in (HERE / "csrc", llmkit / "include", cuda, cuda / "cccl")]


def build_kernels(llmkit: Path, with_cuda: bool, quick: bool) -> Path:
    """Builds llmkit::compiled, and returns its folder."""
    build = Path("build/llmkit").resolve()
    options = {
        "CMAKE_BUILD_TYPE": "None" if quick else "Release",
        "CUDAToolkit_ROOT": str(CUDA),
        "LLMKIT_BUILD_TESTS": "OFF",
        "LLMKIT_BUILD_EXAMPLES": "OFF",
        "LLMKIT_BUILD_COMPILED": "ON",
        "LLMKIT_COMPILED_OPERATIONS": "sample;score_tokens;route;select",
        "LLMKIT_COMPILED_PLACES": "cpu;gpu" if with_cuda else "cpu",
    }
    if with_cuda:
        flags = cpp_extension._get_cuda_arch_flags() + (["-Ofc=max"] if quick else [])
        options |= {"CMAKE_CUDA_ARCHITECTURES": "OFF", "CMAKE_CUDA_FLAGS": " ".join(flags)}
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    subprocess.run(["cmake", "-S", llmkit, "-B", build, "-G", "Ninja", *definitions], check=True)
    subprocess.run(
        ["cmake", "--build", build, "--parallel", os.environ.get("MAX_JOBS") or str(os.cpu_count())], check=True
    )
    return build / "src"


with_cuda = wants_cuda()
quick = switch("LLMKIT_TORCH_QUICK", False)
llmkit = llmkit_sources()
includes = include_folders(llmkit)
kernels = build_kernels(llmkit, with_cuda, quick)

extension = cpp_extension.CUDAExtension if with_cuda else cpp_extension.CppExtension
setup(
    ext_modules=[
        extension(
            "llmkit_torch._operators",
            ["csrc/operators.cpp"],
            include_dirs=includes,
            define_macros=[
                ("LLMKIT_TORCH_CUDA", str(int(with_cuda))),
                ("LLMKIT_COMPILED", (kernels / "llmkit_compiled.txt").read_text()),
            ],
            extra_compile_args={"cxx": ["-std=c++20", "-g0", "-O0" if quick else "-O3"]},
            extra_objects=[str(kernels / "libllmkit_compiled.a")],
            py_limited_api=True,  # it calls no Python, and so need not link PyTorch's bindings
        )
    ],
    cmdclass={"build_ext": cpp_extension.BuildExtension.with_options(no_python_abi_suffix=True)},
    options={"build_ext": {"force": True}},  # ninja decides what is stale: setuptools sees neither headers nor flags
)
