#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ferry::detail {

/// A hash that tells accidents apart. It is no defence against forgery. It may read whole modules, with the guard zones
/// that a sanitizer puts between their variables.
__attribute__((no_sanitize("address"))) inline std::uint64_t digest_of(std::span<const std::byte> bytes,
                                                                       std::uint64_t seed = 0) noexcept {
  std::uint64_t state = seed + bytes.size();
  const std::byte* const first = bytes.data();
  for (std::size_t at = 0; at != bytes.size();) {
    std::uint64_t next = 0;
    if (bytes.size() - at >= sizeof next) {
      __builtin_memcpy(&next, first + at, sizeof next);
      at += sizeof next;
    } else {
      next = static_cast<std::uint64_t>(first[at++]);
    }
    state = std::rotl((state ^ next) * 0x9E3779B97F4A7C15U, 29) + 1;
  }
  return state;
}

}  // namespace ferry::detail
