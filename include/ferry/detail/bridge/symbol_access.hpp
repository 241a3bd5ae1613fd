// The parts of ferry::symbol that need no CUDA header. src/launch/ implements the functions.
#pragma once

#include <ferry/detail/bridge/count.hpp>
#include <ferry/detail/bridge/types.hpp>
#include <ferry/device.hpp>

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

/// Returns once the host's bytes have been read. Later work on the stream sees them.
void write_symbol(void* on_device, const void* from, std::size_t size, stream on);
/// Waits for the stream.
void read_symbol(void* on_device, void* into, std::size_t size, stream on);

/// Throws `errc::bad_count` unless `size` elements from `offset` lie in an array of `length`, or are all of it.
void require_slice(std::string_view symbol, std::size_t length, count offset, std::size_t size, bool whole);

/// `T` with each C array made a `std::array`, which a function can return.
template <class T>
struct returnable {
  using type = T;
};
template <class E, std::size_t N>
struct returnable<E[N]> {
  using type = std::array<typename returnable<E>::type, N>;
};

template <class Range>
concept contiguous = requires(Range& elements) { std::data(elements), std::size(elements); };

template <contiguous Range>
using element_of = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

/// The number of elements if the type tells it, else `std::dynamic_extent`.
template <contiguous Range>
inline constexpr std::size_t fixed_length = decltype(std::span(std::declval<Range&>()))::extent;

/// Whether the `Array` can be seen as a row of `E`: its elements, or theirs.
template <class Array, class E>
constexpr bool is_made_of() {
  if constexpr (std::is_array_v<Array>) {
    using row = bare<std::remove_extent_t<Array>>;
    return std::is_same_v<typename returnable<row>::type, typename returnable<bare<E>>::type> || is_made_of<row, E>();
  } else {
    return false;
  }
}

/// Whether a `From` has the very bytes of the `To` that it converts to: a pointer may gain const, or lose its type.
template <class From, class To>
constexpr bool has_bytes_of() {
  if constexpr (pointer_type<From> && pointer_type<To>) {
    using target = bare<std::remove_pointer_t<bare<To>>>;
    return std::is_convertible_v<From, To> &&
           (std::is_void_v<target> || std::is_same_v<bare<std::remove_pointer_t<bare<From>>>, target>);
  } else {
    return std::is_same_v<bare<From>, bare<To>>;
  }
}

}  // namespace ferry::detail
