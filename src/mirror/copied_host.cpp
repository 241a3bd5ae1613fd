#include "mirror/copied_host.hpp"

#include "support/interval_map.hpp"
#include "support/parallel.hpp"

#include <cstring>

namespace ferry::detail {

element_bytes copied_host::read(range bytes, copy_buffer& room) const {
  // An object that `outer` gives is read by its type's size, of which only the data size need be there.
  const std::byte* raw = find(bytes);
  if (raw == nullptr) {
    std::byte* const copy = room.take(bytes);
    if (const range run = image().run_around(bytes.begin); run.contains(bytes.begin)) bytes = bytes & run;
    assemble(bytes, copy);
    raw = copy;
  }
  const std::byte* const linked = find_linked(bytes);
  return {linked != nullptr ? linked : show_to_rules(bytes, raw, room), raw};
}

const std::byte* copied_host::show_to_rules(range bytes, const std::byte* copy, copy_buffer& room) const {
  if (linked_.empty()) return copy;
  std::byte* const seen = room.take(bytes);
  std::memcpy(seen, copy, bytes.size());
  aim_at_copies(bytes, seen);
  return seen;
}

const std::byte* copied_host::find_linked(range bytes) const noexcept {
  const range* const holder = range_holding(linked_, bytes);
  if (holder == nullptr) return nullptr;
  return copies_[static_cast<std::size_t>(holder - linked_.data())] + (bytes.begin - holder->begin);
}

/// Returns whether the word there is a pointer, as far as its value tells.
[[gnu::always_inline]] inline bool copied_host::aim_word(std::byte* word, const special_slot& how) const noexcept {
  const address target = how.by.start_for(load_word(word));
  if (target < 64 * kib) return false;
  // In an object whose slots have yet to be translated, it is a device address.
  const address host = image().to_host(target).value_or(target);
  const bool may_be_linked = range{linked_.front().begin, linked_.back().end + 1}.contains(host);
  const address linked = may_be_linked && host != how.target_on_host ? address_of(find_linked({host, host})) : 0;
  if (linked == 0 && host == target) return false;
  const address aimed = how.by.applied_to(linked != 0 ? linked : host);
  std::memcpy(word, &aimed, sizeof aimed);
  return true;
}

/// Which words are pointers may itself depend on rules, so every word that could be one is taken for one. A packed
/// struct may have it at any offset.
void copied_host::aim_at_copies(range bytes, std::byte* copy) const noexcept {
  std::byte* next = copy;
  const auto aim_up_to = [&](const std::byte* end) {
    while (end - next >= std::ptrdiff_t{sizeof(address)}) next += aim_word(next, {}) ? sizeof(address) : 1;
  };
  auto special = std::ranges::lower_bound(special_slots_, bytes.begin, {}, &special_slot::slot);
  for (; special != special_slots_.end() && special->slot + sizeof(address) <= bytes.end; ++special) {
    std::byte* const word = copy + (special->slot - bytes.begin);
    if (word < next) continue;
    aim_up_to(word);
    aim_word(word, *special);
    next = word + sizeof(address);
  }
  aim_up_to(copy + bytes.size());
}

void copied_host::relink(range objects) {
  const address copy = address_of(find_linked(objects));
  if (copy - address_of(linked_bytes_.data()) < linked_bytes_.size()) {
    assemble(objects, bytes_at(copy));
    aim_at_copies(objects, bytes_at(copy));
  } else if (copy != 0) {
    // They were taken for plain data, and so have no copy that may be changed.
    const std::ptrdiff_t index = range_holding(linked_, objects) - linked_.data();
    copies_.erase(copies_.begin() + index);
    linked_.erase(linked_.begin() + index);
  }
}

void copied_host::link(linked_extent extent) {
  linked_.clear();
  copies_.clear();
  std::vector<range>& all = extent.spans;
  const std::span<const range> objects = extent.objects;
  std::vector<std::size_t> positions;
  std::size_t size = 0;
  for (const range bytes : all) {
    // Plain data that lies together already serves as it is.
    copies_.push_back(ranges_overlapping(objects, bytes).empty() ? find(bytes) : nullptr);
    positions.push_back(aligned_copies::place(bytes.begin, size));
    if (copies_.back() == nullptr) size = positions.back() + bytes.size() + 1;
  }
  linked_bytes_ = aligned_copies(size);
  parallel_shares(all.size(), [&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index) {
      if (copies_[index] != nullptr) continue;
      std::byte* const copy = linked_bytes_.data() + positions[index];
      for (const range piece : ranges_overlapping(extent.contents, all[index]))
        assemble(piece, copy + (piece.begin - all[index].begin));
      copies_[index] = copy;
    }
  });
  linked_ = std::move(all);
  special_slots_ = std::move(extent.special_slots);
  parallel_shares(objects.size(), [&](range share) {
    for (const range bytes : objects.subspan(share.begin, share.size()))
      aim_at_copies(bytes, bytes_at(address_of(find_linked(bytes))));
  });
}

}  // namespace ferry::detail
