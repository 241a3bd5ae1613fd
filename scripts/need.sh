#!/usr/bin/env bash
# need.sh PACKAGE... [--optional PACKAGE...]
#
# Installs those of the named Debian or Ubuntu packages that are missing. One counts as present if its program or header
# is, however it got there. An optional one that cannot be installed is only mentioned. For a user who cannot become
# root, required ones are unpacked under build/packages, where the Makefile looks too.
set -euo pipefail
unpacked=$(cd "$(dirname "$0")/.." && pwd)/build/packages
apt_options=(-qq -o Acquire::Retries=1 -o Acquire::http::Timeout=15 -o DPkg::Lock::Timeout=120)

has_program() { command -v "$1" >/dev/null; }
has_header() { echo "#include <$1>" | "${CXX:-g++}" -I"$unpacked/usr/include" -std=c++20 -x c++ -M - &>/dev/null; }

present() {
  case $1 in
    g++) has_program "${CXX:-g++}" ;;
    ninja-build) has_program ninja ;;
    graphviz) has_program dot ;;
    openmpi-bin) has_program mpiexec ;;
    libopenmpi-dev) has_program mpicxx && echo '#include <mpi.h>' | mpicxx -x c++ -M - &>/dev/null ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libbenchmark-dev) has_header benchmark/benchmark.h ;;
    libassimp-dev) has_header assimp/scene.h ;;
    libsuitesparse-dev) has_header suitesparse/cs.h ;;
    libtinygltf-dev) has_header tiny_gltf.h ;;
    libtinyobjloader-dev) has_header tiny_obj_loader.h ;;
    libeigen3-dev) has_header eigen3/Eigen/Core ;;
    nlohmann-json3-dev) has_header nlohmann/json.hpp ;;
    *) has_program "$1" || [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]] ;;
  esac
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }
can_be_root() { ((EUID == 0)) || { has_program sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }; }

install_packages() {
  echo "apt-get install $*"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get "${apt_options[@]}" install -y --no-install-recommends "$@" >/dev/null
}

unpack_packages() {
  echo "Unpacking $* under $unpacked"
  local own=(-o "Dir::State::lists=$unpacked/apt/lists" -o "Dir::Cache=$unpacked/apt" -o Debug::NoLocking=1) archive
  mkdir -p "$unpacked"/apt/{lists,archives}/partial
  apt-get "${apt_options[@]}" "${own[@]}" update &&
    apt-get "${apt_options[@]}" "${own[@]}" install -y --no-install-recommends --download-only "$@" &&
    for archive in "$unpacked"/apt/archives/*.deb; do dpkg-deb -x "$archive" "$unpacked" || return; done
}

required=() optional=()
declare -n list=required
for package; do
  if [[ $package == --optional ]]; then
    declare -n list=optional
  elif ! present "$package"; then
    list+=("$package")
  fi
done
((${#required[@]} + ${#optional[@]})) || exit 0

give_up() {
  echo "Missing, and could not be installed: ${required[*]}" >&2
  echo "On Debian or Ubuntu, as root and with a network: apt-get update && apt-get install ${required[*]}" >&2
  exit 1
}
go_without() { echo "Going on without $*; the tests that need them are left out."; }

if has_program apt-get && can_be_root; then
  as_root apt-get "${apt_options[@]}" update || true # the lists that are already there may do
  ((${#required[@]} == 0)) || install_packages "${required[@]}" || give_up
  ((${#optional[@]} == 0)) || install_packages --no-remove "${optional[@]}" || go_without "${optional[@]}"
else
  # An unpacked compiler would not find its own headers.
  ((${#required[@]} == 0)) || { has_program apt-get && present g++ && unpack_packages "${required[@]}"; } || give_up
  ((${#optional[@]} == 0)) || go_without "${optional[@]}"
fi
