#!/usr/bin/env bash
# compilers.sh [conda] [clang] [arm]: builds and tests with the compilers that CI has no time for, by default all.
# MPI and the benchmark are left out.
#   conda  g++ 13 and nvcc 12.9, which micromamba installs from conda-forge under build/compilers
#   clang  clang++ 19, without CUDA
#   arm    g++ for aarch64, without CUDA; the tests run under qemu-user
# TARGETS limits the build to those test programs, and CONDA_COMPILERS names another folder for micromamba to fill.
set -euo pipefail
cd "$(dirname "$0")/.."
jobs=${JOBS:-$(nproc)}
read -ra targets <<<"${TARGETS:-}"

left_out=

# build_and_test NAME OPTION... runs the tests whose names do not match $left_out.
build_and_test() {
  local folder=build/compilers/$1
  cmake --preset ci -B "$folder" -DFERRY_BUILD_BENCH=OFF -DFERRY_WITH_MPI=OFF "${@:2}"
  cmake --build "$folder" --parallel "$jobs" --target "${targets[@]:-all}"
  ctest --test-dir "$folder" --parallel "$jobs" --output-on-failure --no-tests=error \
    ${left_out:+-E "$left_out"} ${TARGETS:+-L "${TARGETS// /|}"}
}

conda() (
  local prefix=${CONDA_COMPILERS:-$PWD/build/compilers/conda-prefix}
  if [[ ! -x $prefix/bin/nvcc ]]; then
    command -v micromamba >/dev/null || { echo "This needs micromamba on the PATH: see mamba.readthedocs.io" >&2 && exit 1; }
    micromamba create -y -q -p "$prefix" -c conda-forge \
      gxx_linux-64=13 cuda-nvcc=12.9 cuda-cudart-static=12.9 cuda-nvtx-dev=12.9 gtest=1.14 gmock=1.14 # later ones need a newer libstdc++
  fi
  CXX=$prefix/bin/$(uname -m)-conda-linux-gnu-g++
  export CXX CUDAHOSTCXX=$CXX CUDACXX=$prefix/bin/nvcc NVCC_CCBIN=$CXX PATH=$prefix/bin:$PATH
  export LDFLAGS=-Wl,-rpath,$prefix/lib,-rpath-link,$prefix/lib # where programs find this libstdc++
  CUDAARCHS=$(scripts/gpu-architectures.sh) build_and_test conda -DFERRY_WITH_CUDA=ON -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_IGNORE_PATH="/usr/include;/usr/include/suitesparse" -DCMAKE_IGNORE_PREFIX_PATH="/usr;/" \
    -DCMAKE_MAKE_PROGRAM="$(command -v ninja)" -DCMAKE_CUDA_FLAGS=-diag-suppress=177 # nvcc 12 finds TEST's own member unused
)

clang() {
  scripts/need.sh clang-19 libomp-19-dev libgtest-dev libgmock-dev
  # clang 19 reports a deprecation inside libstdc++ 12's own std::stable_sort.
  CXX=clang++-19 build_and_test clang -DFERRY_WITH_CUDA=OFF -DCMAKE_CXX_FLAGS=-Wno-error=deprecated-declarations
}

arm() {
  local prefix=$PWD/build/compilers/arm-prefix
  local cross=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)
  # qemu 7.2 aborts if the child of a threaded process starts a thread.
  # Under it, too, the first question about memory takes the snapshot.
  local left_out='^Fork\.|^Mappings\.OnlyManyQuestionsTakeTheSnapshot$'
  scripts/need.sh g++-aarch64-linux-gnu qemu-user googletest
  if [[ ! -f $prefix/lib/libgtest.a ]]; then
    cmake -S /usr/src/googletest -B "$prefix/build" -G Ninja "${cross[@]}" -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
      -DBUILD_GMOCK=OFF -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib
    cmake --build "$prefix/build" --parallel "$jobs" --target install
  fi
  # Without FERRY_INSTALL there are no packaging tests, which run what they build.
  QEMU_LD_PREFIX=/usr/aarch64-linux-gnu build_and_test arm "${cross[@]}" -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
    -DCMAKE_PREFIX_PATH="$prefix" -DFERRY_WITH_CUDA=OFF -DFERRY_INSTALL=OFF
}

(($#)) || set -- conda clang arm
for name; do
  [[ $name =~ ^(conda|clang|arm)$ ]] || { echo "usage: $0 [conda] [clang] [arm]" >&2 && exit 2; }
done
scripts/need.sh cmake ninja-build
for name; do "$name"; done
