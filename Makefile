# Shorthands for the presets in CMakePresets.json. Everything is built in build/.

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
MAKEFLAGS += --no-print-directory

# The targets share one build folder.
.NOTPARALLEL:
.PHONY: help demo test view bench bench-routing bench-sparse bench-stops bench-cpu clean have-cmake

# $(call build,configure preset,build preset)
build = cmake --preset $(1) $(CMAKE_ARGS) && cmake --build --preset $(2) --parallel $(JOBS)

help:
	@echo 'make demo           sample from real GPT-2 logits, on the GPU if there is one'
	@echo 'make test           build and run the tests'
	@echo 'make view           build llmkit-view, which shows profiles'
	@echo 'make bench          time the GPU sampler'
	@echo 'make bench-routing  time the GPU routers, and the steps after them'
	@echo 'make bench-sparse   time the GPU selection of neurons, heads and positions'
	@echo 'make bench-stops    time the matching of stop strings'
	@echo 'make bench-cpu      time the CPU sampler, beside llama.cpp if that is installed'
	@echo 'make clean          remove build/'
	@echo
	@echo 'ARGS="..." goes to the program that is run, CMAKE_ARGS="..." to CMake. JOBS=n limits the compilers.'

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
	$(call build,bench,bench)
	build/benchmarks/llmkit-bench $(ARGS)

bench-routing: have-cmake
	$(call build,bench,bench-routing)
	build/benchmarks/routing/llmkit-bench-routing

bench-sparse: have-cmake
	$(call build,bench,bench-sparse)
	build/benchmarks/sparse/llmkit-bench-sparse

bench-stops: have-cmake
	$(call build,bench,bench-stops)
	build/benchmarks/stops/llmkit-bench-stops

bench-cpu: have-cmake
	$(call build,bench,bench-cpu)
	build/benchmarks/cpu/llmkit-bench-cpu $(ARGS)

clean:
	rm -rf build

# An older CMake would only say that it cannot read the presets. A missing CUDA Toolkit is reported by CMake.
have-cmake:
	@cmake --list-presets >/dev/null 2>&1 || \
	  { echo 'CMake 3.25 or newer is missing. Install it with your package manager, or `pip install cmake`.' >&2; exit 1; }
