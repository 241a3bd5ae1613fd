// Gives frames their edges, for one thread of a walk: by the pattern visitor where it can, and otherwise by the
// checking visitor.
#pragma once

#include "core/object_graph.hpp"
#include "walk/checking_visitor.hpp"
#include "walk/pattern_visitor.hpp"

#include <optional>
#include <span>

namespace ferry::detail {

class frame_recorder {
 public:
  frame_recorder(const walk_settings& settings, host_regions& regions)
      : settings_(settings), regions_(regions), thorough_(settings, storage_, regions) {}

  /// Returns the frame's children, which last until the next call. Throws `slot_error`, or whatever a rule throws.
  [[gnu::always_inline]] std::span<const child> record(frame& which, const object_graph& walking, std::size_t index) {
    if (quick_ && quick_->record(which)) return quick_->children();
    list_edges(which, walking.window_of(index));
    return thorough_.children();
  }

  void follow_a_chain(bool narrow) noexcept {
    thorough_.follow_a_chain(narrow);
    if (quick_) quick_->follow_a_chain(narrow);
  }

  /// Memory that lasts as long as the graph.
  [[nodiscard]] arena& storage() noexcept { return storage_; }

  void add_findings_to(object_graph& walked) &&;

 private:
  void list_edges(frame& which, range window);

  const walk_settings& settings_;
  host_regions& regions_;
  arena storage_;
  checking_visitor thorough_;
  std::optional<pattern_visitor> quick_;
  std::size_t listed_edges_ = 0;
  bool data_dependent_ = false;
  bool has_open_frames_ = false;
};

}  // namespace ferry::detail
