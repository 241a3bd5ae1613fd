// A standard library whose layout fails the check at first use: libstdc++ with its copy-on-write string.
#define _GLIBCXX_USE_CXX11_ABI 0

#include <ferry/ferry.hpp>

#include <cstdio>
#include <cstring>
#include <string>

int main() {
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
