#pragma once

#include "support/bytes.hpp"

#include <cstddef>
#include <cstdint>

namespace ferry::detail {

/// Device memory that is compared with a second copy, or with zeros, in aligned granules. No byte outside `bytes` is
/// read or written. Scans cross the link both ways, so each is a whole number of cache lines.
struct difference_scan {
  static constexpr std::size_t granule = 64;
  static constexpr std::size_t most_granules = 1024;
  static constexpr std::size_t words = most_granules / 64;

  range bytes;           ///< they touch at most `most_granules` granules
  address reference;     ///< of the first byte's copy, which is equally aligned; 0 for zeros
  std::uint64_t offset;  ///< of the first byte in the image; the back end ignores it
  std::size_t index;     ///< the caller's number for the scan; the back end ignores it
  /// Pinned memory for each granule that differs, and after those for each one's mask, with a bit for each byte that
  /// does. Its size is rounded up to a granule. Null if no report is wanted.
  std::byte* report = nullptr;
  std::size_t count = 0;   ///< of the granules that differ
  bool is_new = false;     ///< the copy holds nothing yet, so every byte counts as different
  bool updates = false;    ///< packing also makes the copy equal to `bytes`
  bool has_masks = false;  ///< set by packing, which leaves the masks out if all their bits are set
  /// A bit for each granule that differs, counted from that of the first byte.
  std::uint64_t differing[words] = {};  // NOLINT(modernize-avoid-c-arrays): kernels use it
};
static_assert(sizeof(difference_scan) % cache_line == 0);

}  // namespace ferry::detail
