#include "walk/replay.hpp"

#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <atomic>

namespace ferry::detail {

frame_replay::frame_replay(const object_graph& walked, const memory_source& source, const context& objects)
    : graph_(walked),
      policy_{objects, on_flaw::truncate, walk_depth::seeds, nullptr, walked.linked_const_blocks},
      thorough_(source, policy_),
      quick_(source, policy_) {
  // But a later rule may read through a pointer whose count has gone bad.
  if (has(walked.traits, graph_trait::reads_through_pointers)) return;
  thorough_.trust_all_blocks();
  quick_.trust_all_blocks();
}

bool frame_replay::is_unchanged(const frame& visited, std::size_t index) try {
  if (visited.follows != nullptr) return quick_.replay(visited);
  thorough_.evaluate(visited, graph_.window_of(index));
  return visited.listed != nullptr ? std::ranges::equal(thorough_.edges(), visited.listed->all())
                                   : thorough_.edges().empty();
} catch (const slot_error&) {
  return false;
}

bool is_unchanged(const object_graph& walked, const memory_source& source, const context& objects) {
  const trace_range traced("ferry: check");
  std::atomic<bool> same{true};
  std::size_t begin = 0;
  for (auto level = walked.stages.begin(); level != walked.stages.end() && same; begin = level++->end) {
    const std::size_t frames = level->end - begin;
    const std::size_t tasks = level->parallel ? std::min<std::size_t>(frames, 4 * most_threads) : 1;
    parallel_for(tasks, [&](std::size_t task, unsigned) {
      if (!same) return;
      const range share = share_of(frames, tasks, task);
      frame_replay replay(walked, source, objects);
      const auto visit = [&](const frame& visited, std::size_t index) { return replay.is_unchanged(visited, index); };
      if (!visit_in_order(walked.frames, {begin + share.begin, begin + share.end}, visit)) same = false;
    });
  }
  return same;
}

}  // namespace ferry::detail
