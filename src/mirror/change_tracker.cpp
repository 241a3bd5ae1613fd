#include "mirror/change_tracker.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

namespace ferry::detail {
namespace {

range offsets_at(const address_map& image, address on_device, std::size_t size) noexcept {
  const std::uint64_t first = offset_at(image.base, image.added, on_device);
  return {first, first + size};
}

}  // namespace

void change_tracker::reserve(const address_map& image, const plan& planned) {
  reserve(image, joined_offsets(planned.segments(),
                                [](const segment& s) { return has(s.flows, flow::any_back | flow::spare); }));
}

/// The first section is copied by pages, since much of it may never come back. A later one is copied whole, since
/// blocks go on being added to it, and its copy is freed with it.
void change_tracker::reserve(const address_map& image, std::span<const range> offsets) {
  constexpr std::size_t page = 4 * kib;
  std::uint64_t end = most_bytes + 1;
  for (const section& s : image.added) places_.erase({std::exchange(end, s.offsets.end), s.offsets.begin});
  places_.erase({end, everything.end});

  std::vector<range> pages;
  for (const range one : offsets) {
    places_.for_each_gap(one, [&](range gap) {
      if (gap.begin <= most_bytes)
        pages.push_back({gap.begin / page * page, std::min(align_up(gap.end, page), image.first_section.end)});
    });
    if (one.begin > most_bytes) add_places({&section_at(image.added, one.begin).offsets, 1});
  }
  pages.resize(merge_ranges(pages));
  add_places(pages);
}

void change_tracker::add_places(std::span<const range> offsets) {
  constexpr std::size_t alignment = 256;
  std::vector<range> missing;
  std::size_t size = 0;
  for (const range one : offsets) {
    places_.for_each_gap(one, [&](range gap) {
      missing.push_back(gap);
      size += (gap.begin - size) % alignment + gap.size();
    });
  }
  if (missing.empty()) return;
  const auto memory = std::make_shared<const device_memory>(allocate_(align_up(size, alignment), alignment));
  if (memory->data() == nullptr) {
    throw error(errc::out_of_memory, {},
                "the device has no room for the " + size_text(size) +
                    " that track_changes needs for its second copy; add .in() to what kernels only read, free device "
                    "memory, or turn the option off");
  }
  size = 0;
  for (const range gap : missing) {
    size += (gap.begin - size) % alignment;
    tracked_.erase(gap);
    places_.assign(gap, {memory, address_of(memory->data()) + size - gap.begin});
    size += gap.size();
  }
}

void change_tracker::note_agreed(const device_image& image, std::span<const range> offsets) try {
  std::vector<device_copy> copies;
  for (const range one : offsets) {
    places_.for_each(one, [&](range piece, const place& copy) {
      copies.push_back({piece.begin + copy.distance, address_of(image.at(piece.begin)), piece.size()});
      tracked_.insert(piece);
    });
  }
  copy_on_device(image, copies);
} catch (...) {
  for (const range one : offsets) forget(one);
  throw;
}

/// What is sent as const is tracked too if it has room, which keeps the tracked ranges few.
void change_tracker::note_sent(const device_image& image, std::span<const shared_plan> sent) {
  const auto is_sent = [](const segment& s) { return has(s.flows, flow::send); };
  std::vector<range> offsets;
  for (const shared_plan& one : sent) {
    forget_unused(*one);
    std::ranges::copy(joined_offsets(one->segments(), is_sent), std::back_inserter(offsets));
  }
  note_agreed(image, offsets);
}

void change_tracker::note_filled(const address_map& image, std::span<const device_copy> copies) noexcept {
  for (const device_copy& copy : copies) forget(offsets_at(image, copy.to, copy.size));
}

void change_tracker::note_moved(const device_image& link, const address_map& image,
                                std::span<const device_copy> copies) {
  note_filled(image, copies);
  std::vector<comparison> carried;  // where tracked bytes go, and where their copy is
  for (const device_copy& copy : copies) {
    const range from = offsets_at(image, copy.from, copy.size);
    const std::uint64_t shift = offsets_at(image, copy.to, 0).begin - from.begin;
    tracked_.for_each_piece(from, [&](range bytes) {
      places_.for_each(bytes, [&](range piece, const place& old) {
        carried.push_back({{piece.begin + shift, piece.end + shift}, piece.begin + old.distance});
      });
    });
  }
  std::vector<range> offsets(carried.size());
  std::ranges::transform(carried, offsets.begin(), &comparison::offsets);
  reserve(image, offsets);
  std::vector<device_copy> second_copies;
  for (const comparison& one : carried) {
    places_.for_each(one.offsets, [&](range piece, const place& fresh) {
      second_copies.push_back(
          {piece.begin + fresh.distance, one.reference + (piece.begin - one.offsets.begin), piece.size()});
    });
  }
  copy_on_device(link, second_copies);
  for (const range one : offsets) tracked_.insert(one);
}

std::vector<comparison> change_tracker::comparisons_for(std::span<const range> offsets) const {
  std::vector<comparison> wanted;
  for (const range one : offsets) {
    places_.for_each(
        one,
        [&](range piece, const place& copy) {
          tracked_.for_each(
              piece, [&](range bytes, bool) { wanted.push_back({bytes, bytes.begin + copy.distance}); },
              [&](range bytes) { wanted.push_back({bytes, bytes.begin + copy.distance, true}); });
        },
        [](range) { FERRY_ASSERT(false); });
  }
  return wanted;
}

differences change_tracker::find_changes(const device_image& image, std::span<const range> offsets) const {
  return {image, comparisons_for(offsets)};
}

interval_set change_tracker::find_unchanged(const device_image& image, std::span<const range> offsets) const {
  std::vector<comparison> compared = comparisons_for(offsets);
  std::erase_if(compared, [](const comparison& one) { return one.is_new; });
  interval_set unchanged;
  for (const comparison& one : compared) unchanged.insert(one.offsets);
  if (compared.empty()) return unchanged;
  std::mutex mutex;
  const auto erase_changed = [&](std::uint64_t start, std::uint64_t mask, const std::byte*) {
    for_each_range_of_bits(mask, [&](range bytes) { unchanged.erase({start + bytes.begin, start + bytes.end}); });
  };
  differences(image, compared).download(second_copy::kept, [&](std::span<const difference_scan> scans) {
    const std::lock_guard lock(mutex);
    for (const difference_scan& scan : scans) for_each_downloaded(scan, erase_changed);
  });
  return unchanged;
}

void change_tracker::receive(const device_image& image, std::span<const segment> segments, selection wanted,
                             std::span<const range> downloaded, const plan& next) {
  std::vector<comparison> compared =
      comparisons_for(joined_offsets(segments, [&](const segment& s) { return wanted.contains(s); }));
  for (const comparison& one : comparisons_for(downloaded))
    compared.push_back({.offsets = one.offsets, .reference = one.reference, .is_new = true, .is_downloaded = false});
  if (compared.empty()) return forget_unused(next);
  const differences changes(image, compared);
  const std::vector<range> changed = changes.scanned_offsets();
  try {
    changes.download(second_copy::updated,
                     [&](std::span<const difference_scan> scans) { store_differences(scans, segments); });
  } catch (const error&) {
    // The second copy may have changes that the host has not.
    for (const range offsets : changed) forget(offsets);
    throw;
  }
  try {
    for (const comparison& one : compared) {
      if (one.is_new) tracked_.insert(one.offsets);
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): they come back whole once more
  }
  forget_unused(next);
}

/// The host may do as it likes with spare elements, and with what it does not reach.
void change_tracker::forget_unused(const plan& next) noexcept {
  const bool is_whole = next.walked().from_root;
  if (!is_whole && next.walked().spare_arrays.empty()) return;
  std::uint64_t end = 0;
  for (const segment& s : next.segments()) {
    if (is_whole && !has(s.flows, flow::after_padding)) forget({end, s.offset});
    if (!has(s.flows, flow::directions) && (is_whole || has(s.flows, flow::spare))) forget(s.in_image());
    end = s.in_image().end;
  }
  if (is_whole) forget({end, everything.end});
}

void change_tracker::forget(range offsets) noexcept {
  try {
    tracked_.erase(offsets);
  } catch (const std::bad_alloc&) {
    forget_all();
  }
}

}  // namespace ferry::detail
