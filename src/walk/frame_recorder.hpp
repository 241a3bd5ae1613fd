// Gives frames their edges, for one thread of a walk: by a pattern where one fits, and otherwise by checking each slot.
#pragma once

#include "core/object_graph.hpp"
#include "walk/checking_visitor.hpp"
#include "walk/pattern_visitor.hpp"

#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

class frame_recorder {
 public:
  frame_recorder(const memory_source& source, const walk_policy& policy)
      : source_(source), policy_(policy), thorough_(source, policy, &storage_) {}

  /// Returns the frame's children, which last until the next call. Throws `slot_error`, or whatever a rule throws.
  [[gnu::always_inline]] std::span<const child> record(frame& which, const object_graph& walking, std::size_t index) {
    if (quick_ && index >= walking.seed_count && quick_->record(which) &&
        (policy_.compare_with == nullptr || is_known(which))) {
      return quick_->children();
    }
    list_edges(which, walking.window_of(index), index);
    return thorough_.children();
  }

  void follow_a_chain(bool narrow) noexcept {
    thorough_.follow_a_chain(narrow);
    if (quick_) quick_->follow_a_chain(narrow);
  }

  /// Memory that lasts as long as the graph.
  [[nodiscard]] arena& storage() noexcept { return storage_; }

  /// The frames that must be visited again. The caller empties it.
  [[nodiscard]] std::vector<std::size_t>& waiting() noexcept { return waiting_; }

  void add_findings_to(object_graph& walked, std::vector<outer_use>& outers) &&;

 private:
  void list_edges(frame& which, range window, std::size_t index);
  [[nodiscard]] bool is_known(const frame& which) const;

  const memory_source& source_;
  const walk_policy& policy_;
  arena storage_;
  checking_visitor thorough_;
  std::optional<pattern_visitor> quick_;
  std::size_t listed_edges_ = 0;
  graph_trait traits_ = graph_trait::none;
  std::vector<std::size_t> waiting_;
  std::vector<flaw> flaws_;
  std::vector<spare_array> spare_arrays_;
};

}  // namespace ferry::detail
