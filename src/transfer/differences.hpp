// Finds what kernels wrote, by comparing the image on the device with a second copy or with zeros, and downloads only
// that.
#pragma once

#include "device/difference_scan.hpp"
#include "support/buffer.hpp"
#include "support/function_ref.hpp"
#include "transfer/engine.hpp"

#include <array>
#include <bit>
#include <span>
#include <vector>

namespace ferry::detail {

struct comparison {
  range offsets;
  address reference = 0;  ///< see `difference_scan` for these two
  bool is_new = false;
  bool is_downloaded = true;  ///< if not, a download only updates its second copy
};

enum class second_copy { kept, updated };

/// The granules in which an image differs from what it was compared with.
class differences {
 public:
  /// Waits for the stream, and compares.
  differences(const device_image& image, std::span<const comparison> wanted);

  /// The offsets of the scans that found a difference, in the order of the comparisons. Neighbours are joined.
  [[nodiscard]] std::vector<range> scanned_offsets() const;
  /// The same, cut down to the granules that differ.
  [[nodiscard]] std::vector<range> granule_offsets() const;

  /// Downloads the granules, and calls `use(scans)`, on any thread, for a few scans at a time. It allocates nothing
  /// after its first call of `use` or change to the second copy.
  void download(second_copy copy, function_ref<void(std::span<const difference_scan>)> use) const;

 private:
  /// As much of a comparison as one scan takes.
  struct scanned_range : comparison {
    std::uint32_t count;  ///< of the granules that differ
  };

  [[nodiscard]] difference_scan scan_of(std::size_t index) const noexcept;

  device_image image_;
  buffer<scanned_range> scanned_;
  buffer<std::array<std::uint64_t, difference_scan::words>> differing_;  // set for compared ranges with a count
};

/// Calls `use(offset)` for each granule that differs, in order.
template <class Use>
void for_each_granule(const difference_scan& scan, const Use& use) {
  const std::uint64_t first = scan.offset - scan.bytes.begin % difference_scan::granule;
  // Looking at each word in turn would be a branch that cannot be predicted.
  unsigned words = 0;
  for (unsigned word = 0; word != difference_scan::words; ++word)
    words |= (scan.differing[word] != 0 ? 1U : 0U) << word;
  for (; words != 0; words &= words - 1) {
    const auto word = static_cast<std::size_t>(std::countr_zero(words));
    for (std::uint64_t bits = scan.differing[word]; bits != 0; bits &= bits - 1)
      use(first + (64 * word + static_cast<unsigned>(std::countr_zero(bits))) * difference_scan::granule);
  }
}

/// Calls `use(offset, mask, bytes)` for each granule of a scan that has been downloaded.
template <class Use>
void for_each_downloaded(const difference_scan& scan, const Use& use) {
  if (scan.report == nullptr) return;
  const std::byte* bytes = scan.report;
  const std::byte* mask = bytes + scan.count * difference_scan::granule;
  for_each_granule(scan, [&](std::uint64_t offset) {
    use(offset, scan.has_masks ? load_word(mask) : ~std::uint64_t{0}, bytes);
    bytes += difference_scan::granule;
    mask += sizeof(std::uint64_t);
  });
}

/// The bits of a granule's mask that stand for those offsets.
constexpr std::uint64_t mask_of(range offsets, std::uint64_t granule) noexcept {
  const range inside = offsets & range{granule, granule + difference_scan::granule};
  return inside.empty() ? 0 : ~std::uint64_t{0} >> (64 - inside.size()) << (inside.begin - granule);
}

/// Writes the changed bytes of downloaded scans to the host. `segments` are in the order of their offsets.
void store_differences(std::span<const difference_scan> scans, std::span<const segment> segments) noexcept;

/// Ascending, merged pieces of `offsets` outside which every byte is zero. They are rounded out to granules, but never
/// leave `offsets`, which ascend.
std::vector<range> nonzero_ranges(const device_image& image, std::span<const range> offsets);

}  // namespace ferry::detail
