#include "mirror/path_matcher.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {

path_matcher::path_matcher(const object_graph& walked, const transfer_history& history, const address_map& image,
                           const detached_pointers& detached, std::vector<char> wanted)
    : walked_(walked), history_(history), image_(image), detached_(detached), origins_(wanted.size()) {
  const auto note_nodes = [&](const object_graph& graph) {
    for (const view_use& use : graph.uses) {
      if (use.from == use.to || use.to->stable == stable_address::of_elements) node_views_.insert(use.to);
    }
  };
  note_nodes(walked);
  note_nodes(history.current()->walked());
  for (std::size_t index = wanted.size(); index-- > walked.seed_count;) {
    const frame& next = walked.frames[index];
    if (wanted[index] != 0) wanted[next.parent] = 1;
    if (next.seen_as->stable != stable_address::of_targets) continue;
    for (const edge& e : next.all_edges()) stable_blocks_.insert(e.bytes());
  }
  for (std::size_t index = 0; index != wanted.size(); ++index) {
    if (wanted[index] != 0) origins_[index] = find_origin(index);
  }
}

std::optional<path_matcher::match> path_matcher::counterpart(std::size_t index, const edge& e) const {
  const std::optional<match> found = at_same_slot(index, e);
  return found || !e.is_out() ? found : across_its_owner(index, e);
}

/// 0 if the slot's object is new.
address path_matcher::old_slot(std::size_t index, address slot) const noexcept {
  const address old = origins_[index].bytes.begin + (slot - walked_.frames[index].first);
  return origins_[index].bytes.contains(old) ? old : 0;
}

std::optional<path_matcher::match> path_matcher::at_same_slot(std::size_t index, const edge& e) const {
  const address slot = old_slot(index, e.slot);
  std::optional<match> found;
  if (slot == 0) return found;
  const detached_memory* within = origins_[index].within;
  if (const auto pointer = detached_.find(slot); within == nullptr && pointer != detached_.end()) {
    if (history_.holds(pointer->second.pointer)) within = pointer->second.below.get();
  }
  const auto consider = [&](const match& old) {
    const edge& other = old.recorded;
    const bool is_alike = other.kind == e.kind && !has(other.flows ^ e.flows, flow::spare | flow::structured);
    // After a bad count the rule of a scratch array has not run, so its size is not known.
    const bool may_be_unsized = e.kind == edge_kind::scratch && has(history_.traits(), graph_trait::flawed);
    if (is_alike && (found ? other.size > found->recorded.size : other.size != 0 || may_be_unsized)) found = old;
  };
  // The rows of a pitched array correspond by their distance from the first.
  const edge_list at_slot = walked_.frames[index].edges_in({e.slot, e.slot + 1});
  const bool is_row = e.kind == edge_kind::block && at_slot[at_slot.size() - 1].kind == edge_kind::bridge;
  const address from_first_row = e.target - at_slot.front().target;
  if (within != nullptr) {
    const std::span<const placed_edge> all = within->edges_in({slot, slot + 1});
    for (const auto& [other, offsets] : all) {
      if (!is_row || other.target - all.front().recorded.target == from_first_row) consider({other, within, offsets});
    }
    return found;
  }
  const auto consider_recorded = [&](const edge& other) { consider({other}); };
  const auto consider_row = [&](const plan& source, std::size_t holder, range piece) {
    const edge_list rows = source.walked().frames[holder].edges_in(piece);
    if (!rows.empty()) for_each_with_target(rows, rows.front().target + from_first_row, consider_recorded);
  };
  is_row ? history_.for_each_frame({slot, slot + 1}, consider_row)
         : history_.for_each_edge({slot, slot + 1}, consider_recorded);
  return found;
}

/// For `out` elements that have moved between a block and the object that points to them, as a string's text does.
std::optional<path_matcher::match> path_matcher::across_its_owner(std::size_t index, const edge& e) const {
  std::optional<match> found;
  const auto take_if_out = [&](address slot, edge_kind kind) {
    history_.for_each_edge({slot, slot + 1}, [&](const edge& old) {
      if (old.kind == kind && old.is_out()) found = match{old};
    });
  };
  if (origins_[index].within != nullptr) return found;
  if (e.kind == edge_kind::exclusion) {
    const frame& holder = walked_.frames[index];
    for (const edge& link : holder.edges_in({holder.clipped_to(e.bytes()).first, e.slot})) {
      if (link.kind == edge_kind::link && link.target == e.target)
        take_if_out(old_slot(index, link.slot), edge_kind::pointer);
    }
  } else if (const address slot = old_slot(index, e.slot); slot != 0) {
    history_.for_each_edge({slot, slot + 1}, [&](const edge& link) {
      if (link.kind == edge_kind::link) take_if_out(link.target, edge_kind::exclusion);
    });
  }
  return found;
}

path_matcher::origin path_matcher::find_origin(std::size_t index) {
  const frame& child = walked_.frames[index];
  const range in_place{child.first, everything.end};
  if (index < walked_.seed_count) return {in_place};
  const std::optional<edge> way = edge_to(child);
  const bool is_node = way && !has(way->flags, edge_flag::array) && node_views_.contains(child.seen_as);
  if (is_node || stable_blocks_.overlaps(child.bytes())) {
    if (const std::optional<origin> unmoved = same_address(child)) return *unmoved;
  }
  std::optional<match> old;
  if (way) old = counterpart(child.parent, *way);
  if (old && !is_node) {
    const range bytes{old->recorded.target + (child.first - way->target), old->recorded.bytes().end};
    // The elements that this path led to are still in use at their own address, so these ones are new.
    if (old->within == nullptr && stable_blocks_.overlaps(bytes)) return {};
    return {bytes, origins_[child.parent].by_address, old->within};
  }
  if (was_there(child, {child.first, child.first + 1})) return {in_place, true};
  // A new node takes over only from one that has left.
  return old && old->within == nullptr ? origin{old->recorded.bytes(), true} : origin{};
}

/// A parent's children come in the order of its edges, so the search goes on from the last.
std::optional<edge> path_matcher::edge_to(const frame& child) {
  const edge_list edges = walked_.frames[child.parent].all_edges();
  if (std::exchange(last_parent_, child.parent) != child.parent) last_edge_ = 0;
  for (std::size_t tried = 0; tried != edges.size(); ++tried, last_edge_ = (last_edge_ + 1) % edges.size()) {
    const edge e = edges[last_edge_];
    if (e.has_block() && has(e.flows, flow::structured) && e.bytes().contains(child.first)) return e;
  }
  return std::nullopt;
}

/// Whether the history has objects like the frame's in those bytes. One kind of node may have several views.
bool path_matcher::was_there(const frame& visited, range bytes) const {
  const view& now = *visited.seen_as;
  bool found = false;
  history_.for_each_frame(bytes, [&](const plan& source, std::size_t index, range) {
    const view& old = *source.walked().frames[index].seen_as;
    found = found || &old == &now ||
            (old.stable == stable_address::of_elements && now.stable == old.stable && old.size == now.size);
  });
  return found;
}

/// The origin of objects that keep their addresses, unless they are new.
std::optional<path_matcher::origin> path_matcher::same_address(const frame& visited) const {
  const range in_place{visited.first, everything.end};
  const range start{visited.first, visited.first + 1};
  const auto lies_below = [&](const placed_edge& e) { return !detached_.contains(e.recorded.slot); };
  // The image still holds a detached object that some link leads to, but not what that object leads to.
  if (!image_.holds(start) || detached_offsets_.overlaps(image_.offsets_of(start))) {
    for (const detached_memory* memory : detached_memory_) {
      if (std::ranges::any_of(memory->edges_in(visited.bytes()), lies_below)) return origin{in_place, false, memory};
    }
  }
  return was_there(visited, visited.bytes()) ? std::optional(origin{in_place}) : std::nullopt;
}

}  // namespace ferry::detail
