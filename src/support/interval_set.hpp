#pragma once

#include "support/bytes.hpp"

#include <algorithm>
#include <iterator>
#include <map>

namespace ferry::detail {

/// A set of integers, held as disjoint ranges.
class interval_set {
 public:
  [[nodiscard]] bool empty() const noexcept { return ends_.empty(); }

  /// Calls `use(range)` for each piece of `wanted` that is not in the set, in order.
  template <class Use>
  void for_each_gap(range wanted, const Use& use) const {
    for (auto next = first_reaching(wanted.begin); next != ends_.end() && next->first < wanted.end; ++next) {
      if (next->first > wanted.begin) use(range{wanted.begin, next->first});
      wanted.begin = std::max(wanted.begin, next->second);
    }
    if (!wanted.empty()) use(wanted);
  }

  /// Calls `use(range)` for each piece of `wanted` that is in the set, in order.
  template <class Use>
  void for_each_piece(range wanted, const Use& use) const {
    for (auto next = first_reaching(wanted.begin); next != ends_.end() && next->first < wanted.end; ++next) {
      if (const range piece = wanted & range{next->first, next->second}; !piece.empty()) use(piece);
    }
  }

  [[nodiscard]] bool overlaps(range other) const {
    const auto next = first_reaching(other.begin + 1);
    return !other.empty() && next != ends_.end() && next->first < other.end;
  }

  void insert(range added) {
    if (added.empty()) return;
    auto next = first_reaching(added.begin);
    for (; next != ends_.end() && next->first <= added.end; next = ends_.erase(next)) {
      added = {std::min(added.begin, next->first), std::max(added.end, next->second)};
    }
    ends_.emplace_hint(next, added.begin, added.end);
  }

 private:
  using map = std::map<std::uint64_t, std::uint64_t>;

  /// The first range that ends at or after `point`.
  [[nodiscard]] map::const_iterator first_reaching(std::uint64_t point) const {
    const auto after = ends_.upper_bound(point);
    return after != ends_.begin() && std::prev(after)->second >= point ? std::prev(after) : after;
  }

  map ends_;
};

}  // namespace ferry::detail
