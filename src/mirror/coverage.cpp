#include "mirror/coverage.hpp"

#include "mirror/planning.hpp"
#include "support/parallel.hpp"
#include "support/sort.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

/// The host may have put something else where an inline `.in()` or `.out()` was. If not, the walk excludes it again.
void restore_excluded_flows(coverage& covered, const frame& recorded, const segment& s) {
  if (recorded.follows != nullptr || has(s.flows, flow::spare)) return;
  if (has(s.flows, flow::send) && has(s.flows, flow::back)) return;
  for (const edge& e : recorded.edges_in(recorded.clipped_to(s.on_host()).bytes())) {
    if (e.kind == edge_kind::exclusion && e.bytes().overlaps(s.on_host()))
      covered.own_blocks.emplace_back(e.bytes() & s.on_host(), e.flows & (flow::send | flow::back));
  }
}

/// Adds one segment of a part, which the image holds. The part's frames begin at `first_frame`.
void add_piece(coverage& covered, const plan& source, const segment& s, direction way, std::size_t first_frame) {
  // Spare elements move when they are asked for by name.
  const bool comes_back =
      has(s.flows, flow::spare) && !ranges_overlapping(source.fillable_ranges(), s.on_host()).empty();
  const flow asked =
      only_if(way == direction::up && has(s.flows, flow::spare), flow::send) | only_if(comes_back, flow::back);
  covered.own_blocks.emplace_back(s.on_host(), (s.flows & flow::of_blocks) | asked);
  source.for_each_frame_in(s.on_host(), [&](std::size_t index) {
    const frame& recorded = source.walked().frames[index];
    if (source.repeats_dynamic_frame(recorded)) return;
    frame seed = recorded.clipped_to(s.on_host());
    if (!covered.origin && s.on_host().contains(seed.bytes())) seed.take_words_from(recorded);
    if (seed.follows != nullptr) prefetch_line(seed.words);
    if (way == direction::up) seed.reached_as &= ~access_mode::spare;
    if (way == direction::up) restore_excluded_flows(covered, recorded, s);
    // An element whose bytes flow in several ways is in several segments.
    const bool is_listed = covered.frames.size() != first_frame && covered.frames.back().seen_as == seed.seen_as &&
                           covered.frames.back().reached_as == seed.reached_as &&
                           covered.frames.back().bytes().contains(seed.bytes());
    if (!is_listed) covered.frames.push_back(seed);
  });
}

/// Adds what the history has of the part. False, with nothing added, unless that is all of it.
bool add_part(coverage& covered, const transfer_history& history, const address_map& image, range part, direction way) {
  const std::size_t old_frames = covered.frames.size();
  const std::size_t old_blocks = covered.own_blocks.size();
  std::size_t size = 0;
  history.for_each_segment(part, [&](const plan& source, const segment& s) {
    if (!image.holds(s.on_host())) return;
    size += s.size;
    add_piece(covered, source, s, way, old_frames);
  });
  const bool is_all = size == part.size();
  if (!is_all) covered.frames.resize(old_frames);
  if (!is_all) covered.own_blocks.resize(old_blocks);
  covered.windows.resize(covered.frames.size(), part);
  return is_all;
}

/// Covers many parts on all threads.
std::optional<coverage> cover_in_parallel(const mirror_call& call, std::span<const range> parts, direction way) {
  constexpr std::size_t cost_of_part = 24;
  const std::size_t tasks = std::min(parts.size(), tasks_for(cost_of_part * parts.size()));
  if (tasks < 2) return std::nullopt;
  std::vector<std::optional<coverage>> shares(tasks);
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(parts.size(), tasks, task);
    shares[task] = cover_recorded_parts(call, parts.subspan(share.begin, share.size()), way);
  });
  coverage covered{.frames = {}, .parts = {parts.begin(), parts.end()}};
  covered.frames.reserve(parts.size());
  for (const std::optional<coverage>& share : shares) {
    if (!share) return std::nullopt;
    covered.frames.insert(covered.frames.end(), share->frames.begin(), share->frames.end());
    covered.windows.insert(covered.windows.end(), share->windows.begin(), share->windows.end());
    covered.own_blocks.insert(covered.own_blocks.end(), share->own_blocks.begin(), share->own_blocks.end());
  }
  return covered;
}

/// Which parts take their directions from the host as it is now.
enum class doubt { of_history, all };

coverage cover_in_turn(const mirror_call& call, std::span<const range> parts, direction way, doubt doubted) {
  coverage covered{.frames = {}, .parts = {parts.begin(), parts.end()}};
  std::optional<transfer_history> now;
  const auto add_from_host = [&](range part) {
    if (!now) now.emplace(covered.origin = plan_of_host(call));
    return add_part(covered, *now, call.image(), part, way);
  };
  for (const range part : parts) {
    const bool is_doubtful = doubted == doubt::all || call.history().has_doubtful_directions(part);
    if (!(is_doubtful && add_from_host(part)) && !add_part(covered, call.history(), call.image(), part, way) &&
        !(call.image().holds(part) && add_from_host(part))) {
      throw error(errc::not_mirrored, {},
                  "the " + size_text(part.size()) + " at " + address_text(part.begin) +
                      " are not all in the mirrored structure; pass a member itself, not a copy (for one of a packed "
                      "struct, its address and a count), or first push what leads to that memory, if it is new");
    }
    // A walk probes what it follows a pointer to, which a part's own bytes are not.
    if (call.bounds().probes_held_memory && !call.bounds().mappings.accessible(part, access::read).contains(part)) {
      throw error(errc::bad_pointer, {},
                  "the part's " + size_text(part.size()) + " at " + address_text(part.begin) +
                      " are no longer all mapped; keep the structure alive for push and pull");
    }
  }
  return covered;
}

/// Whether a pull names bytes that would not come back, though a count that moved alone may now cover them. Const
/// objects are often named for what they point to, so they are doubted only once a value that rules read has moved.
bool may_miss_recounted_bytes(const transfer_history& history, const coverage& covered, direction way) {
  const auto stays = [](const block& one) { return !has(one.flows, flow::any_back | flow::structured); };
  const auto object_stays = [](const frame& seed) { return !seed.comes_back() && !seed.is_spare(); };
  if (way != direction::down || !history.may_have_recounted()) return false;
  return std::ranges::any_of(covered.own_blocks, stays) ||
         (!history.moved().empty() && std::ranges::any_of(covered.frames, object_stays));
}

}  // namespace

std::vector<range> sorted_parts(std::span<const range> parts) {
  std::vector<range> sorted(parts.begin(), parts.end());
  sort_bucket(std::span(sorted));
  sorted.resize(merge_ranges(sorted));
  return sorted;
}

coverage cover_whole(const mirror_call& call) { return {{call.root_holder()}}; }

std::optional<coverage> cover_recorded_parts(const mirror_call& call, std::span<const range> parts, direction way) {
  if (call.bounds().probes_held_memory) return std::nullopt;
  coverage covered{.frames = {}, .parts = {parts.begin(), parts.end()}};
  covered.frames.reserve(parts.size());
  covered.windows.reserve(parts.size());
  covered.own_blocks.reserve(parts.size());
  // Most are elements of one array, and so need one look at the history.
  const range all{parts.front().begin, parts.back().end};
  const plan* const source = call.history().has_doubtful_directions(all) ? nullptr : call.history().only_plan_of(all);
  const segment* const array = source != nullptr ? source->segment_at(all.begin) : nullptr;
  const bool is_one_array = array != nullptr && array->on_host().contains(all) && call.image().holds(all);
  for (const range part : parts) {
    prefetch_object(part.begin, part.size());
    if (is_one_array) {
      add_piece(covered, *source, array->clipped_to(part), way, covered.frames.size());
      covered.windows.resize(covered.frames.size(), part);
    } else if (call.history().has_doubtful_directions(part) ||
               !add_part(covered, call.history(), call.image(), part, way)) {
      return std::nullopt;
    }
  }
  return covered;
}

bool are_unchanged_pointers(const transfer_history& history, const coverage& parts) {
  return std::ranges::all_of(parts.parts, [&](range part) {
    bool is_one = false;
    if (part.size() != sizeof(address)) return false;
    history.for_each_edge({part.begin, part.begin + 1}, [&](const edge& e) {
      is_one = is_one || (e.is_pointer() && e.target == load_word(bytes_at(e.slot)));
    });
    return is_one;
  });
}

std::vector<frame> elements_cut_by(const coverage& part, graph_trait traits) {
  const bool are_all_read = rules_read_other_objects(traits);
  std::vector<frame> elements;
  for (std::size_t index = 0; index != part.frames.size(); ++index) {
    const frame& seed = part.frames[index];
    const range window = part.windows[index];
    const bool is_read = are_all_read || seed.seen_as->data_dependent;
    if (window.contains(seed.bytes()) || !is_read || seed.is_table() || seed.is_spare()) continue;
    for (const address end : {window.begin, window.end - 1}) {
      if (!seed.bytes().contains(end)) continue;
      const frame element = seed.clipped_to({end, end + 1});
      const bool is_listed =
          !elements.empty() && elements.back().first == element.first && elements.back().seen_as == element.seen_as;
      if (!window.contains(element.bytes()) && !is_listed) elements.push_back(element);
    }
  }
  return elements;
}

coverage cover_parts(const mirror_call& call, std::span<const range> parts, direction way) {
  std::optional<coverage> covered = cover_in_parallel(call, parts, way);
  if (!covered) covered = cover_in_turn(call, parts, way, doubt::of_history);
  if (may_miss_recounted_bytes(call.history(), *covered, way)) return cover_in_turn(call, parts, way, doubt::all);
  return std::move(*covered);
}

}  // namespace ferry::detail
