// The calls that <ferry/fetch.hpp> makes. Both walk the device's memory. `fetch` then plans a clone as a mirror plans
// its image, with the device in the host's place.
#include <ferry/fetch.hpp>

#include "fetch/device_source.hpp"
#include "fetch/flaws.hpp"
#include "plan/write_image.hpp"
#include "support/trace.hpp"

#include <functional>
#include <new>
#include <utility>

namespace ferry::detail {
namespace {

[[noreturn]] void throw_no_room_for_copies() {
  throw error(errc::out_of_memory, {},
              "the host has no room for a copy of the structure; skip() members, or take one member at a time");
}

cloned empty_object() {
  cloned made{clone_memory(1, alignof(std::max_align_t))};
  made.root = made.memory.data();
  return made;
}

void throw_first_flaw(const object_graph& walked, const device_source& memory, const path_context& names) {
  const std::vector<flaw> flaws = all_flaws(walked, memory, scratch_memory::ignored);
  if (!flaws.empty()) throw to_error(flaws.front().problem, walked, flaws.front().frame_index, names);
}

}  // namespace

cloned fetch_from(roots from, const options& settings) try {
  const trace_range traced("ferry: fetch");
  const mapping_probe mappings;
  device_source memory(open_device(settings.device), settings.stream, mappings);
  const path_context names{settings.context, &memory};
  object_graph walked = memory.walk_from(from, settings.context);
  // The search for flaws reads every edge, so it waits for a sign of one.
  if (!walked.flaws.empty() || memory.allocations().has_met_host_only_memory() || !memory.inputs().wild_links().empty())
    throw_first_flaw(walked, memory, names);

  sorted_blocks blocks(walked, {});
  const layout held = lay_out(blocks, walked, names);
  if (held.runs().empty()) return walked.frames[0].all_edges().front().is_to_empty_object() ? empty_object() : cloned{};
  const std::size_t size = held.span_of_runs().end;  // scratch would lie beyond
  // The last object may be copied whole, tail padding and all.
  cloned made{clone_memory(align_up(size, held.alignment()), held.alignment())};
  const address_map placed{held, address_of(made.memory.data())};

  bool has_wild_link = false;
  const auto note_if_wild = [&](const edge& link) {
    const bool is_wild = check_link(link, memory).has_value();
    has_wild_link = has_wild_link || is_wild;
    return is_wild;
  };
  const function_ref<bool(const edge&)> excused = note_if_wild;
  const plan planned(std::move(walked), std::move(blocks), plan::lineage::made_the_layout,
                     {.image = placed, .translate_code = nullptr, .names = names, .excused = &excused});
  if (has_wild_link) throw_first_flaw(planned.walked(), memory, names);

  const trace_range writing("ferry: write the clone");
  write_image(planned, {made.memory.data(), size}, std::bind_front(&device_copies::copy_segments, &memory.copies()));
  const edge_list root = planned.walked().frames[0].all_edges();
  made.root = bytes_at(displacement_in(root).applied_to(placed.to_device(root.front().target)));
  return made;
} catch (const std::bad_alloc&) {
  throw_no_room_for_copies();
}

std::vector<finding> audit_from(roots from, const options& settings) try {
  const mapping_probe mappings;
  device_source memory(open_device(settings.device), settings.stream, mappings);
  frame_depths depths;
  const path_context names{.objects = settings.context, .source = &memory, .depths = &depths};
  const object_graph walked = memory.walk_from(from, settings.context);

  std::vector<finding> findings;
  const flaw* previous = nullptr;
  for (const flaw& found : all_flaws(walked, memory, scratch_memory::checked)) {
    const error named = to_error(found.problem, walked, found.frame_index, names);
    // A container has several pointers.
    const bool is_repeat = previous != nullptr && previous->frame_index == found.frame_index &&
                           findings.back().code == named.code() && findings.back().path == named.path();
    if (!is_repeat) findings.push_back({named.code(), named.path(), named.what()});
    previous = &found;
  }
  return findings;
} catch (const std::bad_alloc&) {
  throw_no_room_for_copies();
}

}  // namespace ferry::detail
