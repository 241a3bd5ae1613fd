#include "mirror/rest_of_image.hpp"

#include "core/collect_from_edges.hpp"
#include "mirror/device_only_memory.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/planning.hpp"
#include "mirror/recorded_pointers.hpp"
#include "support/trace.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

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

/// Those of the edges that have a place in the image, and the inline `out` bytes of what they lead to.
std::vector<placed_edge> with_places(const mirror_call& call, std::span<const edge> pointers) {
  const address_map& image = call.image();
  std::vector<placed_edge> placed;
  interval_set objects;
  for (const edge& e : pointers) {
    if (e.kind == edge_kind::scratch) placed.push_back({e, image.scratch_for(e.slot)});
    if (!e.has_block() || !image.holds(e.bytes())) continue;
    placed.push_back({e, image.offsets_of(e.bytes())});
    if (has(e.flows, flow::structured)) objects.insert(e.bytes());
  }
  for (const edge& e : recorded_in(call.history(), objects.pieces())) {
    if (e.kind == edge_kind::exclusion && image.holds(e.bytes())) placed.push_back({e, image.offsets_of(e.bytes())});
  }
  return placed;
}

}  // namespace

rest_of_image::rest_of_image(const mirror_call& call, std::span<const range> parts)
    : call_(&call), parts_(parts), known_(call.state().growth.detached) {
  follow();
  const auto has_tail = [&](const edge& e) {
    const range next{e.bytes().end, e.bytes().end + 1};
    return is_plain_array(e) && call.image().run_around(e.target).contains(next) &&
           ranges_overlapping(owned_, next).empty();
  };
  if (call.history().moved().empty() && std::ranges::none_of(pointers_, has_tail)) return;
  recounted_ = recounted_arrays(call, walk_host(call), pointer_set(pointers_), has_tail);
  if (!recounted_.empty()) follow();
}

edge rest_of_image::as_transferred(edge recorded) const {
  if (recorded.kind == edge_kind::pointer || recorded.kind == edge_kind::block)
    recorded.size = recounted_.size_at(recorded).value_or(std::size_t{recorded.size});
  return recorded;
}

void rest_of_image::follow() {
  const trace_range traced("ferry: find the rest of the image");
  detached.clear();
  pointers_ = follow_from_root(call_->history(), parts_, [&](const edge& e) { return is_attached(e); });
  owned_.clear();
  for (const edge& recorded : pointers_) {
    const edge e = as_transferred(recorded);
    if (e.has_block() && call_->image().holds(e.bytes())) owned_.push_back(e.bytes());
  }
  owned_.resize(merge_ranges(owned_));
  reach_.clear();
  for (const edge& e : pointers_) {
    if (const range bytes = meaning_of(e); !bytes.empty()) reach_.push_back(bytes);
  }
  reach_.resize(merge_ranges(reach_));
}

/// Adds the pointer to `detached` if it is not.
bool rest_of_image::is_attached(const edge& pointer) {
  const auto found = known_.find(pointer.slot);
  if (found == known_.end()) return true;
  // A slot may have two edges, as that of a pointer to a base inside an object does.
  const edge& old = found->second.pointer;
  if (old != pointer && (has(old.flags ^ pointer.flags, edge_flag::glued) || !call_->history().holds(old))) return true;
  detached.insert(*found);
  return false;
}

/// A link has no size. It means the rest's block that it leads into, or else the whole run.
range rest_of_image::meaning_of(const edge& recorded) const {
  const edge pointer = as_transferred(recorded);
  if (pointer.has_block() && call_->image().holds(pointer.bytes())) return pointer.bytes();
  if (!pointer.has_block() && pointer.kind != edge_kind::link) return {};
  const range run = call_->image().run_around(pointer.target);
  const auto owner = std::ranges::lower_bound(owned_, pointer.target, {}, &range::end);
  return owner != owned_.end() && owner->begin <= pointer.target && owner->overlaps(run) ? *owner & run : run;
}

interval_set rest_of_image::make_way_for(const object_graph& walked) {
  const auto if_into_rest = [rest = range_finder(reach_)](const edge& e, const auto& emit) mutable {
    if (e.has_block() && rest.first_overlapping(e.bytes()) != nullptr) emit(e);
  };
  const buffer<edge> into_rest = collect_from_edges<edge>(walked, if_into_rest);
  if (into_rest.empty()) return {};
  const transfer_history& history = call_->history();
  const auto was_attached = [&](const edge& e) { return !known_.contains(e.slot); };
  const pointer_set recorded(follow_recorded(history, recorded_in(history, parts_), parts_, was_attached));
  const auto is_new_way = [&](const edge& e) {
    const range added = recorded.newly_reached_by(e);
    return !added.empty() && !ranges_overlapping(reach_, added).empty();
  };
  if (std::ranges::none_of(into_rest, is_new_way)) return {};

  const interval_set given_up = given_up_by_host();
  interval_set conflicts = new_blocks_in(given_up, walked, recorded);
  detach([&](range bytes) { return conflicts.overlaps(bytes) && given_up.overlaps(bytes); });
  return conflicts;
}

/// What the host still reaches by the recorded pointers cannot have been freed. This is the remainder of `reach`.
interval_set rest_of_image::given_up_by_host() {
  const range holder = call_->root_holder().bytes();
  const buffer<edge> in_rest = collect_from_edges<edge>(walk_host(*call_), [&](const edge& e, const auto& emit) {
    if (holder.contains(e.slot) || !ranges_overlapping(reach_, {e.slot, e.slot + 1}).empty()) emit(e);
  });
  const pointer_set on_host({in_rest.begin(), in_rest.end()});
  const std::vector<edge> unchanged = follow_from_root(
      call_->history(), parts_, [&](const edge& e) { return is_attached(e) && on_host.size_at(e).has_value(); });
  interval_set given_up;
  for (const range bytes : reach_) given_up.insert(bytes);
  // Links come first, since they have no size. The host may have made a shorter block at a block's address.
  for (const edge& e : unchanged) given_up.erase(e.has_block() ? range{} : meaning_of(e));
  for (const edge& e : pointers_) given_up.insert(e.has_block() ? meaning_of(e) : range{});
  for (const edge& e : unchanged) {
    // The host has not given up the tail of an array whose count only the device has raised.
    const std::size_t size = on_host.size_at(e).value_or(0);
    if (e.has_block()) given_up.erase(meaning_of(e) & (size == e.size ? everything : range{e.target, e.target + size}));
  }
  return given_up;
}

void rest_of_image::detach(function_ref<bool(range)> is_stale) {
  std::vector<edge> stale = pointers_;
  std::erase_if(stale, [&](const edge& e) { return !is_stale(meaning_of(e)); });
  if (stale.empty()) return;
  const address_map& image = call_->image();
  const auto memory = std::make_shared<detached_memory>();
  std::vector<range>& offsets = memory->offsets;
  detached.clear();
  const std::vector<edge> followed =
      follow_recorded(call_->history(), stale, parts_, [&](const edge& below) { return is_attached(below); });
  for (const edge& e : followed) {
    if (e.kind == edge_kind::scratch) offsets.push_back(image.scratch_for(e.slot));
    if (const range bytes = meaning_of(e); !bytes.empty()) offsets.push_back(image.offsets_of(bytes));
  }
  if (may_have_device_only_memory(call_->history().traits())) memory->edges = with_places(*call_, followed);
  // What was detached below them is no longer met on the way from the root.
  for (const detached_memory* below : memory_of(detached)) {
    offsets.insert(offsets.end(), below->offsets.begin(), below->offsets.end());
    memory->edges.insert(memory->edges.end(), below->edges.begin(), below->edges.end());
  }
  offsets.resize(merge_ranges(offsets));
  std::ranges::stable_sort(memory->edges, {}, [](const placed_edge& e) { return e.recorded.slot; });
  for (const edge& e : stale) known_.insert_or_assign(e.slot, detached_pointer{e, memory});
  follow();
}

std::vector<block> rest_of_image::blocks() const {
  std::vector<block> all;
  if (call_ == nullptr) return all;
  const address_map& image = call_->image();
  const std::vector<edge> roots = roots_in(call_->history());
  for (const edge& recorded : pointers_) {
    const edge e = as_transferred(recorded);
    range bytes = e.kind == edge_kind::bridge && image.holds(e.bytes()) ? e.bytes() : meaning_of(e);
    // What a link leads into may move away from a root that it touches.
    for (const edge& root : e.kind == edge_kind::link ? roots : std::span<const edge>())
      bytes = bytes & (e.target < root.target ? range{0, root.target} : range{root.bytes().end, everything.end});
    // A link cannot keep the elements that a vector had, since they must make way for those that it has now.
    if (bytes.empty() || (!e.has_block() && image.run_at(bytes.begin)->in_room)) continue;
    block& kept = all.emplace_back(bytes, flow::none);
    if (e.has_block() && bytes == e.bytes()) kept.set(e.target, block::pack(e));
    kept.flags = kept.flags | block_flag::layout_only;
  }
  return all;
}

}  // namespace ferry::detail
