// Remembers which elements a walk has visited, so that each is visited once for each view, mode and variant.
//
// The variant tells apart ways on which rules may see other objects above them. It is 0 in most walks.
#pragma once

#include "core/object_graph.hpp"
#include "support/buffer.hpp"
#include "support/interval_map.hpp"
#include "walk/walk_visitor.hpp"

#include <array>
#include <atomic>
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

  /// The objects above the elements, or above the owner of a table.
  [[nodiscard]] const scope* above() const noexcept {
    return seen_as_->visit == nullptr ? static_cast<const table_origin*>(lineage_)->owner_scope
                                      : static_cast<const scope*>(lineage_);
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
  [[gnu::always_inline]] void claim(const frame_candidate& wanted, std::uint64_t variant, const Fresh& fresh) {
    const element_page page = wanted.page();
    std::array<std::uint64_t, words>& bits =
        find(&wanted.seen_as(), page, variant << 8U | bits_of(wanted.reached_as()));
    if (wanted.elements() == 1) {
      const std::uint64_t bit = std::uint64_t{1} << (page.index % 64);
      if ((bits[page.index / 64] & bit) != 0) return void(met_again_ = true);
      bits[page.index / 64] |= bit;
      return fresh(wanted);
    }
    if (wanted.elements() == frame::most_elements && bits == decltype(entry::bits){}) {
      bits.fill(~std::uint64_t{0});
      return fresh(wanted);
    }
    const std::size_t end = page.index + wanted.elements();
    met_again_ = met_again_ || find_bit(bits, page.index, end, true) != end;
    for (std::size_t next = page.index; (next = find_bit(bits, next, end, false)) != end;) {
      const std::size_t stop = find_bit(bits, next + 1, end, true);
      fresh(wanted.narrowed_to({next, stop}));
      for (; next != stop; next = std::min(stop, (next | 63U) + 1)) {
        bits[next / 64] |= ~std::uint64_t{0} >> (64 - (std::min(stop, (next | 63U) + 1) - next)) << (next % 64);
      }
    }
  }

  /// Whether any element has been claimed twice.
  [[nodiscard]] bool met_again() const noexcept { return met_again_; }

 private:
  static constexpr std::size_t words = frame::most_elements / 64;

  struct entry {
    const view* seen_as;  // null if the entry is free
    address base;
    std::uint64_t way;  // the variant and the mode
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

  std::array<std::uint64_t, words>& find(const view* seen_as, element_page page, std::uint64_t way) {
    if (2 * used_ >= entries_.size()) grow();
    entry& found = probe(seen_as, page, way);
    if (found.seen_as == nullptr) {
      found = {seen_as, page.base, way, {}};
      ++used_;
    }
    return found.bits;
  }

  [[nodiscard]] entry& probe(const view* seen_as, element_page page, std::uint64_t way) const noexcept {
    for (std::size_t at = (page.hash() + way * 0x9E3779B97F4A7C15U) >> 24U;; ++at) {
      entry& e = entries_[at & (entries_.size() - 1)];
      if (e.seen_as == nullptr || (e.base == page.base && e.seen_as == seen_as && e.way == way)) return e;
    }
  }

  [[gnu::noinline]] void grow() {
    const buffer<entry> old = std::exchange(entries_, buffer<entry>(std::max<std::size_t>(4, 2 * entries_.size())));
    for (entry& e : entries_) e.seen_as = nullptr;
    for (const entry& e : old) {
      if (e.seen_as != nullptr) probe(e.seen_as, {e.base, 0}, e.way) = e;
    }
  }

  buffer<entry> entries_;
  std::size_t used_ = 0;
  bool met_again_ = false;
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
  std::vector<range> claim(const child& found, std::uint64_t variant) {
    const std::size_t size = found.seen_as->size;
    const range wanted{found.first, found.first + found.elements * size};
    const std::lock_guard lock(mutex_);
    family& alike = families_[{found.seen_as, found.first % size, found.reached_as}];
    interval_set& claimed = alike.by_rule[found.signature + variant];
    met_again_ = met_again_ || claimed.overlaps(wanted);
    std::vector<range> fresh;
    claimed.for_each_gap(wanted, [&](range gap) { fresh.push_back(gap); });
    claimed.insert(wanted);
    for (const range gap : fresh)
      alike.by_any.for_each_piece(gap, [&](range piece) { repeats_ += piece.size() / size; });
    alike.by_any.insert(wanted);
    return fresh;
  }

  [[nodiscard]] bool met_again() const noexcept { return met_again_; }
  /// How many elements were new only because another owner gives them another rule.
  [[nodiscard]] std::size_t repeats() const noexcept { return repeats_; }

 private:
  struct family {
    std::map<std::uint64_t, interval_set> by_rule;
    interval_set by_any;
  };

  std::mutex mutex_;
  std::map<std::tuple<const view*, std::size_t, access_mode>, family> families_;
  std::atomic<std::size_t> repeats_{0};
  bool met_again_ = false;
};

}  // namespace ferry::detail
