#!/usr/bin/env bash
# consume.sh WAY: in a temporary folder, gets ferry in that way, then builds and runs the project in consumer/.
# Between them the ways cover static and shared libraries, and projects that enable only C++ or only CUDA.
set -euxo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")/consumer" "$work"
cd "$work"

cuda_or_cxx=CXX
if ((WITH_CUDA)); then cuda_or_cxx=CUDA; fi
# The cheapest way to compile ferry again.
from_source=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DFERRY_WITH_CUDA="$WITH_CUDA" -DFERRY_WITH_MPI=OFF)

skip_without() { command -v "$1" >/dev/null || exit 77; }

install_and_move() {
  "$CMAKE" --install "$1" --prefix "$work/first"
  mv first "$2"
}

# build_and_run FOLDER LANGUAGE OPTION...
build_and_run() {
  "$CMAKE" -S consumer -B "$1" -DLANGUAGE="$2" "${@:3}"
  "$CMAKE" --build "$1"
  "$1/app"
}

# ferry_check_kernels must fail at exactly the marked lines, and leave no object that a second build would take as done.
check_finds_deleted_calls() {
  if "$CMAKE" --build "$1" --target deleted_calls >check.log 2>&1; then exit 1; fi
  cat check.log
  diff <(grep -n '// deleted$' consumer/deleted_calls.cu | cut -d: -f1) \
    <(sed -n 's/.*deleted_calls\.cu:\([0-9]*\): error: .*/\1/p' check.log | sort -n)
  test -z "$(find "$1" -name deleted_calls.cu.o)"
}

moved_install() {
  install_and_move "$FERRY_BUILD" "moved here"
  local files
  files=$(grep -r . "moved here/$FERRY_LIBDIR"/{cmake,pkgconfig})
  # ferry.pc names the CUDA toolkit, which `make compilers` installs inside the checkout.
  if ((WITH_CUDA)); then files=${files//"-L${CUDACXX%/bin/*}/"/}; fi
  if grep -F -e "$FERRY_SOURCE/" -e "$FERRY_BUILD/" <<<"$files"; then exit 1; fi
  build_and_run build CXX -DWAY=package -DCMAKE_PREFIX_PATH="$work/moved here" -DWITH_MPI="$WITH_MPI"
}

cpack_archive() {
  "$CPACK" --config "$FERRY_BUILD/CPackConfig.cmake" -B archive
  mkdir "unpacked here"
  tar -xf archive/ferry-"$FERRY_VERSION"-*.tar.gz -C "unpacked here" --strip-components=1
  test -f "unpacked here/share/doc/ferry/LICENSE"
  build_and_run build "$cuda_or_cxx" -DWAY=package -DCMAKE_PREFIX_PATH="$work/unpacked here"
  if ((WITH_CUDA)); then check_finds_deleted_calls build; fi
}

# shellcheck disable=SC2046  # pkg-config prints several words
pkg_config() {
  skip_without pkg-config
  install_and_move "$FERRY_BUILD" moved
  export PKG_CONFIG_PATH=$work/moved/$FERRY_LIBDIR/pkgconfig
  pkg-config --exact-version="$FERRY_VERSION" ferry
  export LD_LIBRARY_PATH=$work/moved/$FERRY_LIBDIR:${LD_LIBRARY_PATH:-}
  "$CXX" -x c++ consumer/main.cu -x none $(pkg-config --cflags --libs ferry) -o app
  ./app
  ((WITH_CUDA)) || return 0

  if nvidia-smi &>/dev/null; then
    "$CUDACXX" --expt-relaxed-constexpr --extended-lambda -arch=native \
      "$FERRY_SOURCE/tests/standard_library/standard_library_test.cu" $(pkg-config --cflags --libs ferry) -o table
    ./table gpu
    ./table stops
  fi
  bash "$(pkg-config --variable=check_kernels ferry)" -- \
    "$CUDACXX" --expt-relaxed-constexpr -Xcicc=-O0 $(pkg-config --cflags ferry) -c consumer/main.cu -o main.o
  "$CUDACXX" main.o $(pkg-config --libs ferry) -o app
  ./app
}

fetch_content() {
  skip_without git
  unset "${!GIT_@}" # as set in a git hook, they would aim these commands at the checkout
  export GIT_CONFIG_GLOBAL=/dev/null
  git init -q -b main repository
  cp -r "$FERRY_SOURCE"/{CMakeLists.txt,LICENSE,cmake,include,src,tests,examples} repository
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid commit -qm "The working tree"
  build_and_run build "$cuda_or_cxx" -DWAY=fetch -DFROM="file://$work/repository" "${from_source[@]}" \
    -DBUILD_SHARED_LIBS=ON -DFERRY_INSTALL=ON -DCMAKE_INSTALL_LIBDIR=lib
  install_and_move build moved
  rm -r build
  test -f "moved/lib/libferry.so.$FERRY_VERSION"
  build_and_run second CXX -DWAY=package -DCMAKE_PREFIX_PATH="$work/moved"
}

# Only configured, since FetchContent builds ferry in this same way.
subdirectory() {
  "$CMAKE" -S consumer -B build -DLANGUAGE=CXX -DWAY=subdirectory -DFROM="$FERRY_SOURCE" "${from_source[@]}"
}

"$1"
