// In libstdc++'s debug mode `ferry::options` has another layout, which the library would misread.
#define _GLIBCXX_DEBUG 1

#include <ferry/ferry.hpp>

int main() {
  int value = 0;
  const ferry::mirror m(value, {.device = ferry::host});
}
