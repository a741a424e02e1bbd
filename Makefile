# Shorthands for the presets in CMakePresets.json. Everything is built in build/.

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SUITES ?= $(shell nvidia-smi -L >/dev/null 2>&1 || echo cpu,stops)
MAKEFLAGS += --no-print-directory

# The targets share one build folder.
.NOTPARALLEL:
.PHONY: help demo test view bench clean have-cmake

# $(call build,configure preset,build preset)
build = cmake --preset $(1) $(CMAKE_ARGS) && cmake --build --preset $(2) --parallel $(JOBS)

help:
	@echo 'make demo   sample from real GPT-2 logits, on the GPU if there is one'
	@echo 'make test   build and run the tests'
	@echo 'make view   build llmkit-view, which shows profiles'
	@echo 'make bench  time everything, and save the figures in results/'
	@echo 'make clean  remove build/'
	@echo
	@echo 'ARGS="..." goes to the program that is run, CMAKE_ARGS="..." to CMake. JOBS=n limits the compilers.'
	@echo 'SUITES=sampling,routing,sparse,cpu,stops chooses the benchmarks to build. Without a GPU it is the last two.'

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

clean:
	rm -rf build

# An older CMake would only say that it cannot read the presets. A missing CUDA Toolkit is reported by CMake.
have-cmake:
	@cmake --list-presets >/dev/null 2>&1 || \
	  { echo 'CMake 3.25 or newer is missing. Install it with your package manager, or `pip install cmake`.' >&2; exit 1; }
