#include "transfer/differences.hpp"

#include "support/assert.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

namespace ferry::detail {
namespace {

constexpr std::size_t granule = difference_scan::granule;
constexpr std::size_t reported_size = granule + sizeof(std::uint64_t);

/// The smallest staging buffer that holds that much, or else the largest.
std::size_t buffer_size_for(std::size_t needed) noexcept {
  const staging_sizes sizes = staging_sizes::current();
  return needed <= sizes.small    ? sizes.small
         : needed <= sizes.medium ? sizes.medium
                                  : std::max(sizes.medium, sizes.large);
}

std::size_t report_size(const difference_scan& scan) noexcept {
  return scan.reports ? align_up(count_granules(scan) * reported_size, granule) : 0;
}

/// Calls `use(scan)` for pieces of a comparison, each small enough for its report to fit a buffer.
template <class Use>
void cut_into_scans(const device_image& image, const comparison& one, std::size_t most_bytes_each, const Use& use) {
  const address first = address_of(image.at(one.offsets.begin));
  for (range rest{first, first + one.offsets.size()}; !rest.empty();) {
    const address end = std::min(rest.end, rest.begin - rest.begin % granule + most_bytes_each);
    const std::size_t done = rest.begin - first;
    use({{rest.begin, end}, one.reference != 0 ? one.reference + done : 0, one.offsets.begin + done, one.is_new});
    rest.begin = end;
  }
}

void mark_all_granules(difference_scan& scan) noexcept {
  const range all{0, (scan.bytes.end - 1) / granule - scan.bytes.begin / granule + 1};
  for (std::size_t word = 0; word != difference_scan::words; ++word) scan.differing[word] = mask_of(all, 64 * word);
}

/// No work may outlive the buffers that it uses.
template <class Work>
void waiting_on_failure(const device_image& image, const Work& work) try {
  work();
} catch (...) {
  image.to.device().wait_ignoring_errors(image.on);
  throw;
}

/// Some scans at the front of a staging buffer, with their reports at its back.
struct scan_batch {
  staging_pool::lease buffer;
  std::span<difference_scan> scans = {};
  std::size_t granules = 0;

  /// Takes as many of `waiting` as fit, and starts packing them.
  void start(const device_image& image, std::size_t buffer_size, std::span<const difference_scan>& waiting) {
    auto* const list = reinterpret_cast<difference_scan*>(buffer.data());
    std::size_t count = 0;
    granules = 0;
    for (std::size_t back = buffer_size; count != waiting.size(); ++count) {
      const std::size_t size = report_size(waiting[count]);
      if ((count + 1) * sizeof(difference_scan) + size > back) break;
      std::construct_at(list + count, waiting[count])->report = buffer.data() + (back -= size);
      granules += size / reported_size;
    }
    FERRY_ASSERT(count != 0 || waiting.empty());
    scans = {list, count};
    waiting = waiting.subspan(count);
    if (count == 0) return;
    image.to.device().pack_differences(image.on, scans);
    image.to.device().record(image.on, buffer.last_copy());
    ++image.tally.copies;
    image.tally.bytes_down += granules * reported_size;
  }
};

}  // namespace

std::size_t count_granules(const difference_scan& scan) noexcept {
  std::size_t count = 0;
  for (const std::uint64_t bits : scan.differing) count += bits != 0 ? static_cast<unsigned>(std::popcount(bits)) : 0;
  return count;
}

std::vector<difference_scan> find_differences(const device_image& image, std::span<const comparison> wanted) {
  const trace_range traced("ferry: find what kernels wrote");
  const std::size_t most_granules = (buffer_size_for(most_bytes) - sizeof(difference_scan) - granule) / reported_size;
  const std::size_t scan_size = std::min(most_granules, difference_scan::most_granules) * granule;
  std::size_t scans = 0;
  for (const comparison& one : wanted) scans += one.offsets.size() / scan_size + 2;
  const std::size_t buffer_size = buffer_size_for(scans * sizeof(difference_scan));
  const staging_pool::lease buffer = image.to.staging().acquire(buffer_size, image.on, staging_pool::need::essential);
  const std::span list(reinterpret_cast<difference_scan*>(buffer.data()), buffer_size / sizeof(difference_scan));

  std::vector<difference_scan> found;
  found.reserve(scans);
  std::size_t listed = 0;
  const auto run_listed = [&] {
    const std::span<difference_scan> some = list.first(std::exchange(listed, 0));
    waiting_on_failure(image, [&] {
      if (!some.empty()) image.to.device().find_differences(image.on, some);
      image.to.device().wait(image.on);
    });
    image.tally.copies += some.empty() ? 0 : 1;
    for (difference_scan& scan : some) {
      const auto words = std::ranges::count_if(scan.differing, [](std::uint64_t bits) { return bits != 0; });
      image.tally.bytes_down += static_cast<std::size_t>(words) * sizeof(std::uint64_t);
      if (scan.is_new) mark_all_granules(scan);
      if (scan.is_new || words != 0) found.push_back(scan);
    }
  };
  for (const comparison& one : wanted) {
    cut_into_scans(image, one, scan_size, [&](const difference_scan& scan) {
      if (listed == list.size()) run_listed();
      list[listed++] = scan;
    });
  }
  run_listed();
  return found;
}

void download_differences(const device_image& image, std::span<const difference_scan> found,
                          function_ref<void(const difference_scan&)> use) {
  if (found.empty()) return;
  const trace_range traced("ferry: download differences");
  std::size_t needed = 0;
  for (const difference_scan& scan : found) needed += sizeof scan + report_size(scan);
  const std::size_t buffer_size = buffer_size_for(needed);
  std::array<scan_batch, 4> batches;
  std::size_t count = 0;
  for (; count != batches.size() && count * buffer_size < needed; ++count) {
    batches[count].buffer = image.to.staging().acquire(
        buffer_size, image.on, count == 0 ? staging_pool::need::essential : staging_pool::need::optional);
    if (!batches[count].buffer) break;
  }

  waiting_on_failure(image, [&] {
    for (scan_batch& next : std::span(batches).first(count)) next.start(image, buffer_size, found);
    for (std::size_t turn = 0; !batches[turn].scans.empty(); turn = (turn + 1) % count) {
      scan_batch& ready = batches[turn];
      image.to.device().wait(ready.buffer.last_copy());
      const std::size_t tasks = std::min(ready.scans.size(), tasks_for(4 * ready.granules));
      parallel_for(tasks, [&](std::size_t task, unsigned) {
        const range share = share_of(ready.scans.size(), tasks, task);
        for (const difference_scan& scan : ready.scans.subspan(share.begin, share.size())) {
          if (scan.reports) use(scan);
        }
      });
      ready.start(image, buffer_size, found);
    }
  });
}

std::vector<range> nonzero_ranges(const device_image& image, std::span<const range> offsets) {
  std::vector<comparison> wanted;
  for (const range one : offsets) wanted.push_back({one});
  std::vector<range> found;
  for (const difference_scan& scan : find_differences(image, wanted)) {
    for_each_granule(scan, [&](std::uint64_t first) {
      const range piece = range{first, first + granule} & range{scan.offset, scan.offset + scan.bytes.size()};
      if (found.empty() || found.back().end != piece.begin) found.push_back(piece);
      found.back().end = piece.end;
    });
  }
  return found;
}

}  // namespace ferry::detail
