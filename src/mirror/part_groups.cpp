#include "mirror/part_groups.hpp"

#include "mirror/history_check.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/planning.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>

namespace ferry::detail {
namespace {

/// What several groups lead to is walked and sent by each. These bound that work, on average for one part.
constexpr std::size_t most_edges_of_part = 64;
constexpr std::size_t most_bytes_of_part = 4 * kib;

struct needs_one_plan {};

/// Ends a group's walk at the first difference from the history, or once it has gone too far.
class group_check final : public edge_check {
 public:
  group_check(const transfer_history& history, std::size_t parts) noexcept
      : check_(history, history_check::duty::observe), most_edges_(parts * most_edges_of_part) {}

  [[nodiscard]] bool knows(const frame& found) const override {
    count(found.all_edges().size());
    return check_.knows(found);
  }
  std::string review(edge& found) const override {
    check_.review(found);
    count(1);
    return {};
  }
  [[nodiscard]] std::optional<slot_error> review_slots(const frame& visited, std::span<const edge> found,
                                                       range window) const override {
    static_cast<void>(check_.review_slots(visited, found, window));
    count(0);
    return std::nullopt;
  }

 private:
  void count(std::size_t edges) const {
    if (check_.saw_difference() || (edges_seen_ += edges) > most_edges_) throw needs_one_plan{};
  }

  history_check check_;
  std::size_t most_edges_;
  mutable std::atomic<std::size_t> edges_seen_{0};
};

planned_push plan_group(const mirror_call& call, std::span<const range> parts) {
  const std::optional<coverage> covered = cover_recorded_parts(call, parts, direction::up);
  if (!covered || !elements_cut_by(*covered, call.history().traits()).empty()) throw needs_one_plan{};
  const group_check check(call.history(), parts.size());
  object_graph walked = walk_for_push(call, *covered, call.host(), on_flaw::truncate, &check);
  sorted_blocks blocks(walked, covered->own_blocks);
  const shared_plan sent = plan_walk(call, *covered, std::move(walked), std::move(blocks), call.host(),
                                     on_flaw::truncate, call.history().may_be_shared(), &check);
  std::size_t bytes = 0;
  for (const segment& s : sent->segments()) bytes += s.size;
  if (sent->flawed() || bytes > parts.size() * most_bytes_of_part) throw needs_one_plan{};
  return {{sent}, {.moved = values_for_other_rules(call, *covered, *sent, flow::send, call.host())}};
}

}  // namespace

planned_push plan_in_groups(const mirror_call& call, std::span<const range> parts) try {
  constexpr std::size_t cost_of_part = 64;
  const std::size_t tasks = tasks_for(cost_of_part * parts.size());
  if (tasks == 1 || parts.size() == 1 || !call.state().growth.detached.empty()) return {};
  const trace_range traced("ferry: plan in groups");
  // Planning leaves the layout alone if it has a copy of the map.
  const address_map image = call.image();
  const mirror_call shared(call, image);
  std::vector<planned_push> groups(std::min<std::size_t>({tasks, parts.size(), thread_budget()}));
  parallel_for(groups.size(), [&](std::size_t index, unsigned) {
    const range share = share_of(parts.size(), groups.size(), index);
    groups[index] = plan_group(shared, sorted_parts(parts.subspan(share.begin, share.size())));
  });
  planned_push all;
  for (planned_push& group : groups) {
    std::ranges::move(group.plans, std::back_inserter(all.plans));
    std::ranges::move(group.change.moved, std::back_inserter(all.change.moved));
  }
  return all;
} catch (const needs_one_plan&) {
  return {};
}

}  // namespace ferry::detail
