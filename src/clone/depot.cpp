#include "clone/depot.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ferry::detail {
namespace {

/// Smaller blocks share copies only if they start together. Larger ones also do if one holds the other, so that a
/// million suffixes of an array do not each cost its length.
constexpr std::size_t least_large = 4 * kib;

constexpr std::size_t probes_ahead = 16;

auto family_of(const parcel& block) noexcept {
  return std::tuple(block.seen_as, bool{block.muted}, block.source % block.seen_as->size);
}

}  // namespace

std::byte* depot::take(std::size_t size, std::size_t alignment) {
  const std::size_t slack = alignment > sizeof(address) ? alignment : 0;
  const address* words = storage_.take<address>((size + slack + sizeof(address) - 1) / sizeof(address));
  return bytes_at(align_up(address_of(words), alignment));
}

/// The first `kept` bytes come from its old copies.
void depot::make_copies(parcel& block, std::size_t kept) {
  const view& type = *block.seen_as;
  const std::size_t whole = block.size + (type.size - type.extent);
  std::byte* const seen = take(type.structured ? 2 * whole : whole, type.alignment);
  std::byte* const raw = type.structured ? seen + whole : seen;
  if (kept != 0) std::memcpy(seen, block.seen, kept), std::memcpy(raw, block.raw, kept);
  block.seen = seen;
  block.raw = raw;
  block.owns_copies = true;
  if (block.on_host) {
    std::memcpy(seen + kept, bytes_at(block.source + kept), block.size - kept);
    std::memcpy(raw + kept, bytes_at(block.source + kept), block.size - kept);
  } else {
    ordered_.push_back({block.source + kept, block.size - kept, seen + kept, raw != seen ? raw + kept : nullptr});
  }
}

void depot::share(parcel& owner, parcel& sharer) noexcept {
  sharer.seen = owner.seen + (sharer.source - owner.source);
  sharer.raw = owner.raw + (sharer.source - owner.source);
  sharer.next_sharer = std::exchange(owner.next_sharer, &sharer);
}

std::size_t depot::first_probe(address source) const noexcept {
  // Neighbours stay close, which saves cache misses.
  return (((source >> 8U) * 0x9E3779B97F4A7C15U >> 24U) + (source & 255U) / 8) & (small_.size() - 1);
}

depot::entry& depot::entry_for(const parcel& block) const noexcept {
  for (std::size_t at = first_probe(block.source);; at = (at + 1) & (small_.size() - 1)) {
    entry& e = small_[at];
    if (e.owner == nullptr || (e.source == block.source && e.owner->seen_as == block.seen_as &&
                               e.owner->signature == block.signature && e.owner->muted == block.muted)) {
      return e;
    }
  }
}

void depot::reserve(std::size_t more) {
  if (2 * (small_count_ + more) < small_.size()) return;
  const buffer<entry> old = std::exchange(small_, buffer<entry>(std::bit_ceil(4 * (small_count_ + more + 4))));
  std::ranges::fill(small_, entry{});
  for (std::size_t index = 0; index != old.size(); ++index) {
    if (index + probes_ahead < old.size()) __builtin_prefetch(&small_[first_probe(old[index + probes_ahead].source)]);
    if (old[index].owner == nullptr) continue;
    std::size_t at = first_probe(old[index].source);
    while (small_[at].owner != nullptr) at = (at + 1) & (small_.size() - 1);
    small_[at] = old[index];
  }
}

void depot::claim(std::span<parcel* const> found, std::vector<parcel*>& fresh) {
  reserve(found.size());
  for (std::size_t index = 0; index != found.size(); ++index) {
    if (index + 2 * probes_ahead < found.size()) {
      __builtin_prefetch(found[index + 2 * probes_ahead]);
      __builtin_prefetch(&found[index + 2 * probes_ahead]->traits);
      __builtin_prefetch(&small_[first_probe(found[index + probes_ahead]->source)]);
    }
    parcel& block = *found[index];
    if (block.size == 0) continue;
    if (block.is_trailing()) {
      const parcel& header = *block.way.holder;
      block.seen = header.seen + (block.source - header.source);
      block.raw = header.raw + (block.source - header.source);
    } else if (block.size >= least_large && !block.is_table()) {
      put_aside_.push_back(&block);
      continue;
    } else if (entry& known = entry_for(block); known.owner != nullptr && known.owner->size >= block.size) {
      share(*known.owner, block);
      continue;
    } else {
      small_count_ += known.owner == nullptr ? 1 : 0;
      known = {block.source, &block};
      make_copies(block, 0);
    }
    if (block.seen_as->structured) fresh.push_back(&block);
  }
}

void depot::claim_large(std::vector<parcel*>& fresh) {
  std::ranges::stable_sort(
      put_aside_, {}, [](const parcel* block) { return std::tuple(family_of(*block), block->source, ~block->size); });
  for (auto next = put_aside_.begin(); next != put_aside_.end(); ++next) {
    parcel& block = **next;
    std::map<address, parcel*>& family = large_[family_of(block)];
    const auto after = family.upper_bound(block.source);
    if (after != family.begin() && std::prev(after)->second->held().contains(block.held())) {
      share(*std::prev(after)->second, block);
      continue;
    }
    // Plain blocks that overlap in part share one copy of their union. Structured ones may differ in their `outer`.
    for (auto other = next + 1; other != put_aside_.end() && !block.seen_as->structured; ++other) {
      if (family_of(**other) != family_of(block) || !block.held().contains((*other)->source)) break;
      block.size = std::max(block.size, (*other)->held().end - block.source);
    }
    auto inside = after;
    while (inside != family.end() && block.held().contains(inside->second->held())) ++inside;
    family.erase(after, inside);
    family[block.source] = &block;
    make_copies(block, 0);
    if (block.seen_as->structured) fresh.push_back(&block);
  }
  put_aside_.clear();
}

void depot::grow(parcel& header, std::size_t size) {
  if (size <= header.size) return;
  make_copies(header, std::exchange(header.size, size));
  for (parcel* user = &header; user != nullptr; user = user->next_sharer) {
    user->aim(user->way.holder->seen, header.seen + (user->source - header.source));
  }
}

void depot::preview(range bytes) {
  std::span<const std::byte>& known = previews_[bytes.begin];
  if (known.size() >= bytes.size()) return;
  std::byte* const copy = take(bytes.size(), std::min<std::size_t>(bytes.begin & -bytes.begin, 256));
  ordered_.push_back({bytes.begin, bytes.size(), copy, nullptr});
  known = {copy, bytes.size()};
}

std::span<const std::byte> depot::preview_of(address first) const noexcept {
  const auto found = previews_.find(first);
  return found != previews_.end() ? found->second : std::span<const std::byte>();
}

void depot::deliver(channel& from, stream on) {
  gather(from, on, ordered_);
  ordered_.clear();
}

}  // namespace ferry::detail
