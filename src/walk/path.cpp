#include "walk/path.hpp"

#include "support/text.hpp"
#include "walk/slot_visitor.hpp"

#include <optional>
#include <vector>

namespace ferry::detail {
namespace {

std::string member_text(const frame& holder, const edge& which, const path_context& names) {
  const bool flexible = has(which.flags, edge_flag::glued);  // its slot is only a stand-in
  std::string text = flexible ? "" : members_at(holder, which.slot, names);
  const bool has_name = which.kind != edge_kind::code && which.kind != edge_kind::displacement &&
                        which.entry != nullptr && *which.entry->member != '\0';
  return text.empty() && has_name ? std::string(".") + which.entry->member : text;
}

std::optional<edge> edge_leading_to(const frame& parent, const frame& child, address inside) {
  for (const edge& e : parent.all_edges()) {
    const bool its_table = !child.is_table() || child.origin->slot == e.slot;
    if (its_table && e.has_block() && has(e.flows, flow::structured) && e.bytes().contains(inside)) return e;
  }
  return std::nullopt;
}

frame_depth depth_of(const object_graph& walked, std::size_t index, frame_depths* known) {
  std::vector<std::size_t> way;
  for (; walked.frames[index].parent != frame::no_parent && (known == nullptr || !known->contains(index));
       index = walked.frames[index].parent) {
    way.push_back(index);
  }
  frame_depth depth = walked.frames[index].parent != frame::no_parent ? known->at(index) : frame_depth{};
  for (; !way.empty(); way.pop_back()) {
    if (depth.steps++ == steps_at_each_end) depth.first_folded = way.back();
    if (known != nullptr) known->emplace(way.back(), depth);
  }
  return depth;
}

std::string root_name(const frame& holder, address slot) {
  const edge_list edges = holder.edges_in({slot, slot + 1});
  return edges.empty() || edges[0].entry == nullptr ? "" : tidy_type_name(edges[0].entry->owner->name);
}

}  // namespace

std::string members_at(const frame& holder, address slot, const path_context& names) {
  const range wanted{slot, slot + 1};
  std::string found;
  std::string nearest;
  address least_distance = everything.end;
  std::optional<slot_visitor> namer;
  const auto on_slot = [&](const slot_found& one) {
    if (found.empty() && wanted.overlaps({one.where, one.where + one.size})) found = namer->members();
  };
  // A hidden pointer that is null, or one in a union that now holds something else, is not reported as a slot. It is
  // named after the nearest entry that may have such slots.
  const auto on_entry = [&](const entry_found& entry) {
    if (!entry.preview.dynamic) return true;
    if (slot - entry.where <= least_distance) {
      least_distance = slot - entry.where;
      nearest = namer->members();
    }
    return !entry.preview.reads_through_pointers;  // what the slot points to may be unsound
  };
  try {
    namer.emplace(names.objects, names.source, slot_handlers{.on_slot = on_slot, .on_entry = on_entry});
    if (holder.bytes().contains(slot)) namer->run(holder.clipped_to(wanted), wanted);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a rule that fails now must not hide the error being named
  }
  return found.empty() ? nearest : found;
}

std::string path_to_element(const object_graph& walked, std::size_t frame_index, address inside,
                            const path_context& names) {
  const frame_depth depth = depth_of(walked, frame_index, names.depths);
  std::string path;
  for (std::size_t steps = 0; walked.frames[frame_index].parent != frame::no_parent; ++steps) {
    const bool is_folded = steps == steps_at_each_end && depth.steps > 2 * steps_at_each_end;
    if (is_folded) frame_index = depth.first_folded;
    const frame& child = walked.frames[frame_index];
    const frame& parent = walked.frames[child.parent];
    if (!child.bytes().contains(inside)) inside = child.first;
    const std::optional<edge> way = edge_leading_to(parent, child, inside);
    if (!way) break;
    if (is_folded) {
      path.insert(0, folded_steps(depth.steps - 2 * steps_at_each_end));
    } else {
      if (has(way->flags, edge_flag::array))
        path.insert(0, "[" + std::to_string((inside - way->target) / child.seen_as->size) + "]");
      if (!parent.holds_root()) path.insert(0, member_text(parent, *way, names));
    }
    frame_index = child.parent;
    inside = way->slot;
  }

  const frame& seed = walked.frames[frame_index];
  if (walked.from_root) return root_name(seed, inside) + path;
  return (names.seed_path != nullptr ? (*names.seed_path)(inside) : tidy_type_name(seed.seen_as->name)) + path;
}

std::string path_to_slot(const object_graph& walked, std::size_t frame_index, address slot, const path_context& names) {
  const frame& holder = walked.frames[frame_index];
  std::string path = path_to_element(walked, frame_index, slot, names);
  if (walked.from_root && frame_index == 0) return path;
  const edge_list edges = holder.edges_in({slot, slot + 1});
  return path + (edges.empty() ? members_at(holder, slot, names) : member_text(holder, edges.front(), names));
}

error to_error(const slot_error& problem, const object_graph& walked, std::size_t frame_index,
               const path_context& names) {
  if (problem.members.empty())
    return {problem.code, path_to_slot(walked, frame_index, problem.slot, names), problem.problem};
  const bool at_root = walked.from_root && frame_index == 0;
  const std::string element = at_root ? "" : path_to_element(walked, frame_index, problem.slot, names);
  return {problem.code, element + problem.members, problem.problem};
}

}  // namespace ferry::detail
