#pragma once

#include <cstdint>

namespace ferry::detail {

/// An integer of any type, with its sign kept so that a negative one is reported and not wrapped.
struct count {
  std::uint64_t bits = 0;
  bool negative = false;
};

/// The signature of a rule that holds a callable, whose behaviour its bytes do not tell.
inline constexpr std::uint64_t unknown_signature = ~std::uint64_t{0};

}  // namespace ferry::detail
