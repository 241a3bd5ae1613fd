// A standard library whose layout fails the check at first use: libstdc++ with its copy-on-write string.
#define _GLIBCXX_USE_CXX11_ABI 0

#include <ferry/ferry.hpp>

#include <cstdio>
#include <cstring>
#include <optional>
#include <string>

struct Cell {
  int n;
  float* w;
};
FERRY_DESCRIBE(Cell, (w, array(self.n)));

namespace {

bool errors_cross_into_this_abi() {
  float w[1] = {};
  Cell cell{-1, w};
  std::optional<ferry::error> kept;
  try {
    const ferry::mirror m(cell, {.device = ferry::host});
  } catch (const ferry::error& failure) {
    kept = failure;
  }
  return kept && kept->code() == ferry::errc::bad_count && kept->cuda_status() == 0 &&
         std::strstr(kept->what(), "Cell.w") != nullptr;
}

}  // namespace

int main() {
  if (!errors_cross_into_this_abi()) return 1;
  std::string text = "shared";
  try {
    const ferry::mirror m(text, {.device = ferry::host});
  } catch (const ferry::error& failure) {
    std::puts(failure.what());
    const bool says_why = std::strstr(failure.what(), "lays out std::string") != nullptr;
    return failure.code() == ferry::errc::unsupported && says_why ? 0 : 1;
  }
  return 1;
}
