#include "mirror/outside_pointers.hpp"

#include "mirror/image_reader.hpp"
#include "mirror/recorded_pointers.hpp"

#include <algorithm>
#include <array>

namespace ferry::detail {
namespace {

/// Where kernels may have written pointers. Spare and appended elements have no edges, so any word may be one.
struct writable_pointers {
  std::vector<range> offsets;
  std::size_t stride = sizeof(address);
  /// The offsets of those that may lead outside their blocks.
  std::vector<std::pair<std::uint64_t, displacement>> displaced;
};

writable_pointers writable_pointers_in(const mirror_call& call, std::span<const range> all) {
  const address_map& image = call.image();
  writable_pointers found;
  std::vector<range> vectors;  // the slots of those whose elements may hold links
  const auto add = [&](const plan& source, std::size_t index, range piece) {
    const frame& holder = source.walked().frames[index];
    piece = piece & holder.bytes();
    if (!image.holds(piece)) return;
    bool has_some = holder.is_spare() || holder.seen_as->dynamic;
    edge pointer{};
    for (const edge& e : holder.edges_in(piece)) {
      if (e.is_pointer()) pointer = e;
      has_some = has_some || (e.is_pointer() && !has(e.flags, edge_flag::frozen));
      const range slots{pointer.slot, e.slot + sizeof(address)};
      if (e.is_room() && has(pointer.flows, flow::structured) && image.holds(slots)) vectors.push_back(slots);
      if (e.kind == edge_kind::displacement && e.slot == pointer.slot && piece.contains(slots))
        found.displaced.emplace_back(image.offsets_of(slots).begin, displacement(pointer, e));
    }
    if (has_some) found.offsets.push_back(image.offsets_of(piece));
    if (has_some && holder.seen_as->alignment < sizeof(address)) found.stride = 1;
  };
  for (const range bytes : all) call.history().for_each_frame(bytes, add, transfer_history::layers::reached);

  if (!found.offsets.empty() || !vectors.empty()) refresh_symbol_copy(call.device_side(), image);
  const image_reader reader(call.device_side(), image);
  reader.prefetch(vectors);
  for (const range slots : vectors) {
    std::array<address, 2> ends{};
    reader.read({slots.begin, slots.begin + sizeof ends}, reinterpret_cast<std::byte*>(ends.data()));
    const range area = image.scratch_for(slots.end - sizeof(address));
    const std::size_t used = std::min(ends[1] - ends[0], area.size());
    if (used != 0) found.offsets.push_back({area.begin, area.begin + used});
  }
  found.offsets.resize(merge_ranges(found.offsets));
  return found;
}

}  // namespace

std::vector<word_update> updates_for(const mirror_call& call, std::span<const edge> pointers,
                                     const address_map& after) {
  const address_map& before = call.image();
  std::vector<edge> changed(pointers.begin(), pointers.end());
  std::erase_if(changed, [&](const edge& e) {
    return !e.is_pointer() || !before.holds({e.slot, e.slot + e.slot_size()}) ||
           before.sent_value_of(e) == after.sent_value_of(e);
  });
  std::vector<word_update> updates;
  if (changed.empty()) return updates;
  refresh_symbol_copy(call.device_side(), before);
  const image_reader reader(call.device_side(), before);
  std::vector<range> slots;
  for (const edge& e : changed) slots.push_back({e.slot, e.slot + e.slot_size()});
  reader.prefetch(slots);
  for (const edge& e : changed) {
    std::array<address, 3> words{};
    reader.read({e.slot, e.slot + e.slot_size()}, reinterpret_cast<std::byte*>(words.data()));
    displacement by = displacement_in(recorded_in(call.history(), std::array{range{e.slot, e.slot + 1}}));
    by.flags = words[0] & by.flag_mask;
    if (words[0] != by.applied_to(before.sent_value_of(e))) continue;  // a kernel has changed it
    const std::uint64_t offset = after.offsets_of({e.slot, e.slot + 1}).begin;
    for (std::size_t at = 0; at != e.slot_size() / sizeof(address); ++at)
      updates.push_back({offset + at * sizeof(address), words[at] - words[0] + by.applied_to(after.sent_value_of(e))});
  }
  std::ranges::sort(updates, {}, &word_update::offset);
  updates.erase(std::ranges::unique(updates, {}, &word_update::offset).begin(), updates.end());
  return updates;
}

std::vector<range> vacant_targets_of(const mirror_call& call, std::span<const range> bytes, const address_map& after) {
  const writable_pointers words = writable_pointers_in(call, bytes);
  if (words.offsets.empty()) return {};
  std::size_t size = 0;
  for (const range offsets : words.offsets) size += offsets.size();
  const buffer<std::byte> copy(size);
  std::vector<segment> copies;
  for (address next = address_of(copy.data()); const range offsets : words.offsets)
    copies.emplace_back(std::exchange(next, next + offsets.size()), offsets.begin, offsets.size(), flow::back);
  download(call.device_side(), route(call.device_side().to.device(), copies, {flow::back}, direction::down));

  const address_map& before = call.image();
  const std::vector<range> reserved = call.state().growth.reserved.pieces();
  std::vector<range> vacant;
  const auto check = [&](address target) {
    const std::uint64_t offset = before.offset_of(target);
    if (target == 0 || offset == in_no_section || after.occupant_at(offset) != nullptr) return;
    if (const segment* old = before.occupant_at(offset)) return vacant.push_back(old->in_image());
    const auto kept = std::ranges::lower_bound(reserved, offset, {}, &range::end);
    if (kept != reserved.end() && kept->begin <= offset) vacant.push_back(*kept);
  };
  for (const segment& s : copies) {
    for (std::size_t at = -s.offset % words.stride; at + sizeof(address) <= s.size; at += words.stride)
      check(without_high_flags(load_word(bytes_at(s.host + at))));
  }
  for (const auto& [slot, by] : words.displaced) {
    const segment* const s = first_ending_after<&segment::in_image>(copies, slot);
    if (s != copies.data() + copies.size() && s->in_image().contains({slot, slot + sizeof(address)}))
      check(by.start_for(load_word(bytes_at(s->host + (slot - s->offset)))));
  }
  vacant.resize(merge_ranges(vacant));
  return vacant;
}

}  // namespace ferry::detail
