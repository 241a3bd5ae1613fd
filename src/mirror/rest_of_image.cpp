#include "mirror/rest_of_image.hpp"

#include "mirror/planning.hpp"
#include "mirror/recorded_pointers.hpp"
#include "support/collect.hpp"
#include "support/trace.hpp"

#include <algorithm>

#include <optional>
#include <utility>

namespace ferry::detail {
namespace {

/// The host bytes that each of some pointers means.
class meanings {
 public:
  meanings(std::span<const edge> pointers, const address_map& image) : image_(image) {
    for (const edge& e : pointers) {
      if (e.has_block() && image.holds(e.bytes())) owned_.push_back(e.bytes());
    }
    owned_.resize(merge_ranges(owned_));
  }

  /// A link has no size. It means the block of theirs that it leads into, or else the whole run.
  [[nodiscard]] range of(const edge& e) const noexcept {
    if (e.has_block() && image_.holds(e.bytes())) return e.bytes();
    if (!e.has_block() && e.kind != edge_kind::link) return {};
    const range run = image_.run_around(e.target);
    const auto owner = std::ranges::lower_bound(owned_, e.target, {}, &range::end);
    return owner != owned_.end() && owner->begin <= e.target && owner->overlaps(run) ? *owner & run : run;
  }

  [[nodiscard]] std::vector<range> reach_of(std::span<const edge> pointers) const {
    std::vector<range> reach;
    for (const edge& e : pointers) {
      if (const range bytes = of(e); !bytes.empty()) reach.push_back(bytes);
    }
    reach.resize(merge_ranges(reach));
    return reach;
  }

 private:
  const address_map& image_;
  std::vector<range> owned_;
};

/// The edges of a graph for which `is_wanted` is true.
template <class IsWanted>
std::vector<edge> edges_where(const object_graph& walked, const IsWanted& is_wanted) {
  const std::size_t tasks = walked.tasks();
  const buffer<edge> found = collect<edge>(tasks, [&](std::size_t task, const auto& emit) {
    const range share = share_of(walked.frames.size(), tasks, task);
    for (std::size_t index = share.begin; index != share.end; ++index) {
      for (const edge& e : walked.frames[index].all_edges()) {
        if (is_wanted(e, index)) emit(e);
      }
    }
  });
  return {found.begin(), found.end()};
}

bool overlaps_any(std::span<const range> reach, range bytes) noexcept {
  return !bytes.empty() && !ranges_overlapping(reach, bytes).empty();
}

/// The pointers that the host has in those bytes, and in the root's holder.
pointer_set pointers_on_host(const mirror_call& call, std::span<const range> slots) {
  host_memory source(call.bounds().mappings);
  return pointer_set(edges_where(
      walk_from(call, cover_whole(call), source, on_flaw::truncate),
      [&](const edge& e, std::size_t index) { return index == 0 || overlaps_any(slots, {e.slot, e.slot + 1}); }));
}

/// The part's blocks in those bytes, but for those that it has led to all along. What is recorded in a block that is
/// now something else says nothing, and parents come before their children.
interval_set new_blocks_in(const interval_set& bytes, const object_graph& walked, const pointer_set& recorded) {
  interval_set found;
  for (std::size_t index = 0; index != walked.frames.size(); ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.has_block() && bytes.overlaps(e.bytes()) &&
          (found.overlaps({e.slot, e.slot + 1}) || bytes.overlaps(recorded.newly_reached_by(e))))
        found.insert(e.bytes());
    }
  }
  return found;
}

}  // namespace

rest_of_image::rest_of_image(const mirror_call& call, const coverage& part, const object_graph& walked) {
  const trace_range traced("ferry: find the rest of the image");
  const transfer_history& history = call.history();
  const address_map& image = call.image();
  detached_pointers known = call.state().growth.detached;
  const auto is_attached = [&](const edge& e) {
    const auto found = known.find(e.slot);
    if (found == known.end()) return true;
    // A pointer with a capacity, or to a class with virtual functions, has two edges.
    const edge& pointer = found->second.pointer;
    if (pointer != e && (has(pointer.flags ^ e.flags, edge_flag::glued) || !history.holds(pointer))) return true;
    detached.insert(*found);
    return false;
  };
  std::optional<meanings> meant;
  const auto follow_attached = [&] {
    detached.clear();
    pointers = follow_from_root(history, part.parts, is_attached);
    reach = meant.emplace(pointers, image).reach_of(pointers);
  };
  follow_attached();

  const std::vector<edge> into_rest =
      edges_where(walked, [&](const edge& e, std::size_t) { return e.has_block() && overlaps_any(reach, e.bytes()); });
  const auto was_attached = [&](const edge& e) { return !known.contains(e.slot); };
  const pointer_set recorded(
      into_rest.empty() ? into_rest
                        : follow_recorded(history, recorded_in(history, part.parts), part.parts, was_attached));
  if (std::ranges::any_of(into_rest,
                          [&](const edge& e) { return overlaps_any(reach, recorded.newly_reached_by(e)); })) {
    // What the host still reaches by the recorded pointers cannot have been freed, and so is shared with the part.
    const pointer_set on_host = pointers_on_host(call, reach);
    const std::vector<edge> unchanged = follow_from_root(
        history, part.parts, [&](const edge& e) { return is_attached(e) && on_host.size_at(e).has_value(); });
    interval_set given_up;
    for (const range bytes : reach) given_up.insert(bytes);
    // Links come first, since they have no size. The host may have made a shorter block at a block's address.
    for (const edge& e : unchanged) given_up.erase(e.has_block() ? range{} : meant->of(e));
    for (const edge& e : pointers) given_up.insert(e.has_block() ? meant->of(e) : range{});
    for (const edge& e : unchanged) {
      if (e.has_block()) given_up.erase(meant->of(e) & range{e.target, e.target + on_host.size_at(e).value_or(0)});
    }
    conflicts = new_blocks_in(given_up, walked, recorded);

    std::vector<edge> stale = pointers;
    std::erase_if(stale, [&](const edge& e) {
      const range bytes = meant->of(e);
      return !conflicts.overlaps(bytes) || !given_up.overlaps(bytes);
    });
    const auto offsets = std::make_shared<std::vector<range>>();
    detached.clear();
    for (const edge& e : follow_recorded(history, stale, part.parts, is_attached)) {
      const range bytes = meant->of(e);
      if (e.kind == edge_kind::scratch) offsets->push_back(image.scratch_for(e.slot));
      if (!bytes.empty()) offsets->push_back(image.offsets_of(bytes));
    }
    // What was detached below them is no longer met on the way from the root.
    for (const auto& [slot, below] : detached)
      offsets->insert(offsets->end(), below.offsets->begin(), below.offsets->end());
    offsets->resize(merge_ranges(*offsets));
    for (const edge& e : stale) known.insert_or_assign(e.slot, detached_pointer{e, offsets});
    if (!stale.empty()) follow_attached();
  }

  const std::vector<edge> roots = roots_in(history);
  for (const edge& e : pointers) {
    range bytes = e.kind == edge_kind::bridge && image.holds(e.bytes()) ? e.bytes() : meant->of(e);
    // What a link leads into may move away from a root that it touches.
    for (const edge& root : e.kind == edge_kind::link ? roots : std::span<const edge>())
      bytes = bytes & (e.target < root.target ? range{0, root.target} : range{root.bytes().end, everything.end});
    // A link cannot keep the elements that a vector had, since they must make way for those that it has now.
    if (bytes.empty() || (!e.has_block() && image.run_at(bytes.begin)->in_room)) continue;
    block& room = blocks.emplace_back(bytes, flow::none);
    if (e.has_block() && bytes == e.bytes()) room.set(e.target, block::pack(e));
    room.flags = room.flags | block_flag::layout_only;
  }
}

}  // namespace ferry::detail
