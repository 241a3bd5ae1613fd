#include "mirror/image_growth.hpp"

#include "mirror/link_targets.hpp"
#include "mirror/outside_pointers.hpp"
#include "mirror/planning.hpp"
#include "mirror/recorded_pointers.hpp"
#include "mirror/summary.hpp"
#include "plan/link_alignment.hpp"
#include "support/collect.hpp"
#include "support/text.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <atomic>
#include <new>
#include <set>

namespace ferry::detail {

image_growth::image_growth(const mirror_call& call, const coverage& what, const object_graph& walked,
                           added_sections::allocator allocate)
    : call_(call),
      state_(call.state()),
      what_(what),
      walked_(walked),
      device_only_(walked, call.history(), call.image(), call.state().growth.detached),
      must_realign_(has_misaligned_link(walked, call.image())),
      sections_(state_.added) {
  const trace_range traced("ferry: grow");
  const bool had_changes = state_.changes.size() != 0;
  if (!may_be_small() || !match_small_part()) match_all();
  reserved_ = offsets_of(rest_.detached);
  keep_scratch();
  const bool needs_places =
      !unplaced_scratch_.empty() ||
      std::ranges::any_of(matched_.unplaced_runs, [&](const auto& run) { return needs_place(run); });
  if (needs_places) find_places(allocate);
  const bool has_resized_room = put_in_rooms();
  has_scratch_moved_ = std::ranges::any_of(
      scratch_, [&](const scratch_area& area) { return call.image().scratch_for(area.slot) != area.offsets; });
  // What is no longer reached stays until its room is wanted, so a structure that swings to and fro never moves.
  const bool has_piled_up = !own_ && (had_changes || !state_.growth.detached.empty());
  if (!needs_places && !has_resized_room && !has_scratch_moved_ && !has_piled_up && rest_.detached.empty()) {
    unsettled_ = revision_ ? std::optional(revision_->redone) : std::nullopt;
    return;
  }

  own_ ? make_changes() : make_layout();
  image_->added = sections_.all();
  grown_.emplace(call, *image_);
  require_root_in_place();
}

bool image_growth::may_be_small() const noexcept {
  const growth_records& records = state_.growth;
  const std::size_t runs = state_.held.runs().size();
  return !what_.is_whole() && !must_realign_ && 2 * walked_.edge_count <= runs && records.detached.empty() &&
         state_.changes.size() <= runs / 8 + 16 && records.bytes_placed <= state_.held.size() / 3;
}

/// False if the part disturbs memory that the rest of the structure leads to.
bool image_growth::match_small_part() {
  std::optional<pointer_counts>& counts = state_.growth.counts;
  if (!counts || counts->needs_recount()) counts.emplace(follow_from_root(call_.history(), {}, any_edge));
  const private_memory& own = own_.emplace(call_, what_, *counts);
  shared_.assign(what_.parts.begin(), what_.parts.end());
  const pointer_set recorded(own.reached());
  bool is_contained = true;
  for (std::size_t index = 0; is_contained && index != walked_.frames.size(); ++index) {
    for (const edge& e : walked_.frames[index].all_edges()) {
      if (!e.has_block() || own.has(e.bytes())) continue;
      shared_.push_back(e.bytes());
      is_contained = is_contained && recorded.newly_reached_by(e).empty();
    }
  }
  shared_.resize(merge_ranges(shared_));
  if (is_contained) match(what_.own_blocks, device_only_.displaced);
  const auto has_own_elements = [&](const room& vector) {
    const range area = call_.image().scratch_for(vector.scratch_slot());
    const segment* const old = area.empty() ? nullptr : call_.image().occupant_at(area.begin);
    return old == nullptr || !old->in_room || own.has(old->on_host());
  };
  if (is_contained &&
      std::ranges::all_of(
          matched_.unplaced_runs,
          [&](const matched_runs::unplaced& run) { return own.has(matched_.runs[run.index].on_host()); }) &&
      std::ranges::all_of(rooms_, has_own_elements)) {
    return true;
  }
  own_.reset();
  return false;
}

void image_growth::match_all() {
  interval_set must_move;
  if (!what_.is_whole()) {
    rest_ = {call_, what_.parts};
    if (has_block_in(walked_, rest_.reach())) must_move = rest_.make_way_for(walked_);
  }
  device_only_.displaced.for_each_piece(everything, [&](range bytes) { must_move.insert(bytes); });
  std::vector<block> extra = rest_.blocks();
  extra.insert(extra.end(), what_.own_blocks.begin(), what_.own_blocks.end());
  if (call_.image().symbol == 0) {
    match(extra, must_move);
    if (!is_root_unplaced()) return;
  }
  // What merely touches the root need not take it along.
  for (const edge& root : roots_in(call_.history()))
    extra.emplace_back(range{root.target, root.target + 1}, flow::none, block_flag::apart | block_flag::layout_only);
  match(extra, must_move);
}

void image_growth::match(std::vector<block> extra, interval_set must_move) try {
  rooms_ = rooms_in(walked_, rest_.pointers());
  for (const block& elements : blocks_that_isolate(rooms_)) {
    extra.push_back(elements);
    must_move.insert({elements.first, elements.end()});
  }
  sort_and_match(extra, must_move);
  if (const std::vector<block> apart = blocks_that_part_old_runs(matched_, *blocks_, call_.image()); !apart.empty()) {
    extra.insert(extra.end(), apart.begin(), apart.end());
    sort_and_match(extra, must_move);
  }
  mark_runs_of(rooms_, matched_.runs, walked_, call_.names());
} catch (const alignment_conflict& conflict) {
  throw explain(conflict, walked_, call_.names());
}

void image_growth::sort_and_match(std::span<const block> extra, const interval_set& must_move) {
  unsettled_.emplace();
  for (const block& one : extra) unsettled_->push_back({one.first, one.end()});
  const bool may_revise = !own_ && !must_realign_ && state_.growth.detached.empty() && rest_.detached.empty();
  revision_ = may_revise ? revision_for(call_, walked_, extra, must_move.pieces()) : nullptr;
  const other_links links{rest_.pointers(), must_realign_};
  revision_ ? blocks_.emplace(revision_, walked_, links) : blocks_.emplace(walked_, extra, links);
  matched_ = match_runs(*blocks_, revision_ ? call_.image().with(revision_->old_runs) : call_.image(), must_move);
}

range image_growth::area_of(const room& vector) const {
  const auto found = std::ranges::lower_bound(scratch_, vector.scratch_slot(), {}, &scratch_area::slot);
  return found != scratch_.end() && found->slot == vector.scratch_slot() ? found->offsets : range{};
}

const segment* image_growth::run_in(const room& vector) const {
  const range area = area_of(vector);
  const segment* const found = area.empty() ? nullptr : call_.image().occupant_at(area.begin);
  return found != nullptr && found->in_room ? found : nullptr;
}

/// Returns whether any room holds other elements than it did.
bool image_growth::put_in_rooms() {
  if (!rooms_.empty() && !own_) std::ranges::sort(scratch_, {}, &scratch_area::slot);
  bool differs = false;
  for (const room& vector : rooms_) {
    const segment* const old = run_in(vector);
    differs = differs || (old != nullptr ? old->on_host() != vector.elements : !vector.elements.empty());
    if (!vector.elements.empty()) run_of(vector, matched_.runs).offset = area_of(vector).begin;
  }
  return differs;
}

bool image_growth::is_root_unplaced() const {
  return std::ranges::any_of(roots_in(call_.history()), [&](const edge& root) {
    return std::ranges::any_of(matched_.unplaced_runs, [&](const matched_runs::unplaced& run) {
      return matched_.runs[run.index].on_host().contains(root.target);
    });
  });
}

bool image_growth::is_used_by_rest(range bytes) const {
  return own_ ? !own_->has(bytes) : !ranges_overlapping(rest_.reach(), bytes).empty();
}

/// A scratch area goes to the first array that has the path of its old pointer, unless that pointer still uses it.
void image_growth::keep_scratch() {
  std::set<std::uint64_t> passed_on;
  const auto is_wanted = [&](address slot) {
    return std::ranges::binary_search(device_only_.scratch, slot, {},
                                      [](const auto& array) { return array.wanted.slot; });
  };
  const auto stays_with_its_slot = [&](address slot) {
    const auto same =
        std::ranges::lower_bound(device_only_.scratch, slot, {}, [](const auto& a) { return a.wanted.slot; });
    return is_used_by_rest({slot, slot + 1}) || (is_wanted(slot) && same->old_slot == slot);
  };
  for (const auto& [wanted, old_slot, old_area, old_size] : device_only_.scratch) {
    const bool keeps =
        old_area.size() >= wanted.size && call_.image().at(old_area.begin) % wanted.alignment == 0 &&
        !reserved_.overlaps(old_area) &&  // a detached pointer still leads to its owner
        (old_slot == wanted.slot || (!stays_with_its_slot(old_slot) && passed_on.insert(old_area.begin).second));
    if (!keeps) unplaced_scratch_.push_back(scratch_.size());
    scratch_.push_back({wanted.slot, keeps ? old_area : range{}});
  }
  std::set<address> listed;
  for (const edge& e : rest_.pointers()) {
    if (e.kind != edge_kind::scratch || is_wanted(e.slot) || !listed.insert(e.slot).second) continue;
    if (const range area = call_.image().scratch_for(e.slot); !area.empty()) scratch_.push_back({e.slot, area});
  }
}

void image_growth::find_places(added_sections::allocator allocate) {
  std::optional<free_space>& holes = state_.growth.holes;
  std::vector<range> filled;  // by this push
  const auto find_holes = [&] {
    state_.merge_changes();
    interval_set in_use = state_.growth.reserved;
    for (const range offsets : filled) in_use.insert(offsets);
    holes.emplace(call_.image(), in_use);
    state_.growth.has_more_holes = false;
  };
  if (!holes) find_holes();
  std::vector<place_request> requests;
  for (const matched_runs::unplaced& next : matched_.unplaced_runs) {
    if (!needs_place(next)) continue;
    segment& run = matched_.runs[next.index];
    const bool is_extended = !next.extension.empty() && holes->extend(next.extension);
    const std::size_t placed = is_extended ? next.extension.size() : run.size;
    bytes_placed_ += placed;
    is_extended ? filled.push_back(next.extension) : requests.push_back({&run.offset, run.size, next.demand});
    moved_.push_back({run.on_host().end - placed, run.on_host().end});
  }
  for (const std::size_t index : unplaced_scratch_) {
    const scratch_request& wanted = device_only_.scratch[index].wanted;
    requests.push_back({&scratch_[index].offsets.begin, wanted.size, {wanted.alignment, 0}});
    bytes_placed_ += wanted.size;
  }

  std::vector<place_request> left = holes->take(requests, call_.image(), filled);
  if (!left.empty() && state_.growth.has_more_holes) {
    find_holes();
    left = holes->take(left, call_.image(), filled);
  }
  const auto allocate_zeroed = [&](std::size_t size, std::size_t alignment) {
    device_memory fresh = allocate(size, alignment);
    if (fresh.data() != nullptr) call_.device_side().to.device().fill_zero(call_.device_side().on, fresh.data(), size);
    return fresh;
  };
  // Finding the holes again takes a pass over all runs, which the spare room makes rare.
  if (!left.empty() && !sections_.add_for(left, std::max(4 * kib, 4 * state_.held.runs().size()), allocate_zeroed)) {
    holes.reset();
    const place_request& largest = std::ranges::max(left, {}, &place_request::size);
    const auto run = std::ranges::find(matched_.runs, largest.offset, [](const segment& s) { return &s.offset; });
    throw error(errc::out_of_memory,
                run != matched_.runs.end() ? path_to_block(walked_, run->on_host(), call_.names()) : std::string(),
                "the device has no room for the " + size_text(bytes_placed_) +
                    " that the structure has gained, and the image is as it was; the largest members are " +
                    largest_members(summarise(walked_)) + "; free device memory, or skip() what kernels do not need");
  }
  for (const std::size_t index : unplaced_scratch_)
    scratch_[index].offsets.end = scratch_[index].offsets.begin + device_only_.scratch[index].wanted.size;
}

void image_growth::make_changes() {
  layout_changes& changes = changes_.emplace(state_.held, &state_.changes);
  for (const matched_runs::unplaced& next : matched_.unplaced_runs)
    state_.changes.for_each_run_at(matched_.runs[next.index].on_host(), [&](const segment& old) {
      changes.retire(old);
      state_.growth.reserved.insert(old.in_image());
    });
  for (const room& vector : rooms_) {
    if (const segment* old = run_in(vector)) changes.retire(*old);
  }
  for (const segment& run : matched_.runs) {
    const segment* const old = changes.find(run.host);
    if (old == nullptr || !old->on_host().contains(run.on_host())) changes.add(run);
  }
  for (const scratch_area& area : scratch_) {
    changes.add(area);
    if (const range old = call_.image().scratch_for(area.slot); old != area.offsets) state_.growth.reserved.insert(old);
  }
  // The history may still have the slot that an area has left, and a later object there must not get it too.
  for (std::size_t index = 0; index != device_only_.scratch.size(); ++index) {
    const auto& array = device_only_.scratch[index];
    if (array.old_slot != array.wanted.slot && scratch_[index].offsets == array.old_area)
      changes.take_scratch_from(array.old_slot);
  }
  image_.emplace(call_.image().with(state_.held, &changes));
}

void image_growth::make_layout() {
  const std::size_t blocks = matched_.block_count + scratch_.size();
  const auto listed = reserved_.empty() ? layout::listing::complete : layout::listing::partial;
  layout matched(std::move(matched_.runs), std::move(scratch_), blocks, listed);
  revision_ ? layout_.emplace(state_.held, revision_->old_runs.runs(), revision_->new_runs.emplace(std::move(matched)))
            : layout_.emplace(std::move(matched));
  image_.emplace(call_.image().with(*layout_));
}

void image_growth::require_root_in_place() const {
  for (const edge& root : roots_in(call_.history())) {
    const segment* const run = image_->run_at(root.target);
    if (run == nullptr) continue;
    const bool fits_symbol = !image_->in_symbol(run->offset) || image_->symbol_copy.contains(run->in_image());
    if (fits_symbol && image_->to_device(root.target) == call_.image().to_device(root.target)) continue;
    throw error(errc::shape_changed, path_to_slot(call_.history().current()->walked(), 0, root.slot, call_.names()),
                "the root is now longer, lies in a longer block or needs more alignment, and a push never moves it; "
                "call rebuild()");
  }
}

void image_growth::prepare(const plan& next) {
  require_live_link_targets(call_, next, [&](address target) {
    return own_ ? !own_->has({target, target + 1})
                : !ranges_overlapping(rest_.reach(), {target - 1, target + 1}).empty();
  });
  const address_map& before = call_.image();
  const address_map& after = grown().image();
  std::vector<device_copy> copies;
  const auto is_unsent = [&](const segment& s) { return !has(s.flows, flow::send) && !after.run_at(s.host)->in_room; };
  for (const segment& s : next.sends_all() ? buffer<segment>() : those_where(next.segments_by_host(), is_unsent)) {
    address done = s.host;
    const auto zero_up_to = [&](address end) {
      if (end != done) copies.push_back({after.at(s.offset + (done - s.host)), 0, end - done});
    };
    call_.history().for_each_segment(s.on_host(), [&](const plan&, const segment& known) {
      const range held = known.on_host() & before.run_around(known.host);
      if (held.empty() || before.to_device(held.begin) != after.at(s.clipped_to(held).offset)) return;
      zero_up_to(held.begin);
      done = held.end;
      const bool may_be_reused = device_only_.reused.overlaps(held) &&
                                 (!ranges_overlapping(what_.parts, held).empty() || !is_used_by_rest(held));
      if (!may_be_reused) return;
      device_only_.reused.for_each_piece(
          held, [&](range bytes) { reused_.push_back({after.to_device(bytes.begin), 0, bytes.size()}); });
    });
    zero_up_to(s.on_host().end);
  }
  device_only_.add_copies(before, after, copies);
  const std::size_t first_of_rest = copies.size();
  for (const range run : moved_) {
    for (const range kept : ranges_overlapping(rest_.reach(), run)) {
      state_.changes.for_each_run_at(kept & run, [&](const segment& old) {
        if (const range bytes = old.on_host() & kept & run; !bytes.empty())
          copies.push_back({after.to_device(bytes.begin), before.to_device(bytes.begin), bytes.size()});
      });
    }
  }
  if (layout_) {
    word_updates_ = updates_for(call_, rest_.pointers(), after);
    for (const range offsets : vacant_targets_of(call_, rest_.reach(), after)) reserved_.insert(offsets);
  }
  if (state_.tracker) {
    state_.tracker->reserve(after, next);
    state_.tracker->note_filled(after, std::span(copies).first(first_of_rest));
    state_.tracker->note_moved(call_.device_side(), after, std::span(copies).subspan(first_of_rest));
  }
  if (!call_.history().stale_spare().empty()) {
    state_.stale_copy.note_filled(after, std::span(copies).first(first_of_rest));
    state_.stale_copy.note_moved(call_.device_side(), after, std::span(copies).subspan(first_of_rest));
  }
  copy_on_device(call_.device_side(), copies);
}

void image_growth::zero_reused_memory() {
  if (reused_.empty()) return;
  if (state_.tracker) state_.tracker->note_filled(grown().image(), reused_);
  state_.stale_copy.note_filled(grown().image(), reused_);
  copy_on_device(call_.device_side(), reused_);
}

bool image_growth::gives_new_addresses(const plan& next) const {
  std::atomic<bool> found{bytes_placed_ != 0 || has_scratch_moved_};
  const auto look_up = [&](const segment& s) {
    if (found.load(std::memory_order_relaxed)) return;
    bool is_known = false;
    call_.history().for_each_segment({s.host, s.host + 1}, [&](const plan&, const segment&) { is_known = true; });
    if (!is_known) found = true;
  };
  if (found) return true;
  if (revision_) {
    for (const range bytes : revision_->redone) next.for_each_segment_in(bytes, look_up);
    return found;
  }
  parallel_shares(next.segments().size(), [&](range share) {
    std::ranges::for_each(next.segments_by_host().subspan(share.begin, share.size()), look_up);
  });
  return found;
}

void image_growth::commit(history_change change) noexcept {
  const std::lock_guard lock(state_.mutex);
  growth_records& records = state_.growth;
  std::optional<pointer_counts> counts = std::exchange(records.counts, std::nullopt);
  try {
    if (own_) own_->recount(*change.part, *counts);
  } catch (const std::bad_alloc&) {
    counts.reset();  // they are counted again when next needed
  }
  if (!what_.is_whole() && !own_) change.rest = rest_.take_reach();
  const shared_plan sent = change.whole ? change.whole : change.part;
  state_.record(std::move(change));
  if (own_) records.counts = std::move(counts);
  if (!own_) records.revisable = unsettled_ ? revisable_plan{sent, std::move(*unsettled_)} : revisable_plan{};
  if (!grown_) return;

  const bool has_new_section = sections_.all().size() != state_.added.all().size();
  const std::size_t section_count = sections_.all().size();
  state_.added = std::move(sections_);
  records.bytes_placed = layout_ ? 0 : records.bytes_placed + bytes_placed_;
  if (changes_) state_.changes.absorb(*changes_);
  if (layout_) {
    state_.changes.clear();
    state_.held = std::move(*layout_);
    records.detached = std::move(rest_.detached);
    std::erase_if(records.detached, [&](const auto& one) { return sent->segment_at(one.first) != nullptr; });
    records.unsent = std::move(word_updates_);
    const std::span<const segment> occupants = state_.held.by_offset();
    state_.added.release_if([&](range offsets) {
      const auto first = std::ranges::lower_bound(occupants, offsets.begin, {}, &segment::offset);
      return (first == occupants.end() || first->offset >= offsets.end) && !reserved_.overlaps(offsets);
    });
    records.reserved = std::move(reserved_);
    records.has_more_holes = true;
  }
  if (has_new_section || state_.added.all().size() != section_count) records.holes.reset();
  state_.placed.added = state_.added.all();
  state_.placed.changes = state_.changes.size() != 0 ? &state_.changes : nullptr;
  state_.is_current_in_place = what_.is_whole();
}

}  // namespace ferry::detail
