// Pushing the whole structure, or a part.
#include "mirror/history_check.hpp"
#include "mirror/image.hpp"
#include "mirror/image_growth.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/part_groups.hpp"
#include "mirror/planning.hpp"
#include "mirror/pushed_counts.hpp"
#include "mirror/pushed_memory.hpp"
#include "mirror/stale_spare.hpp"
#include "mirror/writable.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

/// Holds a walk's edges against the history until one differs.
class first_difference final : public edge_check {
 public:
  explicit first_difference(const transfer_history& history) noexcept : check_(history, history_check::duty::observe) {}

  [[nodiscard]] bool is_found() const noexcept { return check_.saw_difference(); }

  [[nodiscard]] bool knows(const frame& found) const override { return is_found() || check_.knows(found); }
  std::string review(edge& found) const override { return is_found() ? std::string() : check_.review(found); }
  [[nodiscard]] std::optional<slot_error> review_slots(const frame& visited, std::span<const edge> found,
                                                       range window) const override {
    return is_found() ? std::nullopt : check_.review_slots(visited, found, window);
  }

 private:
  history_check check_;
};

/// Spare elements that once were live must not pass for something that a kernel wrote.
void zero_stale_spare(const mirror_call& call, const plan& next) {
  transfer_history& history = *call.state().history;
  for (const range bytes : history.newly_spare_in(next)) history.stale_spare().insert(bytes);
  if (history.stale_spare().empty()) return;
  for (const spare_array& spare : next.walked().spare_arrays) {
    history.stale_spare().for_each_piece(spare.bytes, [&](range stale) {
      next.for_each_segment_in(stale, [&](const segment& s) {
        if (!has(s.flows, flow::directions))
          call.device_side().to.device().fill_zero(call.device_side().on, call.device_side().at(s.offset), s.size);
      });
    });
  }
  for (const segment& s : next.segments()) history.stale_spare().erase(s.on_host());
}

/// A part's are not zeroed, since something outside it may still use them. Growth has zeroed those that are new.
void mark_newly_spare(const mirror_call& call, const plan& part) {
  std::vector<range> recorded;
  for (const range bytes : call.history().newly_spare_in(part))
    call.history().for_each_segment(bytes, [&](const plan&, const segment& s) { recorded.push_back(s.on_host()); });
  mark_stale_spare(call, recorded);
}

/// The parts, and the elements that their counts add.
coverage cover_with_added(const mirror_call& call, std::span<const range> parts, const std::vector<range>& added) {
  std::vector<range> all = added;
  all.insert(all.end(), parts.begin(), parts.end());
  coverage covered = cover_parts(call, sorted_parts(all), direction::up);
  // Until now they may have been only another pointer's `out` memory.
  for (const range bytes : added) covered.own_blocks.emplace_back(bytes, flow::send);
  return covered;
}

/// Such a pointer's host address was reused, so comparing values cannot show that it has changed.
bool has_detached_pointer(const image_state& state) noexcept { return !state.growth.detached.empty(); }

}  // namespace

void image::push(shape_check check) {
  const mirror_call call = begin_whole_push();
  image_state& state = *state_;
  const transfer_history& history = call.history();
  const bool in_doubt = history.is_amended() || history.may_have_recounted() || options_.check_pointers;
  const bool may_differ = check == shape_check::checked || in_doubt;
  if (state.resized || has_detached_pointer(state) || (may_differ && !is_host_as_planned(call))) {
    const coverage whole = cover_whole(call);
    pushed_memory source(call.bounds().mappings, context_.device());
    object_graph walked = walk_for_push(call, whole, source, on_flaw::raise);
    image_growth growth(call, whole, walked, allocator_);
    const shared_plan next =
        plan_walk(growth.grown(), whole, std::move(walked), growth.take_blocks(), source, on_flaw::raise, {});
    if (options_.check_pointers) require_writable(*next, call.bounds().mappings, call.names());
    note_unlisted(state, {&next, 1}, call.bounds().mappings, call.names());
    growth.prepare(*next);
    growth.zero_reused_memory();
    zero_stale_spare(growth.grown(), *next);
    generation_ += growth.gives_new_addresses(*next) ? 1 : 0;
    growth.commit({.whole = next, .is_push = true});
    state.resized.reset();
  } else {
    note_unlisted(state, {&history.current(), 1}, call.bounds().mappings, call.names());
    zero_stale_spare(call, *history.current());
    state.record({.whole = history.current(), .is_push = true});
  }
  state.history->catch_up();
  const std::span sent(&history.current(), 1);
  if (!state.up || !state.up->current()) state.up = route_for(sent);
  send(sent, *state.up);
}

void image::push(std::span<const range> parts, shape_check check) {
  const mirror_call call = begin_call();
  if (parts.empty()) return;
  planned_push groups = plan_in_groups(call, parts);
  if (groups.plans.empty() || (check == shape_check::checked && sends_named_block(call, parts, groups.plans))) {
    const std::vector<range> added = push_together(call, cover_parts(call, sorted_parts(parts), direction::up), check);
    if (!added.empty())
      push_together(call, cover_with_added(call, parts, added), shape_check::promised_unchanged, sorted_parts(added));
    return;
  }
  note_unlisted(*state_, groups.plans, call.bounds().mappings, call.names());
  for (const shared_plan& sent : groups.plans) mark_newly_spare(call, *sent);
  state_->record(std::move(groups.change));
  send(groups.plans, route_for(groups.plans));
}

std::vector<range> image::push_together(const mirror_call& call, const coverage& covered, shape_check check,
                                        std::span<const range> counted) {
  image_state& state = *state_;
  pushed_memory source(call.bounds().mappings, context_.device(), options_.check_pointers ? nullptr : &call.image());
  const first_difference difference(call.history());
  object_graph walked = walk_for_push(call, covered, source, on_flaw::raise, &difference);

  std::optional<image_growth> growth;
  if (difference.is_found() || has_detached_pointer(state)) growth.emplace(call, covered, walked, allocator_);
  const mirror_call& grown = growth ? growth->grown() : call;
  sorted_blocks blocks = growth ? growth->take_blocks() : sort_held_blocks(call, covered, walked);
  const shared_plan sent = plan_walk(grown, covered, std::move(walked), std::move(blocks), source, on_flaw::raise,
                                     growth ? growth->shared() : call.history().may_be_shared(), &difference);
  if (growth) growth->prepare(*sent);

  const bool may_move_counts = difference.is_found() || !are_unchanged_pointers(call.history(), covered);
  const bool is_checked = check == shape_check::checked;
  const bool is_named = is_checked && sends_named_block(grown, covered.parts, {&sent, 1});
  if (is_named || (is_checked && may_move_counts)) {
    if (std::vector<range> added = check_pushed_counts(grown, covered, *sent, is_named); !added.empty()) return added;
  }
  note_unlisted(state, {&sent, 1}, call.bounds().mappings, call.names());
  mark_newly_spare(grown, *sent);

  history_change change{.part = growth || difference.is_found() ? sent : nullptr, .is_push = true};
  if (change.part) change.newly_spare = named_spare_bytes(grown, covered);
  std::erase_if(change.newly_spare, [&](range bytes) { return !ranges_overlapping(counted, bytes).empty(); });
  reserve_stale_copy(grown, change.newly_spare);
  if (may_move_counts || call.history().wants_moved_values())
    change.moved = values_for_other_rules(grown, covered, *sent, flow::send, grown.host());
  if (growth) growth->zero_reused_memory();
  generation_ += growth && growth->gives_new_addresses(*sent) ? 1 : 0;
  growth ? growth->commit(std::move(change)) : state.record(std::move(change));
  send_word_updates();
  send({&sent, 1}, route_for({&sent, 1}));
  return {};
}

route image::route_for(std::span<const shared_plan> plans) const {
  std::vector<schedule> schedules(plans.size());
  std::ranges::transform(plans, schedules.begin(), &plan::to_upload);
  return {context_.device(), schedules, {flow::send}, direction::up};
}

void image::send(std::span<const shared_plan> plans, const route& way) {
  upload(link(*state_), way);
  finish_sending(*state_, plans);
}

void image::finish_sending(image_state& to, std::span<const shared_plan> plans) {
  if (to.tracker) to.tracker->note_sent(link(to), plans);
  for (const shared_plan& sent : plans) {
    if (to.placed.symbol != 0) {
      const address root = *to.placed.to_host(to.placed.symbol);
      sent->for_each_segment_in({root, root + to.placed.symbol_copy.size()}, [&](const segment& s) {
        if (has(s.flows, flow::send)) copy_to_symbol(to, s.in_image());
      });
    }
    remember_root(to, *sent, flow::send);
    if (!to.history->stale_spare().empty())
      update_stale_copy({to, options_, link(to), root_holder()}, *sent, direction::up);
  }
}

void image::send_word_updates() {
  image_state& state = *state_;
  if (state.growth.unsent.empty()) return;
  std::vector<segment> words;
  for (const word_update& next : state.growth.unsent)
    words.emplace_back(address_of(&next.value), next.offset, sizeof next.value, flow::send);
  upload(link(state), route(context_.device(), words, {flow::send}, direction::up));
  const address root = state.placed.to_device(load_word(bytes_at(roots_.where())));
  for (const segment& s : words) {
    if (state.placed.in_symbol(s.offset)) copy_to_symbol(state, s.in_image());
    const std::lock_guard lock(state.mutex);
    if (const std::size_t at = state.placed.at(s.offset) - root; at < state.root_value.size())
      std::memcpy(&state.root_value[at], bytes_at(s.host), s.size);
  }
  state.growth.unsent.clear();
}

void image::copy_to_symbol(const image_state& of, range offsets) {
  context_.device().copy(on(), bytes_at(of.placed.at(offsets.begin)), of.memory.data() + offsets.begin, offsets.size());
}

}  // namespace ferry::detail
