#!/usr/bin/env bash
# check-kernels.sh [LAUNCHER...] -- NVCC ARGUMENT...
#
# Compiles one file, and fails if its device code reaches a host function. Only unoptimised PTX shows that, so the
# device code is compiled a second time, unless the arguments already have -Xcicc=-O0.
set -euo pipefail

launcher=()
while [[ $1 != -- ]]; do launcher+=("$1") && shift; done
shift
command=("$@")

# The same command without its outputs, and for only the last of its GPU architectures.
common=() architecture=() object='' unoptimised=false
while (($#)); do
  case $1 in
    -o) object=$2 && shift ;;
    -MT | -MF) shift ;;
    -gencode | --generate-code | -arch | --gpu-architecture | -code | --gpu-code) set -- "$1" "$1=$2" "${@:3}" ;;
    -gencode=* | --generate-code=* | -arch=* | --gpu-architecture=*)
      if [[ $1 =~ (compute|sm|lto)_([0-9]+[a-z]?) ]]; then architecture=("-arch=compute_${BASH_REMATCH[2]}"); fi
      if [[ $1 == *=native ]]; then architecture=(-arch=native); fi
      ;;
    -code=* | --gpu-code=* | -c | -MD | -MMD | -G | --device-debug | -dlto | -ptx | -cubin | -fatbin) ;;
    -dc) common+=(-rdc=true) ;;
    -Xcicc=-O0) unoptimised=true ;;
    *) common+=("$1") ;;
  esac
  shift
done

work=$(mktemp -d)
trap 'status=$?; rm -rf "$work"; ((status == 0)) || rm -f "$object"' EXIT

if $unoptimised; then
  "${command[@]}" -lineinfo --keep --keep-dir "$work" # a launcher that caches would keep no PTX
else
  "${launcher[@]}" "${command[@]}"
  "${common[@]}" "${architecture[@]}" -w -ptx -lineinfo -Xcicc=-O0 -o "$work/device.ptx"
fi
for ptx in "$work"/*.ptx; do
  awk -f "$(dirname "$0")/deleted-calls.awk" "$ptx" >&2
done
