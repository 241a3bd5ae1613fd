// Pushing and pulling the whole structure, and the steps that partial transfers share with that.
#include "mirror/image.hpp"
#include "walk/replay.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::detail {
namespace {

walk_settings shallow(walk_settings settings) noexcept {
  settings.tolerant = settings.shallow = settings.tables_may_be_lost = true;
  return settings;
}

/// Adds the frames of a shallow walk for the sake of their slots. The blocks that they lead to do not come with them.
void add_unfollowed(object_graph& walked, object_graph other) {
  for (std::size_t index = 0; index != other.frames.size(); ++index) walked.frames.push_back(other.frames[index]);
  walked.stages.push_back({walked.frames.size(), false});
  walked.edge_count += other.edge_count;
  walked.data_dependent |= other.data_dependent;
  walked.has_open_frames |= other.has_open_frames;
  std::ranges::move(other.storage, std::back_inserter(walked.storage));
}

}  // namespace

shared_plan image::replan(operation& call, const coverage& what, const walk_manner& manner) const {
  const transfer_history& record = *state_->record;
  const path_context names = call.names();
  walk_settings settings = call.settings(&state_->held);
  settings.tolerant = manner.tolerant;
  settings.judge = manner.judge;
  // The hook may rewrite an owner that was read before.
  settings.tables_may_be_lost = manner.before_level != nullptr;

  // The empty array that excused a link may lie outside a part.
  const auto as_recorded = [&](const edge& link) { return !what.is_whole() && record.holds(link); };
  const function_ref<bool(const edge&)> excused = as_recorded;
  const patch_settings patching{state_->placed, context_.code(), names, manner.tolerant, &excused};

  const auto plan_with = [&](std::span<const coverage> views) {
    object_graph walked =
        walk_in_place({what.frames, what.window, what.is_whole(), names.seed_path}, settings, manner.before_level);
    std::vector<block> extra = what.own_blocks;
    for (const coverage& other : views) {
      add_unfollowed(walked, walk_in_place({other.frames, other.window, false, names.seed_path}, shallow(settings)));
      extra.push_back(other.own_blocks.front());
    }
    sorted_blocks blocks(walked, extra);
    return std::make_shared<const plan>(std::move(walked), std::move(blocks), plan::lineage::later, patching);
  };
  shared_plan made = plan_with({});
  if (what.is_whole()) return made;
  std::vector<coverage> views = other_views(*made);
  if (!manner.tolerant) drop_stale_views(call, *made, views);
  return views.empty() ? made : plan_with(views);
}

void image::note_unlinked(operation& call, const plan& sent, const plan& received) {
  coverage unlinked;
  const auto add = [&](range bytes, flow flows) {
    if (bytes.empty()) return;
    unlinked.own_blocks.push_back({bytes.begin, bytes.size(), 0, flows & flow::of_blocks, edge_flag::none});
    sent.for_each_frame_in(
        bytes, [&](std::size_t index) { unlinked.frames.push_back(sent.walked().frames[index].clipped_to(bytes)); });
  };
  for (const segment& s : sent.segments()) {
    if (!selection{.any = flow::any_back, .all = flow::structured}.contains(s)) continue;
    range rest = s.on_host();
    received.for_each_segment_in(rest, [&](const segment& kept) {
      add({rest.begin, kept.host}, s.flows);
      rest.begin = kept.on_host().end;
    });
    add(rest, s.flows);
  }
  if (unlinked.frames.empty()) return;

  object_graph walked;
  add_unfollowed(walked, walk_in_place({unlinked.frames}, shallow(call.settings(&state_->held))));
  sorted_blocks blocks(walked, unlinked.own_blocks);
  state_->record->amend(
      std::make_shared<const plan>(std::move(walked), std::move(blocks), plan::lineage::later,
                                   patch_settings{state_->placed, context_.code(), {options_.context}, true}));
}

/// Probing is done by a full walk, so with `check_pointers` no plan is taken on trust.
bool image::still_holds(operation& call, const plan& recorded) const {
  return !call.probes() && !recorded.flawed() && is_unchanged(recorded.walked(), call.settings(&state_->held));
}

void image::send(image_state& to, const plan& what, const route& way) {
  upload(link(to), way, what.patches());
  const address_map& placed = to.placed;
  if (placed.symbol != 0) {
    const address root = *to.held.host_at(placed.stand_in.begin);
    what.for_each_segment_in({root, root + placed.stand_in.size()}, [&](const segment& s) {
      if (has(s.flows, flow::send))
        context_.device().copy(on(), bytes_at(placed.at(s.offset)), to.memory.data() + s.offset, s.size);
    });
  }
  remember_root(to, what, flow::send);
}

void image::push(shape_check check) {
  operation call(*this);
  image_state& now = *state_;
  shared_plan next = now.record->current();
  const bool in_doubt = now.unsettled || now.record->amended() || now.record->may_have_recounted() || call.probes();
  if ((check == shape_check::checked || in_doubt) && !still_holds(call, *next)) next = replan(call, whole(), {});
  now.replace_plan(next);
  if (!now.up || !now.up->current())
    now.up.emplace(context_.device(), next->segments(), selection{flow::send}, direction::up);
  send(now, *next, *now.up);
}

void image::pull(shape_check check) {
  operation call(*this);
  image_state& now = *state_;
  shared_plan sent = now.record->current();
  const bool checked = check == shape_check::checked;
  const bool outdated = now.unsettled || now.record->amended();
  const bool in_doubt = checked || now.record->may_have_recounted() || call.probes();
  if (outdated || (in_doubt && !still_holds(call, *sent))) {
    const history_check judge(*now.record, checked ? history_check::duty::enforce : history_check::duty::tolerate);
    sent = replan(call, whole(), {.tolerant = true, .judge = now.unsettled ? nullptr : &judge});
    settle_doubts(call, judge, *sent);
  }
  download_routes once;
  now.replace_plan(
      receive(call, whole(), sent, sent == now.record->current() ? now.down : once, checked && !now.unsettled));
}

shared_plan image::receive(operation& call, const coverage& what, shared_plan sent, download_routes& way,
                           bool enforce) {
  image_state& now = *state_;
  const address_map& placed = now.placed;
  if (placed.symbol != 0 && !placed.symbol_is_constant) {
    context_.device().copy(on(), now.memory.data() + placed.stand_in.begin, bytes_at(placed.symbol),
                           placed.stand_in.size());
  }
  const image_link to_image = link(now);
  pull_transaction incoming({to_image, placed, *now.record, call.names()}, *sent, way);
  incoming.check();
  if (enforce && !incoming.newly_reached().empty()) {
    const history_check judge(*now.record, history_check::duty::enforce);
    walk_settings settings = call.settings(&now.held);
    settings.tolerant = settings.tables_may_be_lost = true;
    settings.judge = &judge;
    walk_in_place({incoming.newly_reached(), everything, false, call.names().seed_path}, settings);
  }

  const bool was_unsettled = std::exchange(now.unsettled, true);
  bool reshaped = incoming.write();

  // The host may now reach more than came back, and what then comes back may hold counts that reach further still.
  const auto wake = [&](const object_graph& walking, range level) { incoming.wake(walking, level); };
  const level_hook before_level = wake;
  // Spare elements that were asked for by name hold the device's values now, so what they lead to is wanted too.
  coverage reached = what;
  for (frame& seed : reached.frames) {
    reshaped = reshaped || seed.is_spare();
    seed.reached_as &= ~access_mode::spare;
  }
  shared_plan next = sent;
  for (bool grew = true; grew; reshaped = false) {
    const bool same =
        !reshaped && (!next->walked().data_dependent || is_unchanged(next->walked(), call.settings(&now.held)));
    if (same) break;
    next = replan(call, reached, {.tolerant = true, .before_level = &before_level});
    grew = incoming.receive_the_rest(*next);
    grew = incoming.take_woke() || grew;
  }
  remember_root(now, *next, flow::any_back);
  now.unsettled = was_unsettled;
  return next;
}

}  // namespace ferry::detail
