// nvcc's device code and its sizeof disagree about a span of fixed extent.
#include <ferry/ferry.hpp>

#include <span>

void send(std::span<int, MISTAKES ? 2 : std::dynamic_extent>& numbers) {
  ferry::mirror m(numbers);  // error: nvcc miscompiles a struct or array that holds a std::span<T, N>
}
