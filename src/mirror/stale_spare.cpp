#include "mirror/stale_spare.hpp"

#include <utility>

namespace ferry::detail {
namespace {

std::vector<range> offsets_of_held(const address_map& image, std::span<const range> all) {
  std::vector<range> offsets;
  for (range bytes : all) {
    // Bytes that touch may lie in two runs.
    for (; !bytes.empty() && image.holds({bytes.begin, bytes.begin + 1}); bytes.begin += offsets.back().size())
      offsets.push_back(image.offsets_of(bytes & image.run_around(bytes.begin)));
  }
  offsets.resize(merge_ranges(offsets));
  return offsets;
}

}  // namespace

void reserve_stale_copy(const mirror_call& call, std::span<const range> bytes) try {
  if (!bytes.empty()) call.state().stale_copy.reserve(call.image(), offsets_of_held(call.image(), bytes));
} catch (const error& failure) {
  if (failure.code() != errc::out_of_memory) throw;
  throw error(errc::out_of_memory, {},
              "the device has no room for a copy of the elements that a lower count has made spare, which shows "
              "whether kernels write to them; free device memory");
}

void mark_stale_spare(const mirror_call& call, std::span<const range> bytes) {
  interval_set& stale = call.state().history->stale_spare();
  std::vector<range> added;
  const auto add = [&](range gap) {
    call.history().for_each_segment(gap, [&](const plan&, const segment& s) {
      if (!has(s.flows, flow::send) || has(s.flows, flow::any_back)) return;
      added.push_back({std::exchange(gap.begin, s.on_host().end), s.host});
    });
    added.push_back(gap);
  };
  for (const range some : bytes) stale.for_each_gap(some, add);
  std::erase_if(added, [](range some) { return some.empty(); });
  if (added.empty()) return;
  reserve_stale_copy(call, added);
  call.state().stale_copy.note_agreed(call.device_side(), offsets_of_held(call.image(), added));
  for (const range some : added) stale.insert(some);
}

void mark_stale_spare(const mirror_call& call, std::span<const spare_array> arrays) {
  std::vector<range> used;
  for (const spare_array& spare : arrays) {
    call.history().for_each_segment(spare.bytes, [&](const plan&, const segment& s) {
      if (has(s.flows, flow::directions)) used.push_back(s.on_host());
    });
  }
  mark_stale_spare(call, used);
}

std::vector<range> named_spare_bytes(const mirror_call& call, const coverage& part) {
  std::vector<range> found;
  for (const block& own : part.own_blocks) {
    if (!has(own.flows, flow::spare) || !has(own.flows, flow::directions)) continue;
    call.history().for_each_segment({own.first, own.end()}, [&](const plan&, const segment& s) {
      if (!has(s.flows, flow::any_back)) found.push_back(s.on_host());
    });
  }
  return found;
}

bool update_stale_copy(const mirror_call& call, const plan& moved, direction way) {
  const interval_set& stale = call.history().stale_spare();
  if (stale.empty()) return false;
  std::vector<range> bytes;
  const auto add = [&](range piece) { bytes.push_back(piece); };
  for (const segment& s : moved.segments()) {
    if (has(s.flows, flow::spare) && has(s.flows, way == direction::up ? flow::send : flow::any_back))
      stale.for_each_piece(s.on_host(), add);
  }
  for (const spare_array& spare : moved.walked().spare_arrays) {
    if (way == direction::down) stale.for_each_piece(spare.bytes, add);
  }
  call.state().stale_copy.note_agreed(call.device_side(), offsets_of_held(call.image(), bytes));
  return !bytes.empty();
}

interval_set unchanged_stale_spare(const mirror_call& call, std::span<const range> bytes) {
  interval_set on_host;
  if (bytes.empty()) return on_host;
  reserve_stale_copy(call, bytes);
  const interval_set unchanged =
      call.state().stale_copy.find_unchanged(call.device_side(), offsets_of_held(call.image(), bytes));
  for (const range some : bytes) {
    const range offsets = call.image().offsets_of(some);
    const address to_host = some.begin - offsets.begin;
    unchanged.for_each_piece(offsets, [&](range same) { on_host.insert({same.begin + to_host, same.end + to_host}); });
  }
  return on_host;
}

}  // namespace ferry::detail
