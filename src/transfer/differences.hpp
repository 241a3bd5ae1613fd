// Finds what kernels wrote, by comparing the image on the device with a second copy or with zeros, and downloads only
// that.
#pragma once

#include "device/difference_scan.hpp"
#include "support/function_ref.hpp"
#include "transfer/engine.hpp"

#include <bit>
#include <span>
#include <vector>

namespace ferry::detail {

struct comparison {
  range offsets;
  address reference = 0;  ///< see `difference_scan` for these two
  bool is_new = false;
};

/// Waits for the stream, and returns the scans that found a difference, in the order of the comparisons.
std::vector<difference_scan> find_differences(const device_image& image, std::span<const comparison> wanted);

/// Packs the granules that the scans found, and calls `use(scan)`, on any thread, for each that reports them. It
/// allocates nothing after its first call of `use` or change to a second copy.
void download_differences(const device_image& image, std::span<const difference_scan> found,
                          function_ref<void(const difference_scan&)> use);

std::size_t count_granules(const difference_scan& scan) noexcept;

/// Calls `use(offset)` for each granule that differs, in order.
template <class Use>
void for_each_granule(const difference_scan& scan, const Use& use) {
  const std::uint64_t first = scan.offset - scan.bytes.begin % difference_scan::granule;
  for (std::size_t word = 0; word != difference_scan::words; ++word) {
    for (std::uint64_t bits = scan.differing[word]; bits != 0; bits &= bits - 1)
      use(first + (64 * word + static_cast<unsigned>(std::countr_zero(bits))) * difference_scan::granule);
  }
}

/// The same for a scan that has been downloaded, with `use(offset, mask, bytes)`.
template <class Use>
void for_each_downloaded(const difference_scan& scan, const Use& use) {
  const std::byte* bytes = scan.report;
  const std::byte* mask = bytes + count_granules(scan) * difference_scan::granule;
  for_each_granule(scan, [&](std::uint64_t offset) {
    use(offset, load_word(mask), bytes);
    bytes += difference_scan::granule;
    mask += sizeof(std::uint64_t);
  });
}

/// The bits of a granule's mask that stand for those offsets.
constexpr std::uint64_t mask_of(range offsets, std::uint64_t granule) noexcept {
  const range part = offsets & range{granule, granule + difference_scan::granule};
  return part.empty() ? 0 : ~std::uint64_t{0} >> (64 - part.size()) << (part.begin - granule);
}

/// Ascending, merged pieces of `offsets` outside which every byte is zero. They are rounded out to granules, but never
/// leave `offsets`, which ascend.
std::vector<range> nonzero_ranges(const device_image& image, std::span<const range> offsets);

}  // namespace ferry::detail
