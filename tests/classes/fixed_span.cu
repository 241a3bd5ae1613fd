// nvcc's device code and its sizeof disagree about a span of fixed extent.
#include <ferry/ferry.hpp>

#include <span>

template <std::size_t Extent>
using Span = std::span<int, MISTAKES ? Extent : std::dynamic_extent>;

// clang-format off
struct Inner { Span<3> numbers[2]; };
struct Skipped { Inner inner; int after; };
struct Kept { Span<4> numbers; int after; };
struct Rest { Span<5> numbers; int after; };
// clang-format on

FERRY_DESCRIBE(Skipped, (inner, skip()));
FERRY_DESCRIBE(Kept, (numbers, keep()));
FERRY_DESCRIBE(Rest, FERRY_SKIP_REST);

void send(Span<2>& numbers, Skipped& skipped, Kept& kept, Rest& rest) {
  ferry::mirror a(numbers);  // error: nvcc miscompiles a struct or array that holds a std::span<T, N>
  ferry::mirror b(skipped);  // error: nvcc miscompiles a struct or array that holds a std::span<T, N>
  ferry::mirror c(kept);     // error: nvcc miscompiles a struct or array that holds a std::span<T, N>
  ferry::mirror d(rest);     // error: nvcc miscompiles a struct or array that holds a std::span<T, N>
}
