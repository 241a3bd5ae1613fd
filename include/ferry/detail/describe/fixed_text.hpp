#pragma once

#include <cstddef>
#include <string_view>

namespace ferry::detail {

/// Text that can be a template argument.
template <std::size_t Size>
struct fixed_text {
  constexpr fixed_text(const char (&literal)[Size])  // NOLINT(google-explicit-constructor)
      : fixed_text(std::string_view(literal, Size - 1)) {}
  constexpr explicit fixed_text(std::string_view text) { text.copy(letters, Size - 1); }

  char letters[Size] = {};
};

}  // namespace ferry::detail
