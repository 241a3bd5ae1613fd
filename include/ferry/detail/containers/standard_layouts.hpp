// Checks once, on live samples, that the standard containers' words are where container_bindings.hpp expects them.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::detail {

/// Throws `errc::unsupported` if `problem`, the name of a type whose layout failed the check, is not null.
void require_standard_layout(const char* problem);

inline constexpr std::size_t word = sizeof(address);

template <class C>
address word_of(const C& container, std::size_t index) {
  address value;
  std::memcpy(&value, reinterpret_cast<const std::byte*>(&container) + index * word, word);
  return value;
}

/// It is header code, because the caller's standard library is the one that matters.
template <class Char>
const char* find_layout_problem() {
  std::vector<Char> numbers;
  numbers.reserve(5);
  numbers.resize(3);
  if (sizeof numbers != 3 * word || word_of(numbers, 0) != address_of(numbers.data()) ||
      word_of(numbers, 1) != address_of(numbers.data() + 3) ||
      word_of(numbers, 2) != address_of(numbers.data() + numbers.capacity())) {
    return "std::vector";
  }
  const std::span<Char> all(numbers);
  if (sizeof all != 2 * word || word_of(all, 0) != address_of(all.data()) || word_of(all, 1) != 3) return "std::span";
  const std::basic_string<Char> small(3, 'x');
  const std::basic_string<Char> large(99, 'x');
  if (sizeof small != 4 * word || word_of(small, 0) != address_of(&small) + 2 * word || word_of(small, 1) != 3 ||
      word_of(large, 0) != address_of(large.data()) || word_of(large, 1) != 99) {
    return "std::string";
  }
  const std::basic_string_view<Char> text(large);
  if (sizeof text != 2 * word || word_of(text, 0) != 99 || word_of(text, 1) != address_of(text.data())) {
    return "std::string_view";
  }
  const std::optional<address> some(7);
  if (sizeof some != 2 * word || word_of(some, 0) != 7 || reinterpret_cast<const char*>(&some)[word] != 1) {
    return "std::optional";
  }
  return nullptr;
}

template <class Char = char>
void require_standard_layouts() {
  static const char* const problem = find_layout_problem<Char>();
  if (problem != nullptr) require_standard_layout(problem);
}

}  // namespace ferry::detail
