// Pushing and pulling a part. Nothing here looks at more of the structure than the part leads to.
#include "mirror/image.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {

coverage image::cover_part(range part, direction way) const {
  coverage covered{.frames = {}, .window = part, .own_blocks = {}};
  std::size_t held = 0;
  edition_->record->for_each_segment(part, [&](const plan&, const segment& s) {
    const bool asked_for_spare = way == direction::up && (s.flows & flow::spare) != 0;
    covered.own_blocks.push_back({s.host, s.size, 0, (s.flows & flow::of_blocks) | (asked_for_spare ? flow::send : 0)});
    held += s.size;
  });
  if (held != part.size()) {
    throw error(errc::not_mirrored, {},
                "the " + size_text(part.size()) + " at " + address_text(part.begin) +
                    " are not all in the mirrored structure; pass a member itself, not a copy (for one of a packed "
                    "struct, its address and a count), or call rebuild() if that memory is new");
  }
  edition_->record->for_each_frame(part, [&](const plan& source, std::size_t index, range piece) {
    frame seed = source.walked().frames[index].clipped_to(piece);
    if (way == direction::up) seed.reached_as &= ~mode::spare;
    covered.frames.push_back(seed);
  });
  return covered;
}

/// Where a part reaches bytes that another view sees as objects, that view's pointers must be translated too.
void image::add_other_views(plan& part) const {
  std::vector<patch> others;
  for (const segment& reached : part.segments()) {
    edition_->record->for_each_segment(reached.on_host(), [&](const plan& source, const segment& known) {
      if ((known.flows & flow::shared) == 0) return;
      for (patch other : source.patches_in(known.in_image())) {
        if (!part.patches_in({other.offset, other.offset + 1UL}).empty()) continue;
        if (other.kind >= patch_kind::link && other.in_image().end <= known.in_image().end) {
          address now = 0;
          std::memcpy(&now, bytes_at(known.host + (other.offset - known.offset)), sizeof now);
          other.value = edition_->placed.to_device(now);
          other.kind = patch_kind::link;
        }
        other.conditional = false;
        others.push_back(other);
      }
    });
  }
  if (!others.empty()) part.add_patches(others);
}

std::vector<edge> image::edges_beside(operation& call, const coverage& part, const std::byte* part_as_if) const {
  walk_settings settings = call.settings(&edition_->held);
  settings.tolerant = settings.replaying = true;
  std::vector<edge> edges;
  for (const frame& seed : part.frames) {
    if (!seed.seen_as->data_dependent || seed.is_table() || seed.is_spare()) continue;
    for (const address end : {part.window.begin, part.window.end - 1}) {
      if (!seed.bytes().contains(end)) continue;
      const frame element = seed.clipped_to({end, end + 1});
      if (part.window.contains(element.bytes())) continue;
      std::vector<std::byte> storage;
      std::byte* copy = nullptr;
      if (part_as_if != nullptr) {
        storage.resize(element.seen_as->size + element.seen_as->alignment);
        copy = bytes_at(align_up(address_of(storage.data()), element.seen_as->alignment));
        std::memcpy(copy, bytes_at(element.first), element.bytes().size());
        const range both = element.bytes() & part.window;
        std::memcpy(copy + (both.begin - element.first), part_as_if + (both.begin - part.window.begin), both.size());
      }
      evaluator rules(settings, nullptr);
      try {
        rules.evaluate(element, everything, copy);
      } catch (const slot_error&) {  // NOLINT(bugprone-empty-catch): it is for a transfer of that slot to report
      }
      std::ranges::copy_if(rules.edges(), std::back_inserter(edges), [&](const edge& e) {
        return !part.window.contains(e.slot) || (e.marks & mark::glued) != 0;
      });
    }
  }
  std::ranges::stable_sort(edges, {}, &edge::slot);
  return edges;
}

void image::note_recounts(std::span<const edge> before, std::span<const edge> after) {
  for (const edge& e : after) {
    const auto at_slot = std::ranges::equal_range(before, e.slot, {}, &edge::slot);
    if (std::ranges::find(at_slot, e) == at_slot.end()) edition_->record->note_recounted(e.slot);
  }
}

void image::note_part(const plan& moved, unsigned flows) {
  for (const segment& s : moved.segments()) {
    if ((s.flows & flows) != 0) edition_->record->note_moved(s.on_host());
  }
}

void image::push(range part, shape_check check) {
  operation call(*this);
  if (part.empty()) return;
  ledger& record = *edition_->record;
  const coverage covered = cover_part(part, direction::up);
  const shape_referee observer(record, shape_referee::duty::observe);
  const shared_plan sent = replan(call, covered, {.judge = &observer});

  // If a count beside the part is not as recorded, the device's copy of the part tells whether the part is the cause.
  const std::vector<edge> beside = check == shape_check::checked ? edges_beside(call, covered) : std::vector<edge>{};
  if (!std::ranges::all_of(beside, [&](const edge& e) { return record.was_recounted(e.slot) || record.has(e); })) {
    std::vector<std::byte> old(part.size());
    record.for_each_segment(part, [&](const plan& source, const segment& s) {
      std::byte* const into = old.data() + (s.host - part.begin);
      download({channel_, on(), bytes_at(edition_->placed.at(s.offset)), traffic_}, {0, s.size}, into);
      patch_cursor(source.patches(), s.offset).for_each_in(s.in_image(), [&](const patch& p) {
        const range slot = p.in_image() & s.in_image();
        std::memcpy(into + (slot.begin - s.offset), bytes_at(s.host + (slot.begin - s.offset)), slot.size());
      });
    });
    note_recounts(edges_beside(call, covered, old.data()), beside);
  }

  if (observer.saw_difference()) record.amend(sent);
  note_part(*sent, flow::send);
  send(*edition_, *sent, route(channel_.device(), sent->segments(), {flow::send}, direction::up));
}

void image::pull(range part, shape_check check) {
  operation call(*this);
  if (part.empty()) return channel_.device().wait(on());
  ledger& record = *edition_->record;
  const coverage covered = cover_part(part, direction::down);
  const bool enforce = check == shape_check::checked && !edition_->unsettled;
  const shape_referee judge(record, enforce ? shape_referee::duty::enforce : shape_referee::duty::tolerate);
  const shared_plan sent = replan(call, covered, {.tolerant = true, .judge = &judge});

  const std::vector<edge> beside = edges_beside(call, covered);
  std::optional<route> flat;
  const shared_plan received = receive(call, covered, sent, flat);
  if (received != sent || judge.saw_difference()) record.amend(received);
  note_part(*received, flow::any_back);
  if (!beside.empty()) note_recounts(beside, edges_beside(call, covered));
}

}  // namespace ferry::detail
