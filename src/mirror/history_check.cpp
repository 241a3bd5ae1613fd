#include "mirror/history_check.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

bool is_frozen(const edge& e) noexcept { return has(e.flags, edge_flag::frozen); }

/// Whether a change to the slot would make the image and the host disagree on what is where. A change of function would
/// not.
bool matters(const edge& e) noexcept {
  return e.is_pointer() ? e.target != 0 || is_frozen(e)
                        : e.has_block() || has(e.flags, edge_flag::flawed | edge_flag::frozen);
}

bool differ_only_in_size(const edge& a, const edge& b) noexcept {
  return a.kind == b.kind && a.target == b.target && !has(a.flows ^ b.flows, flow::spare);
}

/// A rule that does not run, after a bad count, leaves its pointer unfollowed.
bool differ_only_in_being_followed(const edge& a, const edge& b) noexcept {
  return a.is_pointer() && b.is_pointer() && a.target == b.target &&
         (a.kind == edge_kind::link) != (b.kind == edge_kind::link);
}

/// Rounded sizes would often look the same.
std::string change_text(const edge& recorded, const edge& found) {
  const std::string from = "and so its block from " + std::to_string(recorded.size) + " B to ";
  return from + (has(found.flags, edge_flag::flawed) ? "a size that the image does not hold"
                                                     : std::to_string(found.size) + " B");
}

}  // namespace

std::string host_has(std::string_view change) {
  return "the host has " + std::string(change) +
         " since the last push or pull, and push() would discard the kernel's results; to save them, undo that and "
         "pull(), pull(part) what has not changed, or take a copy with ferry::fetch(get())";
}

std::string history_check::problem_unless_in_doubt(address slot, std::string problem) const {
  if (!history_.may_have_recounted()) return problem;
  const std::lock_guard lock(mutex_);
  doubts_.push_back({errc::shape_changed, slot, {}, std::move(problem)});
  return {};
}

bool history_check::knows(const frame& found) const {
  if (found.seen_as->dynamic) return false;  // a slot that it has lost shows in no edge
  const edge_list edges = found.all_edges();
  bool is_same = false;
  history_.for_each_frame(found.bytes(), [&](const plan& source, std::size_t index, range piece) {
    is_same =
        is_same || (piece == found.bytes() && std::ranges::equal(source.walked().frames[index].all_edges(), edges));
  });
  return is_same || std::ranges::all_of(edges, [&](const edge& e) { return history_.holds(e); });
}

std::string history_check::review(edge& found) const {
  std::optional<edge> same_target;
  bool identical = false;
  bool recorded = false;
  bool recorded_matters = false;
  bool rule_changed = found.kind == edge_kind::blank;
  history_.for_each_edge({found.slot, found.slot + 1}, [&](const edge& e) {
    identical = identical || e == found;
    // A flexible array borrows the slot of its header's first member.
    if (has(e.flags ^ found.flags, edge_flag::glued) || e.kind == edge_kind::exclusion) return;
    const bool replaced = is_frozen(e) != is_frozen(found);
    if (!replaced && differ_only_in_size(e, found) && (!same_target || e.size == found.size)) same_target = e;
    recorded = true;
    recorded_matters = recorded_matters || matters(e);
    rule_changed = rule_changed || e.kind == edge_kind::blank || differ_only_in_being_followed(e, found);
  });
  if (identical) return {};
  differs_.store(true, std::memory_order_relaxed);
  if (duty_ == duty::observe || !recorded) return {};

  if (same_target) {
    if (same_target->size == found.size && !has(same_target->flags ^ found.flags, edge_flag::flawed)) return {};
    std::string problem =
        duty_ == duty::enforce ? host_has("changed the count, " + change_text(*same_target, found) + ",") : "";
    // Objects that the larger count adds have not come back yet, so they must not be read.
    if (has(found.flows, flow::structured) && found.size > same_target->size) {
      found.size = same_target->size;
      held_back_.store(true, std::memory_order_relaxed);
    }
    // No transfer changes a count that lies in the slot itself.
    bool has_ends = found.kind == edge_kind::pointer_and_ends;
    const address last = found.slot + 2 * sizeof(address);
    history_.for_each_edge({last, last + 1}, [&](const edge& e) { has_ends = has_ends || e.is_room(); });
    return problem.empty() || has_ends ? problem : problem_unless_in_doubt(found.slot, problem);
  }
  if (duty_ != duty::enforce || (!matters(found) && !recorded_matters)) return {};
  if (rule_changed) return problem_unless_in_doubt(found.slot, host_has("changed the count or the condition"));
  return host_has(is_frozen(found) && !found.has_block() && found.kind != edge_kind::code ? "changed the container"
                                                                                          : "changed the pointer");
}

std::optional<slot_error> history_check::review_slots(const frame& visited, std::span<const edge> found,
                                                      range window) const {
  std::optional<slot_error> refused;
  const auto review_slot = [&](const edge& e, bool exists) {
    if (refused || !contradicts_history(e.slot, *visited.seen_as, exists)) return;
    differs_.store(true, std::memory_order_relaxed);
    if (duty_ != duty::enforce || !matters(e)) return;
    std::string problem = host_has("set or cleared the pointer, or changed the tag that selects it,");
    // A transfer that had overwritten the pointer would have amended the history.
    const bool overwritten = e.is_pointer() && load_word(bytes_at(e.slot)) != e.target;
    if (!overwritten) problem = problem_unless_in_doubt(e.slot, problem);
    if (!problem.empty()) refused = slot_error{errc::shape_changed, e.slot, {}, problem};
  };
  history_.for_each_edge(visited.bytes() & window, [&](const edge& recorded) {
    if (!std::ranges::binary_search(found, recorded.slot, {}, &edge::slot)) review_slot(recorded, false);
  });
  for (const edge& e : found) review_slot(e, true);
  return refused;
}

/// Whether the element was walked through that view, and never with this answer to whether the slot exists.
bool history_check::contradicts_history(address slot, const view& seen_as, bool exists) const {
  bool walked = false;
  bool agrees = false;
  history_.for_each_frame({slot, slot + 1}, [&](const plan& source, std::size_t index, range piece) {
    const frame& earlier = source.walked().frames[index];
    if (earlier.seen_as != &seen_as || earlier.is_spare() || !source.walked().window_of(index).contains(slot)) return;
    walked = true;
    agrees = agrees || earlier.edges_in(piece).empty() != exists;
  });
  return walked && !agrees;
}

}  // namespace ferry::detail
