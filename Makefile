# A front for the presets in CMakePresets.json, which first installs the Debian or Ubuntu packages that are missing.

JOBS ?= $(shell nproc)
# For `make test`: test, ci, asan or tsan.
PRESET ?= test
CMAKE_ARGS ?=

# Where scripts/need.sh unpacks packages for a user who cannot become root.
unpacked := $(CURDIR)/build/packages
libdir := lib/$(shell uname -m)-linux-gnu
export PATH := $(unpacked)/usr/bin:$(PATH):/usr/local/cuda/bin
export CMAKE_PREFIX_PATH := $(unpacked)/usr$(if $(CMAKE_PREFIX_PATH),:$(CMAKE_PREFIX_PATH))
export LD_LIBRARY_PATH := $(if $(LD_LIBRARY_PATH),$(LD_LIBRARY_PATH):)$(unpacked)/usr/$(libdir):$(unpacked)/$(libdir)
MAKEFLAGS += --no-print-directory
# Older versions of make look a simple command up on the PATH that they started with, unless a shell is named.
SHELL := /bin/bash

# The targets share build/release, so the tests look for MPI again: it may have been installed only now.
build = CUDAARCHS="$${CUDAARCHS:-$$(scripts/gpu-architectures.sh)}" \
        cmake --preset $1 $(if $(filter test,$1),-U FERRY_WITH_MPI) $(CMAKE_ARGS) && \
        cmake --build --preset $1 --parallel $(JOBS)

.PHONY: demo test bench compilers clean
.NOTPARALLEL:

demo:
	@scripts/need.sh g++ cmake
	@$(call build,demo)
	@build/release/examples/demo/demo

test:
	@scripts/need.sh g++ cmake libgtest-dev libgmock-dev --optional git pkg-config graphviz libtinygltf-dev libtinyobjloader-dev \
	  libassimp-dev assimp-testmodels libsuitesparse-dev libeigen3-dev nlohmann-json3-dev libopenmpi-dev openmpi-bin
	@$(call build,$(PRESET))
	@ctest --preset $(PRESET) --parallel $(JOBS)

bench:
	@command -v "$${CUDACXX:-nvcc}" >/dev/null || { echo "The benchmark times a GPU, so it needs nvcc 12 or later." >&2; exit 1; }
	@scripts/need.sh g++ cmake libbenchmark-dev
	@$(call build,bench)
	@build/release/bench/ferry_bench --json=build/bench.json

compilers:
	@JOBS=$(JOBS) scripts/compilers.sh

clean:
	rm -rf build
