#include "mirror/snapshot.hpp"

#include "core/copy_bytes.hpp"
#include "support/assert.hpp"
#include "support/parallel.hpp"

#include <atomic>
#include <cstring>
#include <numeric>
#include <utility>

namespace ferry::detail {
namespace {

constexpr std::size_t longest_gap = 48;
static_assert(aligned_copies::alignment % difference_scan::granule == 0);

/// A small plan is copied whole, which saves a second round trip.
flow flows_to_copy(const plan& sent) {
  std::size_t size = 0;
  for (const segment& s : sent.segments()) {
    if ((size += s.size + 16) > 16 * kib) return flows_that_rules_read(sent.walked().traits);
  }
  return flow::any_back;
}

std::vector<range> find_offsets(std::span<const segment> segments, flow kinds) {
  std::vector<std::vector<range>> parts(tasks_for(segments.size()));
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    const range share = share_of(segments.size(), parts.size(), part);
    std::vector<range> found;
    range open;
    for (const segment& s : segments.subspan(share.begin, share.size())) {
      prefetch_line(&s + 128);
      if (!has(s.flows, flow::any_back) || !has(s.flows, kinds)) continue;
      if (!open.empty() && s.offset - open.end > longest_gap) found.push_back(std::exchange(open, {}));
      open = {open.empty() ? s.offset : open.begin, s.in_image().end};
    }
    if (!open.empty()) found.push_back(open);
    parts[part] = std::move(found);
  });

  // Ranges that two parts cut apart are joined again.
  std::vector<range> all;
  for (const std::vector<range>& part : parts) {
    const bool joins = !all.empty() && !part.empty() && part.front().begin - all.back().end <= longest_gap;
    if (joins) all.back().end = part.front().end;
    all.insert(all.end(), part.begin() + (joins ? 1 : 0), part.end());
  }
  return all;
}

/// Where objects lie closely among their arrays, the link carries both in either case, so both are copied at once.
snapshot_extent extent_for(const plan& sent, const change_tracker* tracker) {
  const flow kinds = flows_to_copy(sent);
  std::vector<range> offsets = find_offsets(sent.segments(), kinds);
  if (tracker != nullptr || offsets.size() < 64) return {kinds, kinds, std::move(offsets)};
  const auto total = [](std::span<const range> all) {
    return std::transform_reduce(all.begin(), all.end(), std::size_t{0}, std::plus(), [](range r) { return r.size(); });
  };
  std::vector<range> with_arrays = find_offsets(sent.segments(), flow::any_back);
  if (total(with_arrays) - total(offsets) > offsets.size() * packer::longest_gap)
    return {kinds, kinds, std::move(offsets)};
  return {flow::any_back, kinds, std::move(with_arrays)};
}

}  // namespace

/// Text is searched for its terminator.
flow flows_that_rules_read(graph_trait traits) noexcept {
  return has(traits, graph_trait::reads_through_pointers) ? flow::any_back : flow::structured | flow::back_if_changed;
}

snapshot::snapshot(const device_image& image, const plan& sent, std::optional<snapshot_extent>& extent,
                   const change_tracker* tracker, function_ref<void()> meanwhile)
    : segments_(sent.segments()) {
  if (!extent) extent = extent_for(sent, tracker);
  kinds_ = extent->kinds;
  compared_ = extent->compared;
  const std::span<const range> offsets = extent->offsets;
  if (offsets.empty()) {
    const auto is_downloaded_later = [](const segment& s) { return has(s.flows, flow::back); };
    if (tracker != nullptr || std::ranges::none_of(segments_, is_downloaded_later)) image.to.device().wait(image.on);
    return;
  }
  ranges_ = buffer<segment>(offsets.size());
  std::size_t size = 0;
  std::size_t total = 0;
  for (std::size_t index = 0; index != ranges_.size(); ++index) {
    const range next = offsets[index];
    size = aligned_copies::place(next.begin, size);
    ranges_[index].set(size, next.begin, next.size(), flow::back);
    size += next.size();
    total += next.size();
  }
  bytes_ = aligned_copies(size);
  for (segment& copied : ranges_) copied.host += address_of(bytes_.data());
  tasks_ = tasks_for(size / 32);
  tracker != nullptr ? download_changes(image, sent, *tracker) : download_all(image, sent, total, meanwhile);
}

/// Long ranges are compared with their patches on the way, while they are in the cache.
void snapshot::download_all(const device_image& image, const plan& sent, std::size_t total,
                            function_ref<void()> meanwhile) {
  std::atomic<std::size_t> intact{0};
  const auto compare = [&](range part, const std::byte* bytes) {
    bool same = true;
    patch_cursor(sent.patches(), part.begin)
        .for_each_part_in(
            part, [&](const patch& p, std::size_t at) { same &= load_word(bytes + at) == p.value; },
            [&](const patch& p, range indices, std::size_t at) { same &= p.is_intact(indices, bytes + at); });
    if (same) intact += part.size();
  };
  const inspector inspect = compare;
  download(image, route(image.to.device(), ranges_, {flow::back}, direction::down),
           {&meanwhile, bytes_.size() / ranges_.size() >= parallel_grain ? &inspect : nullptr});
  known_intact_ = intact == total;
}

void snapshot::download_changes(const device_image& image, const plan& sent, const change_tracker& tracker) {
  const differences found = tracker.find_changes(
      image, joined_offsets(segments_, [&](const segment& s) { return includes(s); }, longest_gap));
  changes_ = found.scanned_offsets();
  known_intact_ = changes_.empty();
  changed_bytes_.resize(bytes_.size() / difference_scan::granule + 1);
  parallel_for(tasks_, [&](std::size_t task, unsigned) {
    patch_cursor patches(sent.patches(), offsets_of(task).begin);
    for_each_part(task, all(), [&](const segment& s, range part, std::byte* copy) {
      copy_racing_bytes(copy, {s.host + (part.begin - s.offset), s.host + (part.end - s.offset)});
      patches.apply(part, copy);
    });
  });
  const auto take_changes = [&](const difference_scan& scan) {
    const segment scanned(0, scan.offset, scan.bytes.size(), flow::none);
    const address to_copy = address_of(find(scanned)) - scan.offset;
    patch_cursor patches(sent.patches(), scan.offset);
    for_each_downloaded(scan, [&](std::uint64_t first, std::uint64_t changed, const std::byte* bytes) {
      // The device's slot may not have held the patch's value, so a changed one is taken whole.
      std::uint64_t taken = changed;
      patches.for_each_in(range{first, first + difference_scan::granule} & scanned.in_image(), [&](const patch& p) {
        const std::uint64_t slot = mask_of(p.in_image() & scanned.in_image(), first);
        if ((slot & changed) != 0) taken |= slot;
      });
      copy_masked(first + to_copy, address_of(bytes), taken);
      std::atomic_ref(changed_bytes_[(first + to_copy - address_of(bytes_.data())) / difference_scan::granule]) |=
          changed;
    });
  };
  found.download(second_copy::kept,
                 [&](std::span<const difference_scan> scans) { std::ranges::for_each(scans, take_changes); });
}

void snapshot::store(range host, const std::byte* copy, flow flows) const noexcept {
  const range positions{address_of(copy) - address_of(bytes_.data()),
                        address_of(copy + host.size()) - address_of(bytes_.data())};
  if (changed_bytes_.empty() || positions.begin >= bytes_.size())
    return write_to_host(flows, bytes_at(host.begin), copy, host.size());
  if (!has(flows, flow::back) && std::memcmp(bytes_at(host.begin), copy, host.size()) == 0) return;
  for (std::size_t first = positions.begin / difference_scan::granule * difference_scan::granule; first < positions.end;
       first += difference_scan::granule) {
    if (const std::uint64_t mask = changed_bytes_[first / difference_scan::granule] & mask_of(positions, first);
        mask != 0)
      copy_masked(host.begin + (first - positions.begin), address_of(bytes_.data()) + first, mask);
  }
}

std::byte* snapshot::find(const segment& piece) const noexcept {
  const segment* copied = first_ending_after<&segment::in_image>(ranges_, piece.offset);
  FERRY_ASSERT(copied != ranges_.end() && copied->in_image().contains(piece.in_image()));
  return bytes_at(copied->host + (piece.offset - copied->offset));
}

std::uint64_t snapshot::cut(std::size_t task) const noexcept {
  if (task == tasks_) return ranges_[ranges_.size() - 1].in_image().end;
  const address point = address_of(bytes_.data()) + share_of(bytes_.size(), tasks_, task).begin;
  const segment& copied = *first_ending_after<&segment::on_host>(ranges_, point);
  return copied.offset + (std::max(point, copied.host) - copied.host);
}

}  // namespace ferry::detail
