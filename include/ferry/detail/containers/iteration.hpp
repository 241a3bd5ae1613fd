// Iterates over a container in host or device code. Where the container's own members are host-only, its adapter has
// `begin(c)`, `end(c)` and `size(c)`, and `element_at(c, index)` if it can be indexed.
#pragma once

#include <ferry/detail/containers/layout.hpp>
#include <ferry/detail/describe/container_adapter.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>  // for the iterator tags, whose own header is slow to compile

namespace ferry::detail {

/// A `Cursor` has a pointer `position`, which tells it from the others, and `element()` and `advance()`.
template <class Cursor, class E>
class cursor_iterator {
 public:
  using iterator_category = std::forward_iterator_tag;
  using value_type = std::remove_const_t<E>;
  using difference_type = std::ptrdiff_t;
  using pointer = E*;
  using reference = E&;

  cursor_iterator() = default;
  FERRY_DETAIL_HOST_DEVICE explicit cursor_iterator(Cursor at) : at_(at) {}

  FERRY_DETAIL_HOST_DEVICE E* operator->() const { return reinterpret_cast<E*>(const_cast<std::byte*>(at_.element())); }
  FERRY_DETAIL_HOST_DEVICE E& operator*() const { return *operator->(); }
  FERRY_DETAIL_HOST_DEVICE cursor_iterator& operator++() {
    at_.advance();
    return *this;
  }
  FERRY_DETAIL_HOST_DEVICE cursor_iterator operator++(int) {
    const cursor_iterator before = *this;
    at_.advance();
    return before;
  }
  FERRY_DETAIL_HOST_DEVICE bool operator==(const cursor_iterator& other) const {
    return at_.position == other.at_.position;
  }

 private:
  Cursor at_{};
};

/// The elements of a `C` as its own iterators show them, so const for a const container and for a set.
template <class C>
using shown_element = std::remove_reference_t<decltype(*std::declval<C&>().begin())>;

template <class C>
concept iterated_by_adapter = requires(C& c) { adapter_of<C>::size(c); };

template <class C>
FERRY_DETAIL_HOST_DEVICE auto begin_of(C& c) {
  if constexpr (std::is_array_v<C>) {
    return c + 0;
  } else if constexpr (iterated_by_adapter<C>) {
    return adapter_of<C>::begin(c);
  } else {
    return c.begin();
  }
}

template <class C>
FERRY_DETAIL_HOST_DEVICE auto end_of(C& c) {
  if constexpr (std::is_array_v<C>) {
    return c + std::extent_v<C>;
  } else if constexpr (iterated_by_adapter<C>) {
    return adapter_of<C>::end(c);
  } else {
    return c.end();
  }
}

template <class C>
FERRY_DETAIL_HOST_DEVICE std::size_t length_of([[maybe_unused]] C& c) {
  if constexpr (std::is_array_v<C>) {
    return std::extent_v<C>;
  } else if constexpr (iterated_by_adapter<C>) {
    return adapter_of<C>::size(c);
  } else {
    return c.size();
  }
}

/// For a layout check: whether the adapter finds the same elements as the sample's own iterators.
template <class Sample>
bool iterates_correctly(const Sample& sample) {
  auto mine = begin_of(sample);
  std::size_t size = 0;
  for (const auto& element : sample) {
    if (mine.operator->() != &element) return false;
    ++mine, ++size;
  }
  return mine == end_of(sample) && size == length_of(sample);
}

}  // namespace ferry::detail
