#include "fetch/depot.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ferry::detail {
namespace {

/// Smaller blocks share copies only if they start together. Larger ones also do if one holds the other, so that a
/// million suffixes of an array do not each cost its length.
constexpr std::size_t least_large = 4 * kib;

constexpr std::size_t probes_ahead = 8;

auto family_of(const parcel& block) noexcept {
  return std::tuple(block.seen_as, bool{block.muted}, block.source % block.seen_as->size);
}

std::uint64_t hash_of_source(address source) noexcept { return (source ^ (source >> 21U)) * 0x9E3779B97F4A7C15U; }

std::byte* take_aligned(arena& storage, std::size_t size, std::size_t alignment) {
  const std::size_t slack = alignment > sizeof(address) ? alignment : 0;
  const address* words = storage.take<address>((size + slack + sizeof(address) - 1) / sizeof(address));
  return bytes_at(align_up(address_of(words), alignment));
}

void make_copies(parcel& block, arena& storage) {
  const view& type = *block.seen_as;
  const std::size_t whole = block.size + (type.size - type.extent);
  block.seen = take_aligned(storage, type.structured ? 2 * whole : whole, type.alignment);
  block.raw = type.structured ? block.seen + whole : block.seen;
  block.owns_copies = true;
}

void point_into(const parcel& owner, parcel& inner) noexcept {
  inner.seen = owner.seen + (inner.source - owner.source);
  inner.raw = owner.raw + (inner.source - owner.source);
}

void share_copies(parcel& owner, parcel& sharer) noexcept {
  point_into(owner, sharer);
  sharer.next_sharer = std::exchange(owner.next_sharer, &sharer);
}

}  // namespace

std::size_t depot::lane_of(const parcel& block) noexcept {
  const bool small = block.size != 0 && (block.size < least_large || block.is_table());
  return small && !block.is_trailing() ? (hash_of_source(block.source) >> 56U) % lane_count : lane_count;
}

void depot::order(const parcel& block, std::size_t from, std::vector<cargo>& list) {
  const cargo rest{block.source + from, block.size - from, block.seen + from,
                   block.raw != block.seen ? block.raw + from : nullptr};
  if (!block.on_host) return list.push_back(rest);
  std::memcpy(rest.to, bytes_at(rest.from), rest.size);
  if (rest.also_to != nullptr) std::memcpy(rest.also_to, rest.to, rest.size);
}

std::size_t depot::lane_table::first_probe(address source) const noexcept {
  return (hash_of_source(source) >> 26U) & (entries.size() - 1);
}

depot::entry& depot::lane_table::entry_for(const parcel& block) const noexcept {
  for (std::size_t at = first_probe(block.source);; at = (at + 1) & (entries.size() - 1)) {
    entry& e = entries[at];
    if (e.owner == nullptr || (e.source == block.source && e.owner->seen_as == block.seen_as &&
                               e.owner->signature == block.signature && e.owner->muted == block.muted)) {
      return e;
    }
  }
}

void depot::lane_table::reserve(std::size_t more) {
  if (2 * (used + more) < entries.size()) return;
  const buffer<entry> old = std::exchange(entries, buffer<entry>(std::bit_ceil(2 * (used + more) + 8)));
  std::ranges::fill(entries, entry{});
  for (const entry& e : old) {
    if (e.owner == nullptr) continue;
    std::size_t at = first_probe(e.source);
    while (entries[at].owner != nullptr) at = (at + 1) & (entries.size() - 1);
    entries[at] = e;
  }
}

void depot::claim(std::size_t lane, std::span<parcel* const> found) {
  if (found.empty()) return;
  lane_table& table = lanes_[lane];
  table.reserve(found.size());
  for (std::size_t index = 0; index != found.size(); ++index) {
    if (index + 2 * probes_ahead < found.size()) {
      __builtin_prefetch(&found[index + 2 * probes_ahead]->source, 1);
      __builtin_prefetch(&found[index + 2 * probes_ahead]->traits, 1);
      __builtin_prefetch(&table.entries[table.first_probe(found[index + probes_ahead]->source)]);
    }
    parcel& block = *found[index];
    entry& known = table.entry_for(block);
    if (known.owner != nullptr && known.owner->size >= block.size) {
      share_copies(*known.owner, block);
      continue;
    }
    table.used += known.owner == nullptr ? 1 : 0;
    known = {block.source, &block};
    make_copies(block, table.storage);
  }
}

void depot::claim_rest(std::vector<parcel*>& found, std::vector<parcel*>& fresh) {
  for (parcel* block : found) {
    if (block->size == 0 || !block->is_trailing()) continue;
    point_into(*block->way.holder, *block);
    if (block->seen_as->structured) fresh.push_back(block);
  }
  std::erase_if(found, [](const parcel* block) { return block->size == 0 || block->is_trailing(); });
  std::ranges::stable_sort(
      found, {}, [](const parcel* block) { return std::tuple(family_of(*block), block->source, ~block->size); });
  for (auto next = found.begin(); next != found.end(); ++next) {
    parcel& block = **next;
    std::map<address, parcel*>& family = large_[family_of(block)];
    const auto after = family.upper_bound(block.source);
    if (after != family.begin() && std::prev(after)->second->held().contains(block.held())) {
      share_copies(*std::prev(after)->second, block);
      continue;
    }
    // Plain blocks that overlap in part share one copy of their union. Structured ones may differ in their `outer`.
    for (auto other = next + 1; other != found.end() && !block.seen_as->structured; ++other) {
      if (family_of(**other) != family_of(block) || !block.held().contains((*other)->source)) break;
      block.size = std::max(block.size, (*other)->held().end - block.source);
    }
    auto inside = after;
    while (inside != family.end() && block.held().contains(inside->second->held())) ++inside;
    family.erase(after, inside);
    family[block.source] = &block;
    make_copies(block, storage_);
    order(block, 0, ordered_);
    if (block.seen_as->structured) fresh.push_back(&block);
  }
}

void depot::grow(parcel& header, std::size_t size) {
  if (size <= header.size) return;
  const parcel old = header;
  header.size = size;
  make_copies(header, storage_);
  std::memcpy(header.seen, old.seen, old.size);
  std::memcpy(header.raw, old.raw, old.size);
  order(header, old.size, ordered_);
  for (parcel* user = &header; user != nullptr; user = user->next_sharer) {
    user->aim(user->way.holder->seen, header.seen + (user->source - header.source));
  }
}

void depot::preview(range bytes) {
  std::span<const std::byte>& known = previews_[bytes.begin];
  if (known.size() >= bytes.size()) return;
  std::byte* const copy = take_aligned(storage_, bytes.size(), std::min<std::size_t>(bytes.begin & -bytes.begin, 256));
  ordered_.push_back({bytes.begin, bytes.size(), copy, nullptr});
  known = {copy, bytes.size()};
}

std::span<const std::byte> depot::preview_of(address first) const noexcept {
  const auto found = previews_.find(first);
  return found != previews_.end() ? found->second : std::span<const std::byte>();
}

void depot::deliver(device_context& from, stream on, std::vector<cargo>& more) {
  ordered_.insert(ordered_.end(), more.begin(), more.end());
  more.clear();
  gather(from, on, ordered_);
  ordered_.clear();
}

}  // namespace ferry::detail
