#include "walk/frame_recorder.hpp"

#include "support/parallel.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::detail {

/// The first frame of each view and mode comes here, so the traits need no look at the others.
void frame_recorder::list_edges(frame& which, range window, std::size_t index) {
  which.follows = nullptr;
  which.listed = nullptr;
  thorough_.evaluate(which, window);
  const view& type = *which.seen_as;
  traits_ |= only_if(type.data_dependent, graph_trait::data_dependent) |
             only_if(type.dynamic, graph_trait::has_dynamic_frames) |
             only_if(type.reads_through_pointers, graph_trait::reads_through_pointers) |
             only_if(type.has_unlisted, graph_trait::has_unlisted_bytes);
  const bool must_wait = !thorough_.unfinished_searches().empty() || !thorough_.waiting_entries().empty();
  for (const slot_error& problem : thorough_.flaws()) unfinished_.flaws.push_back({index, problem});
  if (!thorough_.unfinished_searches().empty()) {
    unfinished_.searching.push_back({index, turn_});
    std::ranges::copy(thorough_.unfinished_searches(), std::back_inserter(unfinished_.searches));
  } else if (must_wait) {
    unfinished_.awaiting_turn.push_back({index, turn_ + 1});
    std::ranges::copy(thorough_.waiting_entries(), std::back_inserter(unfinished_.entries));
  } else {
    std::ranges::copy(thorough_.spare_arrays(), std::back_inserter(spare_arrays_));
  }
  const std::span<const edge> edges = thorough_.edges();
  if (edges.empty()) return;

  auto* const list = reinterpret_cast<listed_edges*>(
      storage_.take<std::uint64_t>((sizeof(listed_edges) + edges.size_bytes()) / sizeof(std::uint64_t)));
  *list = {edges.size(), 0};
  std::ranges::copy(edges, reinterpret_cast<edge*>(list + 1));
  for (const edge& e : edges) list->patch_count += e.patch_count();
  which.listed = list;
  listed_edges_ += edges.size();

  // Patterns do not pay in a small walk. One is learnt by running every rule, which only a sound frame allows.
  if (listed_edges_ <= parallel_grain / 64 || which.parent == frame::no_parent || must_wait ||
      !thorough_.flaws().empty() ||
      std::ranges::any_of(edges, [](const edge& e) { return has(e.flags, edge_flag::flawed); })) {
    return;
  }
  if (!quick_) quick_.emplace(source_, policy_, &storage_);
  quick_->learn_from(which);
}

void frame_recorder::add_findings_to(object_graph& walked, std::vector<outer_use>& outers) && {
  const auto add_from = [&](const walk_visitor& one) {
    std::ranges::copy(one.uses(), std::back_inserter(walked.uses));
    std::ranges::copy(one.outer_uses(), std::back_inserter(outers));
  };
  add_from(thorough_);
  walked.edge_count += listed_edges_;
  walked.traits |= traits_ | thorough_.traits_seen();
  std::ranges::copy(spare_arrays_, std::back_inserter(walked.spare_arrays));
  if (quick_) {
    add_from(*quick_);
    walked.edge_count += quick_->words_recorded();
    walked.traits |= quick_->traits_seen();
    std::ranges::move(quick_->take_patterns(), std::back_inserter(walked.patterns));
  }
  walked.storage.push_back(std::move(storage_));
}

}  // namespace ferry::detail
