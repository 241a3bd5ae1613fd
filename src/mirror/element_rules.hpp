#pragma once

#include "mirror/mirror_call.hpp"
#include "walk/checking_visitor.hpp"

#include <span>

namespace ferry::detail {

/// Runs rules on single elements of one source.
class element_rules {
 public:
  element_rules(const mirror_call& call, const memory_source& source)
      : policy_(call.policy(on_flaw::truncate, walk_depth::seeds)), rules_(source, policy_) {}

  /// They last until the next call.
  std::span<const edge> edges_of(const frame& element) {
    try {
      was_reached_ = true;
      was_reached_ = rules_.evaluate(element);
    } catch (const slot_error&) {  // NOLINT(bugprone-empty-catch): it is for a transfer of that slot to report
    }
    return rules_.edges();
  }

  /// Those of that element.
  [[nodiscard]] std::span<const spare_array> spare_arrays() const noexcept { return rules_.spare_arrays(); }
  /// False if that element was a row of a table, and its owner has no such row.
  [[nodiscard]] bool was_reached() const noexcept { return was_reached_; }

 private:
  walk_policy policy_;
  checking_visitor rules_;
  bool was_reached_ = true;
};

}  // namespace ferry::detail
