// Remembers which elements a walk has visited, so that each is visited once for each view and mode.
#pragma once

#include "core/object_graph.hpp"
#include "support/buffer.hpp"
#include "support/interval_set.hpp"
#include "walk/walk_visitor.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

namespace ferry::detail {

/// The host's memory, seen as pages of `frame::most_elements` elements. An element's page is named by the address that
/// its first element would have, so objects of one size that overlap out of step are on different pages.
struct element_page {
  address base;
  std::size_t index;

  static element_page of(address element, std::size_t size) noexcept {
    const std::size_t index = element / size % frame::most_elements;
    return {element - index * size, index};
  }
  [[nodiscard]] std::uint64_t hash() const noexcept { return (base ^ (base >> 23U)) * 0x9E3779B97F4A7C15U; }
};

/// Elements on one page that are to be a frame, unless they are in one already.
class frame_candidate {
 public:
  frame_candidate() = default;
  frame_candidate(const child& found, address first, std::size_t elements, std::size_t index_on_page,
                  std::size_t parent) noexcept
      : first_(first),
        seen_as_(found.seen_as),
        lineage_(found.seen_as->visit == nullptr ? static_cast<const void*>(found.origin) : found.above),
        rest_(parent | elements << 32U | index_on_page << 48U | bits_of(found.reached_as) << 56U |
              std::uint64_t{found.is_block} << 63U) {}

  [[nodiscard]] address first() const noexcept { return first_; }
  [[nodiscard]] const view& seen_as() const noexcept { return *seen_as_; }
  [[nodiscard]] std::size_t elements() const noexcept { return static_cast<std::uint16_t>(rest_ >> 32U); }
  [[nodiscard]] access_mode reached_as() const noexcept { return static_cast<access_mode>(rest_ >> 56U & 0x7FU); }
  [[nodiscard]] element_page page() const noexcept {
    const std::size_t index = static_cast<std::uint8_t>(rest_ >> 48U);
    return {first_ - index * seen_as_->size, index};
  }

  /// The elements with those indices on the page.
  [[nodiscard]] frame_candidate narrowed_to(range indices) const noexcept {
    frame_candidate part = *this;
    part.first_ = page().base + indices.begin * seen_as_->size;
    part.rest_ = (rest_ & ~(std::uint64_t{0xFFFFFF} << 32U)) | indices.size() << 32U | indices.begin << 48U;
    return part;
  }

  /// Makes a frame, as yet without edges.
  void make_frame(frame& made) const noexcept {
    made.first = first_;
    made.seen_as = seen_as_;
    if (made.is_table()) {
      made.origin = static_cast<const table_origin*>(lineage_);
    } else {
      made.above = static_cast<const scope*>(lineage_);
    }
    made.follows = nullptr;
    made.listed = nullptr;
    made.parent = static_cast<std::uint32_t>(rest_);
    made.elements = static_cast<std::uint16_t>(elements());
    made.reached_as = reached_as();
    made.is_block = rest_ >> 63U != 0;
  }

 private:
  address first_;
  const view* seen_as_;
  const void* lineage_;
  std::uint64_t rest_;  // one word, for the reason given at `store_bit_fields`
};

/// A bit for each element, in a hash table of pages. It has no lock: a parallel walk has several and deals pages out.
class alignas(cache_line) element_set {
 public:
  /// Claims the elements of `wanted`, and calls `fresh(offer)` for each range of new ones.
  template <class Fresh>
  [[gnu::always_inline]] void claim(const frame_candidate& wanted, const Fresh& fresh) {
    const element_page page = wanted.page();
    std::array<std::uint64_t, words>& bits = find(wanted, page);
    if (wanted.elements() == 1) {
      const std::uint64_t bit = std::uint64_t{1} << (page.index % 64);
      if ((bits[page.index / 64] & bit) == 0) fresh(wanted);
      bits[page.index / 64] |= bit;
      return;
    }
    if (wanted.elements() == frame::most_elements && bits == decltype(entry::bits){}) {
      bits.fill(~std::uint64_t{0});
      return fresh(wanted);
    }
    const std::size_t end = page.index + wanted.elements();
    for (std::size_t next = page.index; (next = find_bit(bits, next, end, false)) != end;) {
      const std::size_t stop = find_bit(bits, next + 1, end, true);
      fresh(wanted.narrowed_to({next, stop}));
      for (; next != stop; next = std::min(stop, (next | 63U) + 1)) {
        bits[next / 64] |= ~std::uint64_t{0} >> (64 - (std::min(stop, (next | 63U) + 1) - next)) << (next % 64);
      }
    }
  }

 private:
  static constexpr std::size_t words = frame::most_elements / 64;

  struct entry {
    const view* seen_as;  // null if the entry is free
    address base;
    access_mode reached_as;
    std::array<std::uint64_t, words> bits;
  };

  /// The first bit in `[from, end)` with that value, or `end`.
  static std::size_t find_bit(const std::array<std::uint64_t, words>& bits, std::size_t from, std::size_t end,
                              bool value) noexcept {
    for (; from < end; from = (from | 63U) + 1) {
      const std::uint64_t rest = (value ? bits[from / 64] : ~bits[from / 64]) >> (from % 64);
      if (rest != 0) return std::min(end, from + static_cast<std::size_t>(std::countr_zero(rest)));
    }
    return end;
  }

  std::array<std::uint64_t, words>& find(const frame_candidate& wanted, element_page page) {
    if (2 * used_ >= entries_.size()) grow();
    entry& found = probe(&wanted.seen_as(), page, wanted.reached_as());
    if (found.seen_as == nullptr) {
      found = {&wanted.seen_as(), page.base, wanted.reached_as(), {}};
      ++used_;
    }
    return found.bits;
  }

  [[nodiscard]] entry& probe(const view* seen_as, element_page page, access_mode reached_as) const noexcept {
    for (std::size_t at = page.hash() >> 24U;; ++at) {
      entry& e = entries_[at & (entries_.size() - 1)];
      if (e.seen_as == nullptr || (e.base == page.base && e.seen_as == seen_as && e.reached_as == reached_as)) return e;
    }
  }

  [[gnu::noinline]] void grow() {
    const buffer<entry> old = std::exchange(entries_, buffer<entry>(std::max<std::size_t>(4, 2 * entries_.size())));
    for (entry& e : entries_) e.seen_as = nullptr;
    for (const entry& e : old) {
      if (e.seen_as != nullptr) probe(e.seen_as, {e.base, 0}, e.reached_as) = e;
    }
  }

  buffer<entry> entries_;
  std::size_t used_ = 0;
};

/// Claims long arrays and tables as ranges, so that a million aliases of one array do not each cost its length.
class range_set {
 public:
  /// Whether the child is to come here. A short array costs little in a `element set`, and a short table is simply
  /// walked again: it cannot form a cycle without a struct, which is claimed.
  static bool wanted_for(const child& found) noexcept {
    if (found.seen_as->visit != nullptr) return found.elements > 4 * frame::most_elements;
    return !found.unshared && found.elements > (found.origin->up == nullptr ? 16 : 4);
  }

  /// The byte ranges of those elements that are new.
  std::vector<range> claim(const child& found) {
    const std::size_t size = found.seen_as->size;
    const range wanted{found.first, found.first + found.elements * size};
    const bool by_callable = found.seen_as->visit == nullptr && found.signature == unknown_signature;
    const std::lock_guard lock(mutex_);
    for (std::uint64_t variant = by_callable ? 0 : found.signature;; ++variant) {
      interval_set& claimed = claimed_[{found.seen_as, found.first % size, found.reached_as, variant}];
      if (by_callable && variant + 1 < owners_walked && claimed.overlaps(wanted)) continue;
      std::vector<range> fresh;
      claimed.for_each_gap(wanted, [&](range gap) { fresh.push_back(gap); });
      claimed.insert(wanted);
      return fresh;
    }
  }

 private:
  /// Two owners' callables may give one table different rules, and only running them would tell. This many owners are
  /// run; any more must agree with one of them.
  static constexpr std::uint64_t owners_walked = 8;

  std::mutex mutex_;
  std::map<std::tuple<const view*, std::size_t, access_mode, std::uint64_t>, interval_set> claimed_;
};

}  // namespace ferry::detail
