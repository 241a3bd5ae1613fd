#include "mirror/link_targets.hpp"

#include "core/collect_from_edges.hpp"
#include "mirror/planning.hpp"
#include "plan/patches.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

namespace ferry::detail {
namespace {

struct doubtful_link {
  address target;
  address slot;
  std::size_t frame_index;
};

/// The links that lead into none of the plan's segments, nor to the end of one.
std::vector<doubtful_link> links_outside(const plan& next) {
  const object_graph& walked = next.walked();
  std::vector<doubtful_link> found;
  std::mutex mutex;
  walked.in_parallel([&](range share) {
    range latest;
    for (std::size_t index = share.begin; index < std::min<std::size_t>(share.end, walked.followed_count); ++index) {
      const frame& holder = walked.frames[index];
      if (holder.follows != nullptr && !holder.follows->has_links) continue;
      for (const edge& e : holder.all_edges()) {
        if (!e.is_plain_link() || e.target == 0 || latest.contains(e.target)) continue;
        if (index >= walked.seed_count && walked.frames[holder.parent].first == e.target) continue;
        const segment* holding = next.segment_at(e.target);
        if (holding != nullptr || (holding = next.segment_at(e.target - 1)) != nullptr) {
          latest = holding->on_host();
        } else {
          const std::lock_guard lock(mutex);
          found.push_back({e.target, e.slot, index});
        }
      }
    }
  });
  return found;
}

}  // namespace

void require_live_link_targets(const mirror_call& call, const plan& next, function_ref<bool(address)> is_in_rest) {
  if (!has(next.walked().traits, graph_trait::has_links)) return;
  std::vector<doubtful_link> links = links_outside(next);
  // Planning has judged those that lead to nothing in the image.
  std::erase_if(links, [&](const doubtful_link& one) {
    return call.image().run_at(one.target) == nullptr || is_in_rest(one.target);
  });
  if (links.empty()) return;

  // A link may also equal a pointer that has a count of zero, or lead between the rows of a pitched array.
  std::ranges::sort(links, {}, &doubtful_link::target);
  const auto if_has_a_target = [&](const edge& e, const auto& emit) {
    if (!e.has_block() && !e.is_empty_array() && e.kind != edge_kind::bridge) return;
    const auto first = std::ranges::lower_bound(links, e.target, {}, &doubtful_link::target);
    if (first != links.end() && first->target <= e.bytes().end) emit(range{e.target, e.bytes().end + 1});
  };
  const buffer<range> live = next.walked().from_root ? collect_from_edges<range>(next.walked(), if_has_a_target)
                                                     : collect_from_edges<range>(walk_host(call), if_has_a_target);
  const std::span<const range> merged(live.data(), merge_ranges(live));
  std::erase_if(links, [&](const doubtful_link& one) {
    return !ranges_overlapping(merged, {one.target, one.target + 1}).empty();
  });
  if (links.empty()) return;
  const doubtful_link first =
      std::ranges::min(links, {}, [](const doubtful_link& one) { return std::pair(one.frame_index, one.slot); });
  throw dangling_link_error(path_to_slot(next.walked(), first.frame_index, first.slot, call.names()), first.target);
}

}  // namespace ferry::detail
