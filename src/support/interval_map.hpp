#pragma once

#include "support/bytes.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

/// Gives some integers a value each, and holds them as disjoint ranges. Neighbours with equal values are joined.
template <class Value>
class interval_map {
 public:
  [[nodiscard]] bool empty() const noexcept { return pieces_.empty(); }
  void clear() noexcept { pieces_.clear(); }

  /// Calls `use(range, value)` for each piece of `wanted` that has a value, and `on_gap(range)` for the rest, in order.
  template <class Use, class OnGap>
  void for_each(range wanted, const Use& use, const OnGap& on_gap) const {
    if (wanted.empty()) return;
    for (auto next = first_ending_after(wanted.begin); next != pieces_.end() && next->first < wanted.end; ++next) {
      const range piece = wanted & range{next->first, next->second.end};
      if (piece.begin != wanted.begin) on_gap(range{wanted.begin, piece.begin});
      use(piece, next->second.value);
      wanted.begin = piece.end;
    }
    if (!wanted.empty()) on_gap(wanted);
  }
  template <class Use>
  void for_each(range wanted, const Use& use) const {
    for_each(wanted, use, [](range) {});
  }
  template <class OnGap>
  void for_each_gap(range wanted, const OnGap& on_gap) const {
    for_each(wanted, [](range, const Value&) {}, on_gap);
  }

  [[nodiscard]] bool overlaps(range other) const noexcept {
    const auto next = first_ending_after(other.begin);
    return !other.empty() && next != pieces_.end() && next->first < other.end;
  }

  /// If it throws, every integer keeps its value.
  void assign(range keys, Value value) {
    if (keys.empty()) return;
    split_at(keys.end);
    split_at(keys.begin);
    auto at = pieces_.insert_or_assign(keys.begin, entry{keys.end, std::move(value)}).first;
    const auto after = pieces_.erase(std::next(at), pieces_.lower_bound(keys.end));
    if (after != pieces_.end()) join(at, after);
    if (at != pieces_.begin()) join(std::prev(at), at);
  }

  void erase(range keys) {
    if (!overlaps(keys)) return;
    split_at(keys.end);
    split_at(keys.begin);
    pieces_.erase(pieces_.lower_bound(keys.begin), pieces_.lower_bound(keys.end));
  }

 private:
  struct entry {
    std::uint64_t end;
    Value value;
  };
  using map = std::map<std::uint64_t, entry>;

  [[nodiscard]] typename map::const_iterator first_ending_after(std::uint64_t point) const noexcept {
    const auto after = pieces_.upper_bound(point);
    return after != pieces_.begin() && std::prev(after)->second.end > point ? std::prev(after) : after;
  }

  void split_at(std::uint64_t point) {
    const auto after = pieces_.lower_bound(point);
    if (after == pieces_.begin() || std::prev(after)->second.end <= point) return;
    entry& before = std::prev(after)->second;
    pieces_.emplace_hint(after, point, before);
    before.end = point;
  }

  void join(typename map::iterator first, typename map::iterator second) noexcept {
    if (first->second.end != second->first || first->second.value != second->second.value) return;
    first->second.end = second->second.end;
    pieces_.erase(second);
  }

  map pieces_;
};

/// A set of integers.
class interval_set : public interval_map<bool> {
 public:
  void insert(range added) { assign(added, true); }

  template <class Use>
  void for_each_piece(range wanted, const Use& use) const {
    for_each(wanted, [&](range piece, bool) { use(piece); });
  }

  /// In order.
  [[nodiscard]] std::vector<range> pieces() const {
    std::vector<range> all;
    for_each_piece(everything, [&](range piece) { all.push_back(piece); });
    return all;
  }
};

/// Sorts ranges, and joins those that overlap or touch. Returns how many are left, at the front.
inline std::size_t merge_ranges(std::span<range> ranges) noexcept {
  if (!std::ranges::is_sorted(ranges, {}, &range::begin)) std::ranges::sort(ranges, {}, &range::begin);
  std::size_t kept = 0;
  for (const range next : ranges) {
    if (kept == 0 || next.begin > ranges[kept - 1].end) ranges[kept++] = next;
    ranges[kept - 1].end = std::max(ranges[kept - 1].end, next.end);
  }
  return kept;
}

/// Those of some ascending, disjoint ranges that overlap `wanted`.
inline std::span<const range> ranges_overlapping(std::span<const range> ranges, range wanted) noexcept {
  const auto first = std::ranges::upper_bound(ranges, wanted.begin, {}, &range::end);
  return {first, std::ranges::lower_bound(first, ranges.end(), wanted.end, {}, &range::begin)};
}

/// The one of some merged ranges that holds all of `wanted`, which may be empty and at its end. Null if none does.
inline const range* range_holding(std::span<const range> ranges, range wanted) noexcept {
  const auto holder = std::ranges::lower_bound(ranges, wanted.end, {}, &range::end);
  return holder != ranges.end() && holder->begin <= wanted.begin ? &*holder : nullptr;
}

/// Searches ascending, disjoint ranges, for callers whose bytes mostly lie in the same gap as those before.
class range_finder {
 public:
  explicit range_finder(std::span<const range> ranges) noexcept : ranges_(ranges) {}

  /// Null if there is none.
  [[gnu::always_inline]] const range* first_overlapping(range bytes) noexcept {
    if (gap_.contains(bytes)) [[likely]]
      return nullptr;
    const auto next = std::ranges::upper_bound(ranges_, bytes.begin, {}, &range::end);
    gap_ = {next != ranges_.begin() ? next[-1].end : 0, next != ranges_.end() ? next->begin : everything.end};
    return next == ranges_.end() || gap_.contains(bytes) ? nullptr : &*next;
  }

  /// The range that holds the point or ends there. Null if there is none.
  [[gnu::always_inline]] const range* at(std::uint64_t point) noexcept {
    return first_overlapping({point - (point != 0 ? 1 : 0), point + 1});
  }

 private:
  std::span<const range> ranges_;
  range gap_;
};

}  // namespace ferry::detail
