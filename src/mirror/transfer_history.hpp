// What an image holds as of the last transfers, so that a part can be found, and the host checked against it.
//
// It has three layers. In the middle is the plan of the last whole transfer, or of a part that was most of the
// structure. Above it are the plans of partial transfers that found another shape; each speaks for its own bytes only,
// so that its cost follows the part. Below it is what kernels have unlinked since the last push, which they may link
// again. What is in no layer was dropped by a push, and the host may have freed it.
#pragma once

#include "plan/plan.hpp"
#include "support/function_ref.hpp"
#include "support/interval_map.hpp"

#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace ferry::detail {

/// Whether the segment has objects, and all ways to them end at a lower count.
inline bool has_only_spare_objects(const segment& s) noexcept {
  return (s.flows & (flow::structured | flow::spare | flow::directions)) == (flow::structured | flow::spare);
}

/// Calls `use(edge)` for those of one slot's edges that have that target. A pitched array has one for each row.
void for_each_with_target(const edge_list& at_slot, address target, function_ref<void(const edge&)> use);

/// Host bytes as a partial transfer moved them.
struct moved_bytes {
  address first;
  std::vector<std::byte> values;
};
using moved_values = std::vector<std::shared_ptr<const moved_bytes>>;

/// What one transfer did.
struct history_change {
  shared_plan whole = {};     ///< the plan of a whole transfer
  shared_plan part = {};      ///< that of a partial one, if it found another shape
  shared_plan unlinked = {};  ///< what a pull's plan led to, and a kernel's pointers no longer do
  bool is_push = false;
  bool lacks_counted_objects = false;  ///< the host has counts that the plan has not caught up with
  moved_values moved = {};
  std::vector<range> newly_spare = {};
  /// All the bytes that the structure has outside a part, in order, if they are known. The history forgets the others.
  std::optional<std::vector<range>> rest = {};
};

class transfer_history {
 public:
  /// Whether lookups take in the lowest layer.
  enum class layers { reached, all };

  explicit transfer_history(shared_plan first) : current_(std::move(first)) {}

  [[nodiscard]] const shared_plan& current() const noexcept { return current_; }
  /// Whether a partial transfer has found a shape that `current()` does not have.
  [[nodiscard]] bool is_amended() const noexcept { return !amendments_.empty() || base_ != current_; }
  /// Whether a partial transfer may have moved a count or a tag without what depends on it.
  [[nodiscard]] bool may_have_recounted() const noexcept {
    return moved_parts_ && has(traits_, graph_trait::data_dependent);
  }
  /// Whether it must be told the values that any partial transfer moves: rules read beyond their own objects, or it has
  /// values that may go out of date.
  [[nodiscard]] bool wants_moved_values() const noexcept {
    return rules_read_other_objects(traits_) || !moved_.empty();
  }
  /// The bytes that may be seen in two ways, as when blocks overlap: all, or none.
  [[nodiscard]] std::span<const range> may_be_shared() const noexcept {
    return {&everything, is_amended() || current_->has_overlapping_blocks() ? 1U : 0U};
  }
  /// Those of every plan since the last whole transfer's.
  [[nodiscard]] graph_trait traits() const noexcept { return traits_; }
  /// Those of the last whole transfer, and those that parts have found since.
  [[nodiscard]] std::span<const address> linked_const_blocks() const noexcept { return linked_const_blocks_; }
  /// Whether a part may have added or removed a link into a const block that lies outside it.
  [[nodiscard]] bool has_doubtful_links() const noexcept { return has_doubtful_links_; }
  /// Settles that doubt by a walk of the whole host.
  void take_links_from(const object_graph& whole);
  /// Whether partial transfers may have changed which ways lead to these bytes, and with that their directions.
  [[nodiscard]] bool has_doubtful_directions(range bytes) const;

  /// Never fails: a change for which there is no memory now is made by `catch_up`.
  void record(history_change change) noexcept;
  /// Call it before any other member. Throws `std::bad_alloc`.
  void catch_up();

  /// Calls `use(plan, segment)` for each piece of the host range that is recorded, with the plan that knows it.
  void for_each_segment(range wanted, function_ref<void(const plan&, const segment&)> use,
                        layers from = layers::all) const;
  /// The middle layer's plan, unless the one above has some of those bytes.
  [[nodiscard]] const plan* only_plan_of(range bytes) const noexcept {
    return amendments_.overlaps(bytes) ? nullptr : base_.get();
  }
  /// Calls `use(plan, frame index, piece)` for each frame that overlaps a piece of the host range.
  void for_each_frame(range wanted, function_ref<void(const plan&, std::size_t, range)> use,
                      layers from = layers::all) const;
  void for_each_edge(range slots, function_ref<void(const edge&)> use) const;
  /// The same for elements that a part has since found past its own count. Another array may still count them.
  void for_each_edge_under_spare(range slots, function_ref<void(const edge&)> use) const;
  [[nodiscard]] bool has_elements_under_spare(range bytes) const noexcept { return under_spare_.overlaps(bytes); }
  /// Calls `use(plan)` for each plan that some layer has, at least once.
  void for_each_plan(function_ref<void(const plan&)> use) const;

  [[nodiscard]] bool holds(const edge& wanted) const;
  [[nodiscard]] const interval_map<shared_plan>& unlinked() const noexcept { return unlinked_; }
  [[nodiscard]] const interval_map<std::shared_ptr<const moved_bytes>>& moved() const noexcept { return moved_; }

  /// The bytes that are spare in `next`, and were not until now. The device has old values there, not a kernel's.
  [[nodiscard]] std::vector<range> newly_spare_in(const plan& next) const;
  /// All such bytes that no push has zeroed yet.
  [[nodiscard]] interval_set& stale_spare() noexcept { return stale_spare_; }
  [[nodiscard]] const interval_set& stale_spare() const noexcept { return stale_spare_; }

  [[nodiscard]] std::string path_of_slot(address slot, const context& objects) const;
  [[nodiscard]] std::string path_of_element(address inside, const context& objects) const;

 private:
  /// Making a change twice is harmless.
  void apply(const history_change& change, bool is_retry);
  [[nodiscard]] bool may_link_const_block(const object_graph& part) const;
  [[nodiscard]] bool has_new_unfollowed_way(const object_graph& part) const;
  void amend(const shared_plan& part);
  void keep_only(std::span<const range> rest, const shared_plan& part, bool is_most);
  [[nodiscard]] std::vector<range> bytes_outside(const plan& part) const;
  void note_other_ways(const plan& part, const segment& reached);
  void keep_live_elements(range bytes);
  void keep_longer_rows(const plan& part, const frame& table);

  shared_plan current_;
  shared_plan base_ = current_;  // the middle layer
  graph_trait traits_ = current_->walked().traits;
  std::vector<address> linked_const_blocks_ = current_->walked().linked_const_blocks;
  interval_map<shared_plan> amendments_;
  interval_map<shared_plan> unlinked_;
  interval_map<shared_plan> under_spare_;
  std::map<address, edge> longer_rows_;   // by slot: what owners outside a part make of a table that it has narrowed
  interval_set reached_in_several_ways_;  // besides what `current_` knows of
  bool moved_parts_ = false;
  bool has_doubtful_links_ = false;
  bool has_unfollowed_ways_ = false;
  interval_map<std::shared_ptr<const moved_bytes>> moved_;
  interval_set stale_spare_;
  std::optional<history_change> pending_;
  bool is_retry_ = false;
};

}  // namespace ferry::detail
