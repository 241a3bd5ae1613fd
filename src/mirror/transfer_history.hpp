// What an image holds as of the last transfers, so that a part can be found, and the host checked against it.
//
// It has three layers. At the bottom is the plan that made the layout, which still knows the memory that nothing
// reaches any more. Above it is the plan of the last whole transfer. On top are the plans of partial transfers that
// found another shape; each speaks for its own bytes only, so that its cost follows the part.
#pragma once

#include "plan/plan.hpp"
#include "support/function_ref.hpp"
#include "support/interval_set.hpp"

#include <map>
#include <memory>
#include <set>

namespace ferry::detail {

using shared_plan = std::shared_ptr<const plan>;

class transfer_history {
 public:
  /// A flow of an amended segment: an earlier transfer found a way to it with no `.in()`, which the amendment's own
  /// frames may not show.
  static constexpr flow reached_freely = flow{128};

  explicit transfer_history(shared_plan first) : original_(first), current_(std::move(first)) {}

  [[nodiscard]] const plan& original() const noexcept { return *original_; }
  [[nodiscard]] const shared_plan& current() const noexcept { return current_; }

  /// Whether that layer speaks only for memory that nothing reaches any more.
  [[nodiscard]] bool is_dormant(const plan& layer) const noexcept {
    return &layer == original_.get() && original_ != current_;
  }

  /// Whether a partial transfer has found a shape that `current()` does not have.
  [[nodiscard]] bool amended() const noexcept { return !amendments_.empty(); }
  /// Whether one may have changed a count.
  [[nodiscard]] bool may_have_recounted() const noexcept {
    return !moved_.empty() && current_->walked().data_dependent;
  }

  /// After a whole transfer.
  void replace_plan(shared_plan whole) noexcept;
  /// After a partial transfer that found another shape.
  void amend(const shared_plan& part);
  /// After any partial transfer.
  void note_moved(range bytes) { moved_.insert(bytes); }
  [[nodiscard]] bool was_moved(range bytes) const { return moved_.overlaps(bytes); }
  /// A partial transfer moved this slot's count without the slot.
  void note_recounted(address slot) { recounted_.insert(slot); }
  [[nodiscard]] bool was_recounted(address slot) const { return recounted_.contains(slot); }

  /// Calls `use(plan, segment)` for each piece of the host range that the image holds, with the plan that knows it.
  void for_each_segment(range wanted, function_ref<void(const plan&, const segment&)> use) const;
  /// Calls `use(plan, frame index, piece)` for each frame that overlaps a piece of the host range.
  void for_each_frame(range wanted, function_ref<void(const plan&, std::size_t, range)> use) const;
  void for_each_edge(range slots, function_ref<void(const edge&)> use) const;

  [[nodiscard]] bool holds(const edge& wanted) const;
  [[nodiscard]] std::string path_of_slot(address slot, const context& objects) const;
  [[nodiscard]] std::string path_of_element(address inside, const context& objects) const;

 private:
  struct amendment {
    address end;
    shared_plan source;
    flow earlier_flows;  ///< a part sees only its own ways to these bytes
  };

  void cover(range bytes, const shared_plan& source, flow earlier_flows);
  void split_at(address point);

  shared_plan original_;
  shared_plan current_;
  std::map<address, amendment> amendments_;
  interval_set moved_;
  std::set<address> recounted_;
};

}  // namespace ferry::detail
