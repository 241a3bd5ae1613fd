// What pushes of small parts have done to a layout, kept beside it so that each costs no more than its part.
#pragma once

#include "plan/layout.hpp"
#include "support/function_ref.hpp"

#include <map>
#include <set>
#include <vector>

namespace ferry::detail {

class layout_changes {
 public:
  /// Its changes come on top of those of `earlier`, which may be null.
  explicit layout_changes(const layout& base, const layout_changes* earlier = nullptr) noexcept
      : base_(base), earlier_(earlier) {}

  [[nodiscard]] std::size_t size() const noexcept { return runs_.size() + scratch_.size() + retired_.size(); }

  /// The run must overlap none that is left.
  void add(const segment& run);
  void add(const scratch_area& area);
  /// The slot has no area any more, unless these changes have given it one.
  void take_scratch_from(address slot) { scratch_.emplace(slot, range{}); }
  void retire(const segment& run) { retired_.insert(run.host); }
  [[nodiscard]] bool is_retired(const segment& run) const { return retired_.contains(run.host); }
  /// Takes over changes that were made on top of these.
  void absorb(layout_changes& later) noexcept;
  void clear() noexcept;

  // These answer as a layout does.
  [[nodiscard]] const segment* find(address host) const noexcept;
  [[nodiscard]] const segment* occupant_at(std::uint64_t offset) const noexcept;
  [[nodiscard]] range scratch_for(address slot) const noexcept;

  /// Calls `use(run)` for each that overlaps or touches the bytes, in no order.
  void for_each_run_at(range bytes, function_ref<void(const segment&)> use) const;

  /// The host's bytes of the runs that were added or retired.
  [[nodiscard]] std::vector<range> changed_bytes() const;
  /// The base with the changes made. There must be no earlier ones.
  [[nodiscard]] layout merged() const;

 private:
  [[nodiscard]] std::vector<segment> retired_runs() const;

  const layout& base_;
  const layout_changes* earlier_;
  std::map<address, segment> runs_;
  std::map<std::uint64_t, segment> by_offset_;
  std::map<std::uint64_t, segment> areas_by_offset_;
  std::set<address> retired_;  // the starts of runs of the base, or of the earlier changes
  std::map<address, range> scratch_;
};

}  // namespace ferry::detail
