// Gives frames their edges, for one thread of a walk: from an earlier graph, by a pattern where one fits, and otherwise
// by checking each slot.
#pragma once

#include "core/object_graph.hpp"
#include "walk/checking_visitor.hpp"
#include "walk/pattern_visitor.hpp"

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace ferry::detail {

/// What visits leave for the walk to deal with.
struct unfinished_work {
  std::vector<waiting_frame> searching;  ///< frames that wait for `searches` to be extended
  std::vector<range> searches;
  std::vector<waiting_frame> awaiting_turn;  ///< frames that wait only for `entries`
  std::vector<waiting_entry> entries;
  std::vector<flaw> flaws;  ///< a frame that is visited again lists its own again

  [[nodiscard]] bool empty() const noexcept { return searching.empty() && awaiting_turn.empty() && flaws.empty(); }
};

class frame_recorder {
 public:
  frame_recorder(const memory_source& source, const walk_policy& policy)
      : source_(source), policy_(policy), thorough_(source, policy, &storage_) {}

  /// Calls `use(child)` for the frame's children. Throws `slot_error`, or whatever a rule throws.
  template <class Use>
  [[gnu::always_inline]] void record(frame& which, const object_graph& walking, std::size_t index, const Use& use) {
    if (policy_.recorded != nullptr && take_over_edges(which, walking.window_of(index))) return;
    if (which.parent != frame::no_parent && !resumed_.has_children) {
      bool is_recorded = false;
      do is_recorded = quick_ && quick_->record(which, use);
      while (!is_recorded && learn_from_first_element(which));
      if (is_recorded && (policy_.compare_with == nullptr || policy_.compare_with->knows(which)))
        return report(quick_->children(), use);
    }
    list_edges(which, which.parent == frame::no_parent ? walking.window_of(index) : everything, index);
    report(thorough_.children(), use);
  }

  /// Call it before recording the first of `frames`, with those that come next.
  [[gnu::always_inline]] void look_ahead(const object_graph& walking, range frames) const noexcept {
    if (!quick_ || !quick_->follows_classes() || source_.way_of_reading() != memory_source::reading::in_place) return;
    const std::size_t distance = walking.frames[frames.begin].elements > 4 ? 1 : frame_look_ahead / 2;
    if (distance < frames.size()) quick_->fetch_classes_of(walking.frames[frames.begin + distance]);
  }

  void follow_a_chain(bool narrow) noexcept {
    thorough_.follow_a_chain(narrow);
    if (quick_) quick_->follow_a_chain(narrow);
  }

  /// Memory that lasts as long as the graph.
  [[nodiscard]] arena& storage() noexcept { return storage_; }

  /// Call it before recording a frame that has waited, and with `{}` afterwards. One that has children already keeps
  /// to a list: a pattern would count on them to stand in for their blocks, which the children of a list do not.
  void resume(const waiting_frame& waited) noexcept {
    resumed_ = waited;
    thorough_.set_turn(waited.turn);
  }
  /// The caller empties it.
  [[nodiscard]] unfinished_work& unfinished() noexcept { return unfinished_; }

  void add_findings_to(object_graph& walked, std::vector<outer_use>& outers) &&;

 private:
  template <class Use>
  [[gnu::always_inline]] static void report(std::span<const child> children, const Use& use) {
    for (const child& found : children) use(found);
  }

  bool take_over_edges(frame& which, range window);
  bool renew_words(const frame& element, const pattern& form, std::uint64_t* words);
  bool learn_from_first_element(const frame& which);
  [[nodiscard]] bool is_sound() const noexcept;
  void list_edges(frame& which, range window, std::size_t index);

  const memory_source& source_;
  const walk_policy& policy_;
  arena storage_;
  checking_visitor thorough_;
  std::optional<pattern_visitor> quick_;
  std::vector<std::shared_ptr<const pattern>> shared_patterns_;
  std::size_t words_taken_over_ = 0;
  std::size_t listed_edges_ = 0;
  graph_trait traits_ = graph_trait::none;
  waiting_frame resumed_{};
  unfinished_work unfinished_;
  std::vector<spare_array> spare_arrays_;
};

}  // namespace ferry::detail
