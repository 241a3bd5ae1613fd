#include "walk/frame_recorder.hpp"

#include "support/parallel.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::detail {

/// The first frame of each view and mode comes here, so the flags need no look at the others.
void frame_recorder::list_edges(frame& which, range window) {
  which.follows = nullptr;
  which.listed = nullptr;
  thorough_.evaluate(which, window);
  data_dependent_ |= which.seen_as->data_dependent;
  has_open_frames_ |= which.seen_as->dynamic || which.is_spare();
  const std::span<const edge> edges = thorough_.edges();
  if (edges.empty()) return;

  auto* const list = reinterpret_cast<listed_edges*>(
      storage_.take<std::uint64_t>((sizeof(listed_edges) + edges.size_bytes()) / sizeof(std::uint64_t)));
  *list = {edges.size(), 0};
  std::ranges::copy(edges, reinterpret_cast<edge*>(list + 1));
  for (const edge& e : edges) list->patch_count += e.patch_count();
  which.listed = list;
  listed_edges_ += edges.size();

  // Patterns do not pay in a small walk, nor serve one that must look at each edge.
  const bool is_plain_walk = settings_.bounds == nullptr && settings_.mappings == nullptr && settings_.judge == nullptr;
  if (!is_plain_walk || listed_edges_ <= parallel_grain / 64 || which.parent == frame::no_parent) return;
  if (!quick_) quick_.emplace(settings_, storage_, regions_);
  quick_->learn_from(which);
}

void frame_recorder::add_findings_to(object_graph& walked) && {
  walked.edge_count += listed_edges_;
  walked.data_dependent |= data_dependent_;
  walked.has_open_frames |= has_open_frames_;
  walked.flawed |= thorough_.met_flaw();
  walked.has_scratch |= thorough_.met_scratch();
  std::ranges::copy(thorough_.uses(), std::back_inserter(walked.uses));
  if (quick_) {
    walked.edge_count += quick_->words_recorded();
    std::ranges::copy(quick_->uses(), std::back_inserter(walked.uses));
    std::ranges::move(quick_->take_patterns(), std::back_inserter(walked.patterns));
  }
  walked.storage.push_back(std::move(storage_));
}

}  // namespace ferry::detail
