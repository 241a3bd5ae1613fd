// Pushing and pulling a part. Nothing here looks at more of the structure than the part leads to.
#include "mirror/image.hpp"

#include "support/interval_set.hpp"
#include "support/text.hpp"
#include "walk/checking_visitor.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ferry::detail {
namespace {

/// Those bytes of a frame, for the sake of their slots alone.
coverage slots_of(const frame& seen, range bytes) {
  return {{seen.clipped_to(bytes)}, bytes, {{bytes.begin, bytes.size(), 0, flow::structured, edge_flag::none}}};
}

}  // namespace

void image::probe(const operation& call, const segment& own, direction way) const {
  const bool readable = call.can_touch(own.on_host(), false);
  if (readable && (way == direction::up || !has(own.flows, flow::back) || call.can_touch(own.on_host(), true))) return;
  throw error(errc::bad_pointer, {},
              "the part's " + size_text(own.size) + " at " + address_text(own.host) +
                  (readable ? " are read-only, and pull() would write them; add .in()"
                            : " are no longer all mapped; keep the structure alive for push and pull"));
}

coverage image::cover_part(const operation& call, range part, direction way) const {
  coverage covered{.frames = {}, .window = part, .own_blocks = {}};
  std::size_t held = 0;
  state_->record->for_each_segment(part, [&](const plan&, const segment& s) {
    probe(call, s, way);
    const bool asked_for_spare = way == direction::up && has(s.flows, flow::spare);
    covered.own_blocks.push_back(
        {s.host, s.size, 0, (s.flows & flow::of_blocks) | only_if(asked_for_spare, flow::send), edge_flag::none});
    held += s.size;
  });
  if (held != part.size()) {
    throw error(errc::not_mirrored, {},
                "the " + size_text(part.size()) + " at " + address_text(part.begin) +
                    " are not all in the mirrored structure; pass a member itself, not a copy (for one of a packed "
                    "struct, its address and a count), or call rebuild() if that memory is new");
  }
  state_->record->for_each_segment(part, [&](const plan& source, const segment& s) {
    source.for_each_frame_in(s.on_host(), [&](std::size_t index) {
      frame seed = source.walked().frames[index].clipped_to(s.on_host());
      if (way == direction::up) seed.reached_as &= ~access_mode::spare;
      if (has(s.flows, transfer_history::reached_freely)) seed.reached_as &= ~access_mode::in;
      covered.frames.push_back(seed);
    });
  });
  return covered;
}

std::vector<coverage> image::other_views(const plan& part) const {
  const transfer_history& record = *state_->record;
  std::vector<coverage> views;
  for (const segment& reached : part.segments()) {
    record.for_each_segment(reached.on_host(), [&](const plan& source, const segment& known) {
      if (!has(known.flows, flow::structured) || record.is_dormant(source)) return;
      source.for_each_frame_in(known.on_host(), [&](std::size_t index) {
        const frame& other = source.walked().frames[index];
        interval_set seen_alike;
        part.for_each_frame_in(other.bytes() & known.on_host(), [&](std::size_t own) {
          const frame& visited = part.walked().frames[own];
          if (visited.seen_as == other.seen_as) seen_alike.insert(visited.bytes() & part.walked().window_of(own));
        });
        seen_alike.for_each_gap(other.bytes() & known.on_host(), [&](range bytes) {
          if (views.empty() || views.back().window != bytes) return views.push_back(slots_of(other, bytes));
          views.back().frames.push_back(other.clipped_to(bytes));
        });
      });
    });
  }
  return views;
}

void image::drop_stale_views(operation& call, const plan& part, std::vector<coverage>& views) const {
  if (views.empty()) return;
  const auto is_new = [&](const edge& e) { return e.has_block() && !state_->record->holds(e); };
  bool relinked = false;
  for (std::size_t index = 0; index != part.walked().frames.size() && !relinked; ++index) {
    for (const edge& e : part.walked().frames[index].all_edges()) relinked = relinked || is_new(e);
  }
  if (!relinked) return;

  const shared_plan now = replan(call, whole(), {.tolerant = true});
  std::vector<coverage> left;
  for (const coverage& stretch : views) {
    for (const frame& old : stretch.frames) {
      interval_set still_seen;
      now->for_each_frame_in(old.bytes() & stretch.window, [&](std::size_t index) {
        const frame& live = now->walked().frames[index];
        if (live.seen_as == old.seen_as) still_seen.insert(live.bytes());
      });
      still_seen.for_each_piece(old.bytes() & stretch.window,
                                [&](range bytes) { left.push_back(slots_of(old, bytes)); });
    }
  }
  views = std::move(left);
}

std::vector<edge> image::edges_of(operation& call, const frame& element, range from_device,
                                  image_reader& reader) const {
  std::vector<std::byte> storage;
  std::byte* copy = nullptr;
  if (!from_device.empty()) {
    copy = aligned_room(storage, element.seen_as->size, element.seen_as->alignment);
    std::memcpy(copy, bytes_at(element.first), element.bytes().size());
    state_->record->for_each_segment(element.bytes() & from_device, [&](const plan& source, const segment& s) {
      reader.read(s.in_image(), copy + (s.host - element.first));
      patch_cursor(source.patches(), s.offset).for_each_in(s.in_image(), [&](const patch& p) {
        const range offsets = p.in_image() & s.in_image();
        const address slot = s.host + (offsets.begin - s.offset);
        std::memcpy(copy + (slot - element.first), bytes_at(slot), offsets.size());
      });
    });
  }
  walk_settings settings = call.settings(&state_->held);
  settings.tolerant = settings.replaying = true;
  checking_visitor rules(settings);
  try {
    rules.evaluate(element, everything, copy);
  } catch (const slot_error&) {  // NOLINT(bugprone-empty-catch): it is for a transfer of that slot to report
  }
  std::vector<edge> edges(rules.edges().begin(), rules.edges().end());
  if (!element.seen_as->dynamic) return edges;
  state_->record->for_each_frame(element.bytes(), [&](const plan& source, std::size_t index, range piece) {
    const frame& earlier = source.walked().frames[index];
    if (earlier.seen_as != element.seen_as) return;
    for (const edge& e : earlier.edges_in(piece)) {
      if (!std::ranges::binary_search(rules.edges(), e.slot, {}, &edge::slot)) edges.push_back(edge::absent_at(e.slot));
    }
  });
  return edges;
}

std::vector<edge> image::edges_beside(operation& call, const coverage& part, range from_device) {
  const image_link to_image = link(*state_);
  image_reader reader(to_image, state_->held.span_of_runs());
  std::vector<edge> edges;
  for (const frame& seed : part.frames) {
    if (!seed.seen_as->data_dependent || seed.is_table() || seed.is_spare()) continue;
    for (const address end : {part.window.begin, part.window.end - 1}) {
      if (!seed.bytes().contains(end)) continue;
      const frame element = seed.clipped_to({end, end + 1});
      if (part.window.contains(element.bytes())) continue;
      std::ranges::copy_if(edges_of(call, element, from_device, reader), std::back_inserter(edges), [&](const edge& e) {
        return !part.window.contains(e.slot) || has(e.flags, edge_flag::glued);
      });
    }
  }
  std::ranges::stable_sort(edges, {}, &edge::slot);
  return edges;
}

void image::settle_doubts(operation& call, const history_check& judge, const plan& found) {
  const image_link to_image = link(*state_);
  image_reader reader(to_image, state_->held.span_of_runs());
  for (const address slot : judge.given_the_doubt()) {
    const range at{slot, slot + 1};
    found.for_each_frame_in(at, [&](std::size_t index) {
      const frame& holder = found.walked().frames[index];
      if (holder.is_table() || (holder.edges_in(at).empty() && !holder.seen_as->dynamic)) return;
      const auto is_as_recorded = [&](range from_device) {
        return std::ranges::all_of(edges_of(call, holder.clipped_to(at), from_device, reader),
                                   [&](const edge& e) { return e.slot != slot || state_->record->holds(e); });
      };
      if (!is_as_recorded(everything) || is_as_recorded({})) return;
      throw error(errc::shape_changed, state_->record->path_of_slot(slot, options_.context),
                  host_has("changed the count or the condition"));
    });
  }
}

/// A count beside the part that is not as recorded is no stray edit of the host's if the part is about to change it on
/// the device, or if the device has it already.
void image::note_pushed_counts(operation& call, const coverage& part) {
  transfer_history& record = *state_->record;
  std::vector<edge> changed = edges_beside(call, part);
  std::erase_if(changed, [&](const edge& e) { return record.was_recounted(e.slot) || record.holds(e); });
  if (changed.empty()) return;
  note_recounts(edges_beside(call, part, part.window), changed);
  const std::vector<edge> on_device = edges_beside(call, part, everything);
  for (const edge& e : changed) {
    if (std::ranges::find(on_device, e) != on_device.end()) record.note_recounted(e.slot);
  }
}

void image::note_recounts(std::span<const edge> before, std::span<const edge> after) {
  for (const edge& e : after) {
    const auto at_slot = std::ranges::equal_range(before, e.slot, {}, &edge::slot);
    if (std::ranges::find(at_slot, e) == at_slot.end()) state_->record->note_recounted(e.slot);
  }
}

void image::note_part(const plan& moved, flow flows) {
  for (const segment& s : moved.segments()) {
    if (has(s.flows, flows)) state_->record->note_moved(s.on_host());
  }
}

void image::push(range part, shape_check check) {
  operation call(*this);
  if (part.empty()) return;
  transfer_history& record = *state_->record;
  const coverage covered = cover_part(call, part, direction::up);
  const history_check observer(record, history_check::duty::observe);
  const shared_plan sent = replan(call, covered, {.judge = &observer});
  if (check == shape_check::checked) note_pushed_counts(call, covered);
  if (observer.saw_difference()) record.amend(sent);
  note_part(*sent, flow::send);
  send(*state_, *sent, route(context_.device(), sent->segments(), {flow::send}, direction::up));
}

void image::pull(range part, shape_check check) {
  operation call(*this);
  if (part.empty()) return context_.device().wait(on());
  transfer_history& record = *state_->record;
  const coverage covered = cover_part(call, part, direction::down);
  const bool enforce = check == shape_check::checked && !state_->unsettled;
  const history_check judge(record, enforce ? history_check::duty::enforce : history_check::duty::tolerate);
  const shared_plan sent = replan(call, covered, {.tolerant = true, .judge = &judge});
  settle_doubts(call, judge, *sent);

  const std::vector<edge> beside = edges_beside(call, covered);
  download_routes once;
  const shared_plan received = receive(call, covered, sent, once, enforce);
  // Rules run again below, and may throw before the transfer history has caught up with the host.
  const bool was_unsettled = std::exchange(state_->unsettled, true);
  if (received != sent) note_unlinked(call, *sent, *received);
  if (received != sent || judge.saw_difference()) record.amend(received);
  note_part(*sent, flow::any_back);
  if (received != sent) note_part(*received, flow::any_back);
  if (!beside.empty()) note_recounts(beside, edges_beside(call, covered));
  state_->unsettled = was_unsettled;
}

}  // namespace ferry::detail
