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
  const bool has_name = which.kind != edge_kind::code && which.entry != nullptr && *which.entry->member != '\0';
  return text.empty() && has_name ? std::string(".") + which.entry->member : text;
}

std::optional<edge> edge_leading_to(const frame& parent, const frame& child, address inside) {
  for (const edge& e : parent.all_edges()) {
    const bool its_table = !child.is_table() || child.origin->slot == e.slot;
    if (its_table && e.has_block() && has(e.flows, flow::structured) && e.bytes().contains(inside)) return e;
  }
  return std::nullopt;
}

/// From a parent's slot to the element of its child that the path goes through.
struct hop {
  std::size_t parent;
  edge way;
  std::size_t index;
};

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
  std::vector<hop> nearest;  // from the element upwards
  std::vector<hop> farthest(steps_at_each_end);
  std::size_t steps = 0;
  for (; walked.frames[frame_index].parent != frame::no_parent; ++steps) {
    const frame& child = walked.frames[frame_index];
    if (!child.bytes().contains(inside)) inside = child.first;
    const std::optional<edge> way = edge_leading_to(walked.frames[child.parent], child, inside);
    if (!way) break;
    const hop next{child.parent, *way, (inside - way->target) / child.seen_as->size};
    if (steps < steps_at_each_end) {
      nearest.push_back(next);
    } else {
      farthest[steps % steps_at_each_end] = next;
    }
    frame_index = child.parent;
    inside = way->slot;
  }

  const frame& seed = walked.frames[frame_index];
  std::string path;
  if (walked.from_root) {
    path = root_name(seed, inside);
  } else {
    path = names.seed_path != nullptr ? (*names.seed_path)(inside) : tidy_type_name(seed.seen_as->name);
  }
  const auto append = [&](const hop& h) {
    if (!walked.from_root || h.parent != 0) path += member_text(walked.frames[h.parent], h.way, names);
    if (has(h.way.flags, edge_flag::array)) path += "[" + std::to_string(h.index) + "]";
  };
  std::size_t step = steps;
  for (; step > nearest.size() && steps - step < steps_at_each_end; --step)
    append(farthest[(step - 1) % steps_at_each_end]);
  if (step > nearest.size()) path += folded_steps(step - nearest.size());
  for (step = nearest.size(); step != 0; --step) append(nearest[step - 1]);
  return path;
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
  const bool at_root = walked.from_root && frame_index == 0;
  const std::string element = at_root ? "" : path_to_element(walked, frame_index, problem.slot, names);
  return {problem.code, element + problem.members, problem.problem};
}

}  // namespace ferry::detail
