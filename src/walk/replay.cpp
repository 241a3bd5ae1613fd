#include "walk/replay.hpp"

#include "support/parallel.hpp"
#include "support/trace.hpp"
#include "walk/checking_visitor.hpp"
#include "walk/pattern_visitor.hpp"

#include <algorithm>
#include <atomic>

namespace ferry::detail {
namespace {

bool give_same_edges(const object_graph& walked, range indices, const walk_settings& settings) {
  checking_visitor thorough(settings);
  pattern_visitor quick(settings);
  try {
    return visit_in_order(walked.frames, indices, [&](const frame& visited, std::size_t index) {
      if (visited.follows != nullptr) return quick.replay(visited);
      thorough.evaluate(visited, walked.window_of(index));
      return visited.listed != nullptr ? std::ranges::equal(thorough.edges(), visited.listed->all())
                                       : thorough.edges().empty();
    });
  } catch (const slot_error&) {
    return false;
  }
}

}  // namespace

bool is_unchanged(const object_graph& walked, walk_settings settings) {
  const trace_range traced("ferry: check");
  settings.tolerant = settings.replaying = true;
  std::atomic<bool> same{true};
  std::size_t begin = 0;
  for (auto level = walked.stages.begin(); level != walked.stages.end() && same; begin = level++->end) {
    const std::size_t frames = level->end - begin;
    const std::size_t tasks = level->parallel ? std::min<std::size_t>(frames, 4 * most_threads) : 1;
    parallel_for(tasks, [&](std::size_t task, unsigned) {
      const range share = share_of(frames, tasks, task);
      if (same && !give_same_edges(walked, {begin + share.begin, begin + share.end}, settings)) same = false;
    });
  }
  return same;
}

}  // namespace ferry::detail
