# Shorthands for the presets in CMakePresets.json. Everything is built in build/.

comma := ,
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
ON ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu || echo cpu)
SUITES ?= $(if $(filter cpu,$(ON)),cpu$(comma)stops)
ARCHS ?= 80-real;90;100-real;120-real
ROWS ?= 1000000
PYTHON ?= python3
MAKEFLAGS += --no-print-directory

# The targets share one build folder.
.NOTPARALLEL:
.PHONY: help demo test view bench peers soak package wheel clean have-cmake

# $(call build,configure preset,build preset)
build = cmake --preset $(1) $(CMAKE_ARGS) && cmake --build --preset $(2) --parallel $(JOBS)

help:
	@echo 'make demo     sample from real GPT-2 logits, on the GPU if there is one'
	@echo 'make test     build and run the tests'
	@echo 'make view     build llmkit-view, which shows profiles'
	@echo 'make bench    time everything, and save the figures in results/'
	@echo 'make peers    time llmkit beside FlashInfer, vLLM, SGLang and PyTorch, on a GPU'
	@echo 'make soak     check ROWS random rows against the reference, ON the gpu or the cpu'
	@echo 'make package  put the headers and the CMake package into an archive, in build/package/'
	@echo 'make wheel    build the Python package into build/wheel/, for ARCHS such as 90-real; by default sm_80 to sm_120'
	@echo 'make clean    remove build/'
	@echo
	@echo 'ARGS="..." goes to the program that is run, CMAKE_ARGS="..." to CMake. JOBS=n limits the compilers.'
	@echo 'SUITES=sampling,routing,sparse,head,sharded,cpu,stops chooses the benchmarks to build. Without a GPU it is the last two.'

demo: have-cmake
	$(call build,demo,demo)
	build/examples/demo/llmkit-demo $(ARGS)

test: have-cmake
	$(call build,test,test)
	ctest --preset test --parallel $(JOBS) $(ARGS)

view: have-cmake
	$(call build,view,view)
	build/tools/view/llmkit-view $(or $(ARGS),--help)

bench: have-cmake
	$(call build,bench -DLLMKIT_BENCH_SUITES=$(SUITES),bench)
	build/benchmarks/llmkit-bench $(ARGS)

peers: have-cmake
	$(call build,bench,peers)
	$(PYTHON) benchmarks/peers/compare.py $(ARGS)

soak: have-cmake
	$(call build,test,test --target llmkit-test-$(ON))
	LLMKIT_SOAK_ROWS=$(ROWS) LLMKIT_SOAK_THREADS=$(JOBS) build/tests/llmkit-test-$(ON) '--source-file=*/soak_test.cpp'

package: have-cmake
	$(call build,package,package)

wheel:
	CUDAARCHS='$(ARCHS)' MAX_JOBS=$(JOBS) $(PYTHON) -m pip wheel ./python --no-deps --verbose --wheel-dir build/wheel $(ARGS)

clean:
	rm -rf build

# An older CMake would only say that it cannot read the presets. A missing CUDA Toolkit is reported by CMake.
have-cmake:
	@cmake --list-presets >/dev/null 2>&1 || \
	  { echo 'CMake 3.25 or newer is missing. Install it with your package manager, or `pip install cmake`.' >&2; exit 1; }
