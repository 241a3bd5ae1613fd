#!/usr/bin/env bash
# Prints CMAKE_CUDA_ARCHITECTURES for a build that only has to run on this machine, since each one costs a compilation.
# With no GPU, or one that is newer than nvcc, it is 75, whose PTX any later GPU can compile.
present=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d .)
usable=$(nvcc --list-gpu-code 2>/dev/null | sed 's/^sm_//' | grep -xF "$present" | paste -sd';')
echo "${usable:-75}"
