#include "transfer/nonzero.hpp"

#include "support/assert.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ferry::detail {
namespace {

/// The smallest staging buffer that holds all the scans, or else the largest.
std::size_t buffer_size_for_scans(std::span<const range> offsets) noexcept {
  std::size_t scans = 0;
  for (const range one : offsets) scans += one.size() / zero_scan::window + 2;
  const std::size_t needed = scans * sizeof(zero_scan);
  const staging_sizes sizes = staging_sizes::current();
  return needed <= sizes.small ? sizes.small : needed <= sizes.medium ? sizes.medium : sizes.large;
}

/// Lists scans in one pinned buffer, and runs them each time that it is full.
class nonzero_search {
 public:
  nonzero_search(const image_link& image, std::size_t buffer_size)
      : image_(image),

        buffer_(image.to.staging().acquire(buffer_size, image.on, staging_pool::need::essential)),
        list_(reinterpret_cast<zero_scan*>(buffer_.data()), buffer_size / sizeof(zero_scan)) {}

  void add(range offsets) {
    const auto first = reinterpret_cast<address>(image_.at(offsets.begin));
    for (range rest{first, first + offsets.size()}; !rest.empty();) {
      if (listed_ == list_.size()) run_listed();
      const address end = std::min(rest.end, align_up(rest.begin + 1, zero_scan::window));
      list_[listed_++] = {{rest.begin, end}};
      rest.begin = end;
    }
  }

  std::vector<range> finish() {
    run_listed();
    return std::move(found_);
  }

 private:
  void run_listed() {
    const std::span<zero_scan> scans = list_.first(std::exchange(listed_, 0));
    backend& device = image_.to.device();
    try {
      if (!scans.empty()) {
        device.find_nonzero(image_.on, scans);
        ++image_.tally.copies;
      }
      device.wait(image_.on);
    } catch (...) {
      device.wait_ignoring_errors(image_.on);  // no scan may outlive the buffer
      throw;
    }
    for (const zero_scan& scan : scans) {
      if (scan.nonzero_granules != 0) collect(scan);
    }
  }

  void collect(const zero_scan& scan) {
    image_.tally.bytes_down += sizeof scan.nonzero_granules;
    const address window = scan.bytes.begin - scan.bytes.begin % zero_scan::window;
    for (std::uint64_t bits = scan.nonzero_granules; bits != 0;) {
      const auto first = static_cast<unsigned>(std::countr_zero(bits));
      const auto end = first + static_cast<unsigned>(std::countr_one(bits >> first));
      bits = end == 64 ? 0 : bits >> end << end;
      const range bytes = range{window + first * zero_scan::granule, window + end * zero_scan::granule} & scan.bytes;
      const std::uint64_t offset = offset_at(reinterpret_cast<address>(image_.base), image_.added, bytes.begin);
      const range offsets{offset, offset + bytes.size()};
      if (!found_.empty() && found_.back().end == offsets.begin) {
        found_.back().end = offsets.end;
      } else {
        found_.push_back(offsets);
      }
    }
  }

  const image_link& image_;

  staging_pool::lease buffer_;
  std::span<zero_scan> list_;
  std::size_t listed_ = 0;
  std::vector<range> found_;
};

}  // namespace

std::vector<range> nonzero_ranges(const image_link& image, std::span<const range> offsets) {
  const trace_range traced("ferry: find what kernels wrote");
  FERRY_ASSERT(std::ranges::adjacent_find(offsets, [](range a, range b) { return a.end > b.begin; }) == offsets.end());
  nonzero_search search(image, buffer_size_for_scans(offsets));
  for (const range one : offsets) search.add(one);
  return search.finish();
}

}  // namespace ferry::detail
