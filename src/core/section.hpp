// An image is one allocation, or section, until it grows. All sections share one space of offsets: the first has those
// from 0, and the others lie far apart above `most_bytes`, so that no copy runs from one into the next.
#pragma once

#include "core/schedule.hpp"

#include <algorithm>
#include <span>

namespace ferry::detail {

/// One that was added to the first. Nothing lies at its first byte or its last, so an address at the end of a block is
/// never in another section.
struct section {
  range offsets;
  address base;
};

/// The sections are in order, and one of them has the offset.
inline const section& section_at(std::span<const section> added, std::uint64_t offset) noexcept {
  return *std::ranges::partition_point(added, [&](const section& s) { return s.offsets.end < offset; });
}

/// `first` is the address of the first section.
inline address address_at(address first, std::span<const section> added, std::uint64_t offset) noexcept {
  if (offset <= most_bytes) return first + offset;
  const section& found = section_at(added, offset);
  return found.base + (offset - found.offsets.begin);
}

inline constexpr std::uint64_t in_no_section = most_bytes + 1;

/// An address that is in no section gives an offset that is in none, and `in_no_section` if it is far from the first.
inline std::uint64_t offset_at(address first, std::span<const section> added, address on_device) noexcept {
  for (const section& s : added) {
    if (on_device - s.base - 1 < s.offsets.size() - 1) return s.offsets.begin + (on_device - s.base);
  }
  return std::min(on_device - first, in_no_section);
}

}  // namespace ferry::detail
