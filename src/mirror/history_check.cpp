#include "mirror/history_check.hpp"

#include <algorithm>
#include <optional>

namespace ferry::detail {
namespace {

/// Whether a change to the slot would make the image and the host disagree on what is where.
bool matters(const edge& e) noexcept {
  if (e.kind == edge_kind::link) return e.target != 0;
  return e.has_block() || e.kind == edge_kind::constant || has(e.flags, edge_flag::flawed) ||
         (e.kind == edge_kind::code && has(e.flags, edge_flag::frozen));
}

/// Even an empty container matters if a union's other member takes its place, since a pull keeps the host's words.
bool is_frozen(const edge& e) noexcept { return has(e.flags, edge_flag::frozen); }

bool differ_only_in_size(const edge& a, const edge& b) noexcept {
  return a.kind == b.kind && a.target == b.target && !has(a.flows ^ b.flows, flow::spare);
}

/// Rounded sizes would often look the same.
std::string change_text(const edge& recorded, const edge& found) {
  const std::string from = "from " + std::to_string(recorded.size) + " B to ";
  return from + (has(found.flags, edge_flag::flawed) ? "a size that the image does not hold"
                                                     : std::to_string(found.size) + " B");
}

}  // namespace

std::string history_check::review(edge& found, const frame_visitor& by) const {
  std::optional<edge> same_target;
  bool identical = false;
  bool recorded = false;
  bool recorded_matters = false;
  bool recorded_blank = false;
  history_.for_each_edge({found.slot, found.slot + 1}, [&](const edge& e) {
    identical = identical || e == found;
    // A flexible array borrows the slot of its header's first member.
    if (has(e.flags ^ found.flags, edge_flag::glued)) return;
    const bool replaced = is_frozen(e) != is_frozen(found) || (is_frozen(e) && e.kind != found.kind);
    if (!replaced && differ_only_in_size(e, found) && (!same_target || e.size == found.size)) same_target = e;
    recorded = true;
    recorded_matters = recorded_matters || matters(e) || replaced;
    recorded_blank = recorded_blank || e.kind == edge_kind::blank;
  });
  if (identical) return {};
  differs_.store(true, std::memory_order_relaxed);
  if (duty_ == duty::observe || !recorded) return {};

  if (same_target) {
    if (same_target->size == found.size && !has(same_target->flags ^ found.flags, edge_flag::flawed)) return {};
    // No transfer changes the size of a host's vector.
    if (duty_ == duty::enforce &&
        (found.kind == edge_kind::vector || !explained_by_partial_transfer(found, by.current(), by.consulted()))) {
      return host_has("changed the count, " + change_text(*same_target, found) + ",");
    }
    // Objects that the larger count adds have not come back yet, so they must not be read.
    if (has(found.flows, flow::structured)) found.size = std::min<std::uint64_t>(found.size, same_target->size);
    return {};
  }
  if (duty_ != duty::enforce || (!matters(found) && !recorded_matters)) return {};
  const bool condition_changed = recorded_blank || found.kind == edge_kind::blank;
  if (condition_changed && explained_by_partial_transfer(found, by.current(), by.consulted())) return {};
  return host_has(found.kind == edge_kind::constant ? "changed the container" : "changed the pointer");
}

std::optional<address> history_check::review_slots(std::span<const edge> found, range window,
                                                   const frame_visitor& by) const {
  const frame& visited = by.current();
  std::optional<address> refused;
  const auto judge = [&](const edge& e, bool exists) {
    if (refused || !contradicts_record(e.slot, *visited.seen_as, exists)) return;
    differs_.store(true, std::memory_order_relaxed);
    if (duty_ != duty::enforce || !(matters(e) || is_frozen(e))) return;
    std::vector<range> consulted = by.consulted();
    consulted.push_back(visited.clipped_to({e.slot, e.slot + 1}).bytes());
    // A transfer that had overwritten the pointer would have amended the record.
    const bool overwritten = e.is_pointer() && by.load(bytes_at(e.slot)) != e.target;
    if (overwritten || !explained_by_partial_transfer(e, visited, consulted)) refused = e.slot;
  };
  history_.for_each_edge(visited.bytes() & window, [&](const edge& recorded) {
    if (!std::ranges::binary_search(found, recorded.slot, {}, &edge::slot)) judge(recorded, false);
  });
  for (const edge& e : found) judge(e, true);
  return refused;
}

/// Whether the element was walked through that view, and never with this answer to whether the slot exists.
bool history_check::contradicts_record(address slot, const view& seen_as, bool exists) const {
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

/// A count in the slot's own object is known exactly. One that lies elsewhere is taken to have moved if a partial
/// transfer moved an object that the rule consulted, or a block that such an object points to.
bool history_check::explained_by_partial_transfer(const edge& found, const frame& holder,
                                                  std::span<const range> consulted) const {
  if (history_.was_recounted(found.slot)) return true;
  if (has(found.flags, edge_flag::frozen) && found.kind == edge_kind::vector) return false;
  bool explained = false;
  for (const range object : consulted) {
    explained = explained || (!holder.bytes().contains(object.begin) && history_.was_moved(object));
    if (explained) break;
    history_.for_each_edge(object, [&](const edge& e) {
      const bool leads_here = e.slot == found.slot || e.bytes().contains(found.slot);
      explained = explained || (e.has_block() && !leads_here && history_.was_moved(e.bytes()));
    });
  }
  if (explained) {
    const std::lock_guard lock(mutex_);
    doubtful_.push_back(found.slot);
  }
  return explained;
}

}  // namespace ferry::detail
