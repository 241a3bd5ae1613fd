#include "mirror/moved_counts.hpp"

#include "mirror/element_rules.hpp"
#include "mirror/stale_spare.hpp"
#include "mirror/transferred_host.hpp"
#include "walk/host_memory.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

/// Whether a pull leaves that slot's rule with the answer that it has now. The host may have changed the slot since the
/// last push, so the image's bounds do not apply.
bool keeps_its_answer(const mirror_call& call, const frame& element, address slot, const memory_source& after) try {
  const host_memory unbounded(call.bounds().mappings);
  const walk_policy policy = call.policy(on_flaw::truncate, walk_depth::seeds);
  const auto edges_in = [&](const memory_source& source) {
    copy_buffer room;
    checking_visitor rules(unbounded, policy);
    rules.evaluate(element, element.bytes(), source.read(element.bytes(), room));
    const auto found = std::ranges::equal_range(rules.edges(), slot, {}, &edge::slot);
    return std::vector<edge>(found.begin(), found.end());
  };
  return edges_in(unbounded) == edges_in(after);
} catch (const slot_error&) {
  return false;
}

std::shared_ptr<const moved_bytes> values_of(range bytes, const memory_source& from, copy_buffer& room) {
  room.reuse();
  auto saved = std::make_shared<moved_bytes>(moved_bytes{bytes.begin, std::vector<std::byte>(bytes.size())});
  const address values = address_of(from.read(bytes, room).raw);
  copy_racing_bytes(saved->values.data(), {values, values + bytes.size()});
  return saved;
}

}  // namespace

void refuse_overrun(const mirror_call& call, const edge& e, const char* side) {
  if (!has(e.flags, edge_flag::flawed) || has(e.flags, edge_flag::frozen)) return;
  bool was_sound = false;
  call.history().for_each_edge({e.slot, e.slot + 1}, [&](const edge& recorded) {
    was_sound = was_sound || (recorded.kind == e.kind && !has(recorded.flags, edge_flag::flawed));
  });
  if (!was_sound || e.kind == edge_kind::blank) return;
  throw error(errc::shape_changed, call.history().path_of_slot(e.slot, call.objects()),
              std::string("moving only this part would leave ") + side +
                  " with a count beyond this array; move the whole object, or the pointer and its count together");
}

void resolve_doubts(const mirror_call& call, const history_check& check, const plan& found) {
  if (check.doubts().empty()) return;
  const transferred_host transferred(call);
  element_rules as_transferred(call, transferred);
  element_rules on_host(call, call.host());
  std::vector<slot_error> doubts(check.doubts().begin(), check.doubts().end());
  std::ranges::sort(doubts, {}, &slot_error::slot);
  for (const slot_error& doubt : doubts) {
    const range at{doubt.slot, doubt.slot + 1};
    const auto edges_at_slot = [&](element_rules& rules, const frame& holder) {
      return std::ranges::equal_range(rules.edges_of(holder.clipped_to(at)), doubt.slot, {}, &edge::slot);
    };
    // After a tag has moved without its union, the two sides hold other bits there.
    const auto have_same_rule = [](const edge& a, const edge& b) {
      return a.is_pointer() != b.is_pointer() ? false : a.target != b.target || a == b;
    };
    found.for_each_frame_in(at, [&](std::size_t index) {
      const frame& holder = found.walked().frames[index];
      if (holder.is_spare() ||
          std::ranges::equal(edges_at_slot(as_transferred, holder), edges_at_slot(on_host, holder), have_same_rule))
        return;
      if (!as_transferred.was_reached()) return;  // a kernel has cut the row off, so its count no longer matters
      throw error(
          doubt.code, call.history().path_of_slot(doubt.slot, call.objects()),
          doubt.problem +
              ". If instead a part held only some of what this count depends on, pull the rest as a part first");
    });
  }
}

bool is_plain_array(const edge& e) noexcept {
  return (e.kind == edge_kind::pointer || e.kind == edge_kind::block) && e.target != 0 &&
         !has(e.flows, flow::structured) && !has(e.flags, edge_flag::frozen);
}

pointer_set recounted_arrays(const mirror_call& call, const object_graph& on_host, const pointer_set& recorded,
                             function_ref<bool(const edge&)> has_tail) {
  std::vector<edge> found;
  std::optional<transferred_host> transferred;
  std::optional<element_rules> as_transferred;
  for (std::size_t index = on_host.first_in_image(); index != on_host.frames.size(); ++index) {
    const frame& holder = on_host.frames[index];
    for (edge e : holder.all_edges()) {
      const std::optional<std::size_t> old_size = is_plain_array(e) ? recorded.size_at(e) : std::nullopt;
      if (!old_size || ((*old_size == e.size || call.history().holds(e)) && !has_tail(e))) continue;
      if (!transferred) as_transferred.emplace(call, transferred.emplace(call));
      const std::span<const edge> now = as_transferred->edges_of(holder.clipped_to({e.slot, e.slot + 1}));
      // After a flaw, as where the host has replaced another member's memory, the rule has not run in full.
      const auto is_in_doubt = [&](const edge& other) {
        return other.slot == e.slot && (other.kind == edge_kind::link || has(other.flags, edge_flag::flawed));
      };
      if (std::ranges::any_of(now, is_in_doubt)) continue;
      // A kernel's own lower count takes nothing away before it is pulled.
      e.size = std::max(pointer_set({now.begin(), now.end()}).size_at(e).value_or(*old_size),
                        std::min<std::size_t>(e.size, *old_size));
      found.push_back(e);
    }
  }
  // Owners that share a table each give its rows a count, and the greatest holds.
  const pointer_set recounted(found);
  for (std::size_t index = on_host.first_in_image(); !found.empty() && index != on_host.frames.size(); ++index) {
    for (edge e : on_host.frames[index].all_edges()) {
      const std::optional<std::size_t> size = is_plain_array(e) ? recounted.size_at(e) : std::nullopt;
      if (!size || *size >= e.size) continue;
      e.size = std::min<std::size_t>(e.size, *recorded.size_at(e));
      found.push_back(e);
    }
  }
  return pointer_set(std::move(found));
}

moved_values check_pulled_counts(const mirror_call& call, const coverage& part, const memory_source& after) {
  const transfer_history& history = call.history();
  const auto is_recorded = [&](const edge& e) { return history.holds(e); };
  moved_values beside_counts;
  copy_buffer room;
  element_rules on_host(call, after);
  for (const frame& element : elements_cut_by(part)) {
    const std::span<const edge> edges = on_host.edges_of(element);
    for (const edge& e : edges) {
      if (has(e.flags, edge_flag::flawed) && !keeps_its_answer(call, element, e.slot, after))
        refuse_overrun(call, e, "the host");
    }
    mark_stale_spare(call, on_host.spare_arrays());
    // If its rules still give the recorded edges on the host, the host has not changed what they read. That shows
    // nothing about the values that other objects' rules read, so it is not saved if there may be any.
    if (std::ranges::all_of(edges, is_recorded) || has(history.traits(), graph_trait::reads_outer) ||
        call.state().named.overlaps(element.bytes()) ||
        !std::ranges::all_of(element_rules(call, call.host()).edges_of(element), is_recorded))
      continue;
    history.moved().for_each_gap(element.bytes(),
                                 [&](range gap) { beside_counts.push_back(values_of(gap, after, room)); });
  }
  return beside_counts;
}

/// Leaving bytes out is safe. The device's then stand for them, and differ only if a kernel changes them again.
moved_values values_for_other_rules(const mirror_call& call, const coverage& part, const plan& moved, flow flows,
                                    const memory_source& from, std::span<const range> also_moved) {
  moved_values all;
  const graph_trait traits = call.history().traits();
  if (!has(traits, graph_trait::data_dependent)) return all;
  const flow read_from_afar =
      only_if(has(traits, graph_trait::reads_outer), flow::structured) |
      only_if(has(traits, graph_trait::reads_through_pointers), flow::structured | flow::rule_input);
  const flow read_in_part = read_from_afar | only_if(!elements_cut_by(part).empty(), flow::structured);
  copy_buffer room;
  const auto save = [&](const segment& s, flow readable) {
    if (has(s.flows, flows) && has(s.flows, readable)) all.push_back(values_of(s.on_host(), from, room));
  };
  for (const range bytes : also_moved) {
    moved.for_each_segment_in(bytes, [&](segment s) {
      if (has(s.flows, flows)) return;
      s.flows = s.flows | flows;
      save(s, call.history().moved().overlaps(s.on_host()) ? ~flow::none : read_from_afar);
    });
  }
  if (read_from_afar != flow::none) {
    for (const segment& s : moved.segments()) save(s, read_from_afar);
  }
  for (const range own : part.parts)
    moved.for_each_segment_in(own, [&](const segment& s) { save(s, read_in_part & ~read_from_afar); });
  // What earlier transfers saved of these bytes is out of date.
  if (call.history().moved().empty()) return all;
  for (const segment& s : moved.segments()) {
    call.history().moved().for_each(s.on_host(),
                                    [&](range piece, const auto&) { save(s.clipped_to(piece), ~read_from_afar); });
  }
  return all;
}

}  // namespace ferry::detail
