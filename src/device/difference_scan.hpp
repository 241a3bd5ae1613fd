#pragma once

#include "support/bytes.hpp"

#include <cstddef>
#include <cstdint>

namespace ferry::detail {

/// Device memory that is compared with a second copy, or with zeros. No byte outside `bytes` is read or written.
struct difference_scan {
  static constexpr std::size_t granule = 64;
  static constexpr std::size_t most_granules = 1024;
  static constexpr std::size_t words = most_granules / 64;

  range bytes;           ///< they touch at most `most_granules` aligned granules
  address reference;     ///< of the first byte's copy, which is equally aligned; 0 for zeros
  std::uint64_t offset;  ///< of the first byte in the image; the back end ignores it
  bool is_new;           ///< the copy holds nothing yet, so every byte counts as different
  bool updates = false;  ///< packing also makes the copy equal to `bytes`
  bool reports = true;   ///< packing fills `report`
  /// Pinned memory for each granule that differs, and after those for each one's mask, with a bit for each byte that
  /// does.
  std::byte* report = nullptr;
  /// A bit for each granule that differs, counted from that of the first byte.
  std::uint64_t differing[words] = {};  // NOLINT(modernize-avoid-c-arrays): kernels use it
};

}  // namespace ferry::detail
