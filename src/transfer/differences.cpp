#include "transfer/differences.hpp"

#include "core/copy_bytes.hpp"
#include "support/trace.hpp"
#include "transfer/scan_pipeline.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

constexpr std::size_t granule = difference_scan::granule;
constexpr std::size_t granule_and_mask = granule + sizeof(std::uint64_t);

void append_joined(std::vector<range>& ranges, range next) {
  if (ranges.empty() || ranges.back().end != next.begin) ranges.push_back(next);
  ranges.back().end = next.end;
}

/// Copies each granule some time after it is added, so that the cache misses of many overlap.
class delayed_stores {
 public:
  void add(address to, const std::byte* from, std::uint64_t mask) noexcept {
    prefetch_object(to, granule);
    prefetch_line(from);
    store& oldest = waiting_[added_++ % waiting_.size()];
    if (oldest.mask != 0) copy_masked(oldest.to, oldest.from, oldest.mask);
    oldest = {to, address_of(from), mask};
  }

  void finish() const noexcept {
    for (const store& one : waiting_) {
      if (one.mask != 0) copy_masked(one.to, one.from, one.mask);
    }
  }

 private:
  struct store {
    address to;
    address from;
    std::uint64_t mask;
  };

  std::array<store, 32> waiting_{};
  std::size_t added_ = 0;
};

}  // namespace

differences::differences(const device_image& image, std::span<const comparison> wanted) : image_(image) {
  const trace_range traced("ferry: find what kernels wrote");
  const std::size_t granules_that_fit = (largest_scan_size() - sizeof(difference_scan) - granule) / granule_and_mask;
  const std::size_t scan_size = std::min(granules_that_fit, difference_scan::most_granules) * granule;
  std::size_t count = 0;
  for (const comparison& one : wanted) count += one.offsets.size() / scan_size + 2;
  scanned_ = buffer<scanned_range>(count);
  buffer<std::uint32_t> sizes(count);
  count = 0;
  for (comparison rest : wanted) {
    for (std::size_t lead = address_of(image.at(rest.offsets.begin)) % granule; !rest.offsets.empty(); lead = 0) {
      const std::size_t size = std::min(rest.offsets.size(), scan_size - lead);
      sizes[count] = rest.is_new ? 0 : sizeof(difference_scan);
      scanned_range& next = scanned_[count++] = {rest, 0};
      next.offsets.end = rest.offsets.begin += size;
      if (rest.is_new) next.count = static_cast<std::uint32_t>(align_up(lead + size, granule) / granule);
      if (rest.reference != 0) rest.reference += size;
    }
  }
  scanned_.truncate(count);
  sizes.truncate(count);
  differing_ = decltype(differing_)(count);

  const auto make = [&](std::size_t index) { return scan_of(index); };
  const auto keep = [&](std::span<const difference_scan> scans) {
    std::size_t bytes = 0;
    for (const difference_scan& scan : scans) {
      if (scan.count == 0) continue;
      scanned_[scan.index].count = static_cast<std::uint32_t>(scan.count);
      std::ranges::copy(scan.differing, differing_[scan.index].begin());
      bytes += sizeof scan.count + sizeof scan.differing;
    }
    return bytes;
  };
  run_scans(image, {sizes, make, &backend::find_differences, keep});
}

difference_scan differences::scan_of(std::size_t index) const noexcept {
  const scanned_range& one = scanned_[index];
  const address first = address_of(image_.at(one.offsets.begin));
  difference_scan scan{{first, first + one.offsets.size()}, one.reference, one.offsets.begin, index};
  scan.count = one.count;
  scan.is_new = one.is_new;
  for (std::size_t word = 0; one.is_new && word != difference_scan::words; ++word)
    scan.differing[word] = mask_of({0, one.count}, 64 * word);
  if (!one.is_new && one.count != 0) std::ranges::copy(differing_[index], scan.differing);
  return scan;
}

std::vector<range> differences::scanned_offsets() const {
  std::vector<range> found;
  for (const scanned_range& one : scanned_) {
    if (one.count != 0) append_joined(found, one.offsets);
  }
  return found;
}

std::vector<range> differences::granule_offsets() const {
  std::vector<range> found;
  for (std::size_t index = 0; index != scanned_.size(); ++index) {
    if (scanned_[index].count == 0) continue;
    for_each_granule(scan_of(index), [&](std::uint64_t first) {
      append_joined(found, range{first, first + granule} & scanned_[index].offsets);
    });
  }
  return found;
}

void differences::download(second_copy copy, function_ref<void(std::span<const difference_scan>)> use) const {
  const trace_range traced("ferry: download differences");
  const buffer<std::uint32_t> sizes(scanned_.size());
  std::ranges::transform(scanned_, sizes.begin(), [](const scanned_range& one) {
    const std::size_t report = one.is_downloaded ? align_up(one.count * granule_and_mask, granule) : 0;
    return static_cast<std::uint32_t>(one.count == 0 ? 0 : sizeof(difference_scan) + report);
  });
  if (std::ranges::all_of(sizes, [](std::uint32_t size) { return size == 0; })) return;
  const auto make = [&](std::size_t index) {
    difference_scan scan = scan_of(index);
    scan.updates = copy == second_copy::updated;
    return scan;
  };
  const auto read = [&](std::span<const difference_scan> scans) {
    use(scans);
    std::size_t bytes = 0;
    for (const difference_scan& scan : scans)
      bytes += scan.report == nullptr ? 0 : scan.count * (scan.has_masks ? granule_and_mask : granule);
    return bytes;
  };
  run_scans(image_, {sizes, make, &backend::pack_differences, read});
}

void store_differences(std::span<const difference_scan> scans, std::span<const segment> segments) noexcept {
  const segment* const end = std::to_address(segments.end());
  delayed_stores stores;
  for (const difference_scan& scan : scans) {
    if (scan.report == nullptr) continue;
    const segment* first = first_ending_after<&segment::in_image>(segments, scan.offset);
    if (first != end && first->in_image().contains(range{scan.offset, scan.offset + scan.bytes.size()})) {
      const address to_host = first->host - first->offset;
      if (!scan.has_masks && scan.count * granule == scan.bytes.size()) {
        stream_bytes(bytes_at(scan.offset + to_host), scan.report, scan.bytes.size());
      } else {
        for_each_downloaded(scan, [&](std::uint64_t at, std::uint64_t mask, const std::byte* bytes) {
          stores.add(at + to_host, bytes, mask);
        });
      }
      continue;
    }
    for_each_downloaded(scan, [&](std::uint64_t at, std::uint64_t mask, const std::byte* bytes) {
      while (first != end && first->in_image().end <= at) ++first;
      for (const segment* s = first; s != end && s->offset < at + granule; ++s)
        stores.add(s->host + (at - s->offset), bytes, mask & mask_of(s->in_image(), at));
    });
  }
  stores.finish();
  finish_streaming();
}

std::vector<range> nonzero_ranges(const device_image& image, std::span<const range> offsets) {
  std::vector<comparison> wanted;
  for (const range one : offsets) wanted.push_back({one});
  return differences(image, wanted).granule_offsets();
}

}  // namespace ferry::detail
