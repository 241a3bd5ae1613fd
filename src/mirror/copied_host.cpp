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

std::byte* copied_host::find_linked(range bytes) const noexcept {
  const auto holder = std::ranges::lower_bound(linked_, bytes.end, {}, &range::end);
  if (holder == linked_.end() || holder->begin > bytes.begin) return nullptr;
  return linked_bytes_.data() + positions_[static_cast<std::size_t>(holder - linked_.begin())] +
         (bytes.begin - holder->begin);
}

/// Which words are pointers may itself depend on rules, so every word that could be one is taken for one. A packed
/// struct may have it at any offset.
void copied_host::aim_at_copies(range bytes, std::byte* copy) const noexcept {
  const range all{linked_.front().begin, linked_.back().end + 1};
  for (std::size_t at = 0; at + sizeof(address) <= bytes.size();) {
    const address word = load_word(copy + at);
    // In an object whose slots have yet to be translated, it is a device address.
    const address host = word >= 64 * kib ? image().to_host(word).value_or(word) : 0;
    const address linked = all.contains(host) ? address_of(find_linked({host, host})) : 0;
    if (linked == 0 && (host == word || host == 0)) {
      ++at;
      continue;
    }
    std::memcpy(copy + at, linked != 0 ? &linked : &host, sizeof word);
    at += sizeof word;
  }
}

void copied_host::relink(range objects) {
  std::byte* const copy = find_linked(objects);
  if (copy == nullptr) return;
  assemble(objects, copy);
  aim_at_copies(objects, copy);
}

void copied_host::link(std::span<const segment> segments) {
  linked_.clear();
  positions_.clear();
  std::vector<range> all;
  std::vector<range> objects;
  for (const segment& s : segments) (has(s.flows, flow::structured) ? objects : all).push_back(s.on_host());
  objects.resize(merge_ranges(objects));
  all.insert(all.end(), objects.begin(), objects.end());
  all.resize(merge_ranges(all));

  std::size_t size = 0;
  for (const range bytes : all) {
    size = aligned_copies::place(bytes.begin, size);
    positions_.push_back(std::exchange(size, size + bytes.size() + 1));
  }
  linked_bytes_ = aligned_copies(size);
  parallel_shares(all.size(), [&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index)
      assemble(all[index], linked_bytes_.data() + positions_[index]);
  });
  linked_ = std::move(all);
  parallel_shares(objects.size(), [&](range share) {
    for (const range bytes : std::span(objects).subspan(share.begin, share.size()))
      aim_at_copies(bytes, find_linked(bytes));
  });
}

}  // namespace ferry::detail
