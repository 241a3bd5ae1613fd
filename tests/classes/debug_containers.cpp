// In libstdc++'s debug mode a vector has pointers of its own.
#if MISTAKES
#define _GLIBCXX_DEBUG 1
#endif

#include <ferry/ferry.hpp>

#include <vector>

void send(std::vector<int>& numbers) {
  ferry::mirror m(numbers);  // error: debug-mode containers cannot be used in kernels
}
