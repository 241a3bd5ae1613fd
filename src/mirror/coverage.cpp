#include "mirror/coverage.hpp"

#include "mirror/planning.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <atomic>

namespace ferry::detail {
namespace {

/// Adds what the history has of the part. False, with nothing added, unless that is all of it.
bool add_part(coverage& covered, const transfer_history& history, const address_map& image, range part, direction way) {
  const std::size_t old_frames = covered.frames.size();
  const std::size_t old_blocks = covered.own_blocks.size();
  std::size_t size = 0;
  history.for_each_segment(part, [&](const plan& source, const segment& s) {
    if (!image.holds(s.on_host())) return;
    size += s.size;
    // Spare elements move when they are asked for by name.
    const bool comes_back =
        has(s.flows, flow::spare) && !ranges_overlapping(source.fillable_ranges(), s.on_host()).empty();
    const flow asked =
        only_if(way == direction::up && has(s.flows, flow::spare), flow::send) | only_if(comes_back, flow::back);
    covered.own_blocks.emplace_back(s.on_host(), (s.flows & flow::of_blocks) | asked);
    source.for_each_frame_in(s.on_host(), [&](std::size_t index) {
      frame seed = source.walked().frames[index].clipped_to(s.on_host());
      if (way == direction::up) seed.reached_as &= ~access_mode::spare;
      // An element whose bytes flow in several ways is in several segments.
      const bool is_listed = covered.frames.size() != old_frames && covered.frames.back().seen_as == seed.seen_as &&
                             covered.frames.back().reached_as == seed.reached_as &&
                             covered.frames.back().bytes().contains(seed.bytes());
      if (!is_listed) covered.frames.push_back(seed);
    });
  });
  const bool is_all = size == part.size();
  if (!is_all) covered.frames.resize(old_frames);
  if (!is_all) covered.own_blocks.resize(old_blocks);
  covered.windows.resize(covered.frames.size(), part);
  return is_all;
}

/// Adds many parts on all threads. False, with nothing added, if any needs more than a look at the history.
bool add_in_parallel(coverage& covered, const mirror_call& call, direction way) {
  constexpr std::size_t cost_of_part = 24;
  const std::span<const range> parts = covered.parts;
  std::vector<coverage> shares(tasks_for(cost_of_part * parts.size()));
  std::atomic<bool> is_plain{shares.size() > 1 && !call.bounds().probes_held_memory};
  parallel_for(is_plain ? shares.size() : 0, [&](std::size_t task, unsigned) {
    const range share = share_of(parts.size(), shares.size(), task);
    coverage own;
    for (const range part : parts.subspan(share.begin, share.size())) {
      if (call.history().has_doubtful_directions(part) || !add_part(own, call.history(), call.image(), part, way))
        is_plain = false;
    }
    shares[task] = std::move(own);
  });
  if (!is_plain) return false;
  covered.frames.reserve(parts.size());
  for (const coverage& share : shares) {
    covered.frames.insert(covered.frames.end(), share.frames.begin(), share.frames.end());
    covered.windows.insert(covered.windows.end(), share.windows.begin(), share.windows.end());
    covered.own_blocks.insert(covered.own_blocks.end(), share.own_blocks.begin(), share.own_blocks.end());
  }
  return true;
}

}  // namespace

coverage cover_whole(const mirror_call& call) { return {{call.root_holder()}}; }

coverage cover_parts(const mirror_call& call, std::span<const range> parts, direction way) {
  coverage covered{.frames = {}, .parts = {parts.begin(), parts.end()}};
  if (parts.size() > 1 && add_in_parallel(covered, call, way)) return covered;
  std::optional<transfer_history> now;
  const auto add_from_host = [&](range part) {
    if (!now) now.emplace(covered.origin = plan_of_host(call));
    return add_part(covered, *now, call.image(), part, way);
  };
  for (const range part : parts) {
    const bool is_doubtful = call.history().has_doubtful_directions(part);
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

}  // namespace ferry::detail
