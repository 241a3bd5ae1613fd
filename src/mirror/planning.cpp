#include "mirror/planning.hpp"

#include "plan/growth.hpp"
#include "support/collect.hpp"
#include "walk/replay.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::detail {
namespace {

using layers = transfer_history::layers;

/// Those bytes of a frame, for the sake of their slots alone.
coverage slots_of(const frame& seen, range bytes) {
  return {{seen.clipped_to(bytes)}, {bytes}, {bytes}, {block(bytes, flow::structured)}};
}

/// Adds the frames of a walk of seeds for the sake of their slots. The blocks that they lead to do not come with them.
void add_unfollowed(object_graph& walked, object_graph other) {
  for (std::size_t index = 0; index != other.frames.size(); ++index) walked.frames.push_back(other.frames[index]);
  walked.stages.push_back({walked.frames.size(), false});
  walked.edge_count += other.edge_count;
  walked.traits |= other.traits & ~graph_trait::flawed;
  std::ranges::move(other.storage, std::back_inserter(walked.storage));
}

/// Planning may merge the changes into the image's own layout, but leaves a copy of its map alone.
bool may_merge_changes(const mirror_call& call) noexcept { return &call.image() == &call.state().placed; }

shared_plan plan_within_image(const mirror_call& call, object_graph&& walked, sorted_blocks&& blocks,
                              const memory_source& source, on_flaw flaws) {
  // A link may point at an empty array that a part's walk does not visit, so one that the history has is accepted.
  const bool is_whole = walked.from_root;
  const auto as_recorded = [&](const edge& link) { return !is_whole && call.history().holds(link); };
  const function_ref<bool(const edge&)> excused = as_recorded;
  const auto to_device = [&](const code_table& table, address code) {
    return call.device_side().to.code().to_device(table, code);
  };
  const function_ref<address(const code_table&, address)> translate_code = to_device;
  const address_map& image = call.image();
  if (may_merge_changes(call) && walked.edge_count > image.held.runs().size() / 8) call.state().merge_changes();
  const auto excerpt = image.changes != nullptr ? std::optional(excerpt_for(walked, blocks, image)) : std::nullopt;
  const auto origin = call.state().history ? plan::lineage::later : plan::lineage::made_the_layout;
  return std::make_shared<const plan>(std::move(walked), std::move(blocks), origin,
                                      patch_settings{image.with(excerpt ? *excerpt : image.held), &translate_code,
                                                     call.names(&source), empty_pointers::distinct, flaws, &excused});
}

/// Where a part reaches bytes that the rest of the structure sees as other objects, their pointers must be translated
/// too, though not followed. Each coverage is one such range.
std::vector<coverage> other_views(const transfer_history& history, const plan& part, std::span<const range> shared) {
  const auto for_each_other_view = [&](range bytes, const auto& use) {
    const auto unless_seen_alike = [&](const plan& source, std::size_t index, range piece) {
      const frame& other = source.walked().frames[index];
      range unseen = other.bytes() & piece;
      interval_set seen_alike;
      part.for_each_frame_in(range(unseen), [&](std::size_t own) {
        const frame& visited = part.walked().frames[own];
        const range seen = visited.seen_as == other.seen_as ? visited.bytes() & part.walked().window_of(own) : range{};
        seen.contains(unseen) ? void(unseen = {}) : seen_alike.insert(seen);
      });
      if (unseen.empty() || source.repeats_dynamic_frame(other)) return;
      seen_alike.for_each_gap(unseen, [&](range gap) { use(other, gap); });
    };
    history.for_each_frame(bytes, unless_seen_alike, layers::reached);
  };

  std::vector<coverage> views;
  const std::span<const segment> all = part.segments_by_host();
  for (const range bytes : shared) {
    const segment* const first = first_ending_after<&segment::on_host>(all, bytes.begin);
    const std::span<const segment> some(
        first, std::ranges::lower_bound(first, std::to_address(all.end()), bytes.end, {}, &segment::host));
    // Most segments have none, and are passed over in parallel.
    const auto has_some = [&](const segment& s) {
      bool found = false;
      for_each_other_view(s.on_host() & bytes, [&](const frame&, range) { found = true; });
      return found;
    };
    for (const segment& s : those_where(some, has_some, 16)) {
      for_each_other_view(s.on_host() & bytes, [&](const frame& other, range piece) {
        if (views.empty() || views.back().parts[0] != piece) return views.push_back(slots_of(other, piece));
        views.back().frames.push_back(other.clipped_to(piece));
        views.back().windows.push_back(piece);
      });
    }
  }
  return views;
}

walk_policy policy_for(const mirror_call& call, const coverage& what, on_flaw flaws, const edge_check* compare_with) {
  walk_policy policy = call.policy(flaws, walk_depth::all, compare_with);
  if (what.is_whole()) policy.linked_const_blocks = {};  // the walk sees every link
  return policy;
}

}  // namespace

object_graph walk_from(const mirror_call& call, const coverage& what, memory_source& source, on_flaw flaws,
                       const edge_check* compare_with) {
  return walk({what.frames, what.windows, call.names().seed_path}, source, policy_for(call, what, flaws, compare_with));
}

object_graph walk_for_push(const mirror_call& call, const coverage& what, memory_source& source, on_flaw flaws,
                           const edge_check* compare_with) {
  const auto find = [&](const frame& wanted) {
    const frame* found = nullptr;
    const auto consider = [&](const plan& earlier, std::size_t index, range piece) {
      const frame& other = earlier.walked().frames[index];
      if (other.seen_as == wanted.seen_as && (other.bytes() & piece) == wanted.bytes()) found = &other;
    };
    call.history().for_each_frame(wanted.bytes(), consider, layers::reached);
    return found;
  };
  const function_ref<const frame*(const frame&)> recorded = find;
  walk_policy policy = policy_for(call, what, flaws, compare_with);
  if (!call.bounds().probes_held_memory) policy.recorded = &recorded;
  return walk({what.frames, what.windows, call.names().seed_path}, source, policy);
}

object_graph walk_host(const mirror_call& call) {
  host_memory source(call.bounds().mappings);
  return walk_from(call, cover_whole(call), source, on_flaw::truncate);
}

std::shared_ptr<revision> revision_for(const mirror_call& call, const object_graph& walked,
                                       std::span<const block> extra, std::span<const range> must_move) {
  image_state& state = call.state();
  if (!may_merge_changes(call) || !is_worth_revising(state.growth.revisable, walked)) return nullptr;
  state.merge_changes();
  return revise(state.growth.revisable, walked, state.held, extra, must_move);
}

sorted_blocks sort_held_blocks(const mirror_call& call, const coverage& what, const object_graph& walked) {
  std::shared_ptr<const revision> revised = revision_for(call, walked, what.own_blocks);
  return revised ? sorted_blocks(std::move(revised), walked) : sorted_blocks(walked, what.own_blocks);
}

shared_plan plan_walk(const mirror_call& call, const coverage& what, object_graph&& walked, sorted_blocks&& blocks,
                      memory_source& source, on_flaw flaws, std::span<const range> shared,
                      const edge_check* compare_with) {
  shared_plan made = plan_within_image(call, std::move(walked), std::move(blocks), source, flaws);
  const std::vector<coverage> views =
      what.is_whole() ? std::vector<coverage>() : other_views(call.history(), *made, shared);
  if (views.empty()) return made;

  object_graph again = walk_from(call, what, source, flaws, compare_with);
  std::vector<block> extra = what.own_blocks;
  for (const coverage& other : views) {
    add_unfollowed(again, walk({other.frames, other.windows, call.names().seed_path}, source,
                               call.policy(on_flaw::truncate, walk_depth::seeds, compare_with)));
    extra.push_back(other.own_blocks.front());
  }
  sorted_blocks all(again, extra);
  return plan_within_image(call, std::move(again), std::move(all), source, flaws);
}

shared_plan replan(const mirror_call& call, const coverage& what, memory_source& source, on_flaw flaws,
                   const edge_check* compare_with) {
  object_graph walked = walk_from(call, what, source, flaws, compare_with);
  sorted_blocks blocks = sort_held_blocks(call, what, walked);
  return plan_walk(call, what, std::move(walked), std::move(blocks), source, flaws, {&everything, 1}, compare_with);
}

shared_plan plan_unfollowed(const mirror_call& call, const coverage& what, memory_source& source,
                            const edge_check* compare_with) {
  object_graph walked;
  add_unfollowed(walked, walk({what.frames, {}, call.names().seed_path}, source,
                              call.policy(on_flaw::truncate, walk_depth::seeds, compare_with)));
  sorted_blocks blocks(walked, what.own_blocks);
  return plan_within_image(call, std::move(walked), std::move(blocks), source, on_flaw::truncate);
}

/// With `check_pointers` each block is probed by a walk, so no plan is taken on trust.
bool is_host_as_planned(const mirror_call& call) {
  const plan& current = *call.history().current();
  return !call.bounds().probes_held_memory && !current.flawed() && call.state().is_current_in_place &&
         is_unchanged(current.walked(), call.host(), call.objects());
}

shared_plan plan_of_host(const mirror_call& call) {
  return is_host_as_planned(call) ? call.history().current()
                                  : replan(call, cover_whole(call), call.host(), on_flaw::truncate);
}

}  // namespace ferry::detail
