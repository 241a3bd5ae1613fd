#include "walk/replay.hpp"

#include "core/copy_bytes.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

namespace ferry::detail {
namespace {

/// False also for an edge that its slot alone does not decide.
bool slot_still_gives(const edge& recorded) noexcept {
  const std::byte* const slot = bytes_at(recorded.slot);
  switch (recorded.kind) {
    case edge_kind::pointer:
    case edge_kind::link:
    case edge_kind::code: return load_word(slot) == recorded.target;
    case edge_kind::pointer_and_ends:
      return load_word(slot) == recorded.target && load_word(slot + sizeof(address)) == recorded.bytes().end;
    case edge_kind::constant:
      return are_equal(slot, reinterpret_cast<const std::byte*>(&recorded.target), recorded.size);
    case edge_kind::blank:
    case edge_kind::exclusion: return true;
    default: return false;
  }
}

/// Whether a frame that is read in place is sure to be unchanged, by a look at its slots and with no rule run.
[[gnu::always_inline]] inline bool has_same_slots(const frame& visited) noexcept {
  if (visited.seen_as->data_dependent || visited.parent == frame::no_parent) return false;
  if (visited.follows != nullptr)
    return visited.follows->count_unchanged(bytes_at(visited.first), visited.elements, visited.words) ==
           visited.elements;
  return visited.listed == nullptr || std::ranges::all_of(visited.listed->all(), [](const edge& e) {
           prefetch_line(&e + 64);
           return slot_still_gives(e);
         });
}

}  // namespace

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

/// Scattered objects are what takes the time, so they are fetched far ahead, to a cache that can await many.
bool frame_replay::are_unchanged(range indices) {
  constexpr std::ptrdiff_t distance = 48;
  const auto fetch = [](const frame& later) {
    const std::size_t last = later.follows != nullptr ? std::min(later.follows->slots_end, cache_line) : cache_line - 1;
    prefetch_line<cache_level::second>(bytes_at(later.first));
    if (later.first % cache_line + last >= cache_line) prefetch_line<cache_level::second>(bytes_at(later.first + last));
    prefetch_line(later.words);
  };
  while (!indices.empty()) {
    const std::span<const frame> some = graph_.frames.contiguous(indices);
    const frame* const end = std::to_address(some.end());
    std::ranges::for_each(some.first(std::min<std::size_t>(some.size(), distance)), fetch);
    for (const frame* next = some.data(); next != end; ++next, ++indices.begin) {
      prefetch_line<cache_level::second>(next + 3 * distance);
      if (end - next > distance) fetch(next[distance]);
      if (!has_same_slots(*next) && !is_unchanged(*next, indices.begin)) return false;
    }
  }
  return true;
}

bool is_unchanged(const object_graph& walked, const memory_source& source, const context& objects) {
  FERRY_ASSERT(source.way_of_reading() == memory_source::reading::in_place);
  const trace_range traced("ferry: check");
  std::atomic<bool> same{true};
  frame_replay callers(walked, source, objects);  // on the stack, so a check on one thread does not allocate it
  // Each is made by its own thread, so malloc keeps them apart.
  std::array<std::unique_ptr<frame_replay>, most_threads> helpers;
  std::size_t begin = 0;
  for (auto level = walked.stages.begin(); level != walked.stages.end() && same; begin = level++->end) {
    const std::size_t frames = level->end - begin;
    const std::size_t tasks = level->parallel ? std::min<std::size_t>(frames, 4 * most_threads) : 1;
    parallel_for(tasks, [&](std::size_t task, unsigned worker) {
      if (!same) return;
      const range share = share_of(frames, tasks, task);
      if (worker != 0 && !helpers[worker]) helpers[worker] = std::make_unique<frame_replay>(walked, source, objects);
      frame_replay& replay = worker == 0 ? callers : *helpers[worker];
      if (!replay.are_unchanged({begin + share.begin, begin + share.end})) same = false;
    });
  }
  return same;
}

}  // namespace ferry::detail
