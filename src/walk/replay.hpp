// Runs a graph's rules again, to see whether its frames still give the edges that they gave.
#pragma once

#include "core/memory_source.hpp"
#include "core/object_graph.hpp"
#include "walk/checking_visitor.hpp"
#include "walk/pattern_visitor.hpp"

namespace ferry::detail {

/// One thread's share of a replay. Blocks that are as recorded are sound, so it asks the source about none.
class frame_replay {
 public:
  frame_replay(const object_graph& walked, const memory_source& source, const context& objects);

  /// Throws whatever a rule throws.
  bool is_unchanged(const frame& visited, std::size_t index);
  /// The same for the frames with those indices, in order, of a source that is read in place.
  bool are_unchanged(range indices);

 private:
  const object_graph& graph_;
  walk_policy policy_;
  checking_visitor thorough_;
  pattern_visitor quick_;
};

/// Replays every frame. It goes from the root outwards and stops at a difference, so it reads nothing that the host has
/// unlinked.
bool is_unchanged(const object_graph& walked, const memory_source& source, const context& objects);

}  // namespace ferry::detail
