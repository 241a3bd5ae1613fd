// Pushing the whole structure, or a part.
#include "mirror/history_check.hpp"
#include "mirror/image.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/writable.hpp"
#include "support/text.hpp"

namespace ferry::detail {
namespace {

/// A walk has seen to it that the image holds each block. This checks how it holds them, and the scratch memory.
void require_room(const mirror_call& call, const plan& next) {
  const object_graph& walked = next.walked();
  const layout& held = call.image().held;
  parallel_shares(walked.followed_count, [&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index) {
      for (const edge& e : walked.frames[index].all_edges()) {
        const std::size_t alignment = std::size_t{1} << e.alignment_log;
        const bool is_forced = has(e.flags, edge_flag::forced);
        std::string problem;
        if (e.kind == edge_kind::scratch && e.size > held.scratch_for(e.slot).size()) {
          problem = "the image has no room for " + size_text(e.size) + " of scratch here";
        } else if (e.has_block() && !held.keeps_alignment(e.target, alignment, is_forced)) {
          problem = "the image does not hold this block at a multiple of " + std::to_string(alignment);
        }
        if (!problem.empty())
          throw error(errc::shape_changed, path_to_slot(walked, index, e.slot, call.names()),
                      problem + "; call rebuild()");
      }
    }
  });
}

/// Spare elements that once were live must not pass for something that a kernel wrote.
void zero_stale_spare(const mirror_call& call, const plan& next) {
  transfer_history& history = *call.state().history;
  for (const range bytes : history.newly_spare_in(next)) history.stale_spare().insert(bytes);
  if (history.stale_spare().empty()) return;
  for (const spare_array& spare : next.walked().spare_arrays) {
    history.stale_spare().for_each_piece(spare.bytes, [&](range stale) {
      next.for_each_segment_in(stale, [&](const segment& s) {
        if (!has(s.flows, flow::directions))
          call.link().to.device().fill_zero(call.link().on, call.link().base + s.offset, s.size);
      });
    });
  }
  for (const segment& s : next.segments()) history.stale_spare().erase(s.on_host());
}

}  // namespace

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
  const mirror_call call = begin_call();
  image_state& state = *state_;
  const transfer_history& history = call.history();
  shared_plan next = history.current();
  const bool in_doubt = history.is_amended() || history.may_have_recounted() || options_.check_pointers;
  if ((check == shape_check::checked || in_doubt) && !is_host_as_planned(call)) {
    next = replan(call, cover_whole(call), call.held(), on_flaw::raise);
    require_room(call, *next);
  }
  if (options_.check_pointers) require_writable(*next, call.bounds().mappings, call.names());
  state.unlisted.note_sent(next, call.bounds().mappings, call.names());
  zero_stale_spare(call, *next);
  state.record({.whole = next, .is_push = true});
  if (!state.up || !state.up->current())
    state.up.emplace(context_.device(), next->segments(), selection{flow::send}, direction::up);
  send(state, *next, *state.up);
}

void image::push(range part, shape_check check) {
  const mirror_call call = begin_call();
  if (part.empty()) return;
  const coverage covered = cover_part(call, part, direction::up);
  const history_check observer(call.history(), history_check::duty::observe);
  const shared_plan sent = replan(call, covered, call.held(), on_flaw::raise, &observer);
  if (observer.saw_difference()) require_room(call, *sent);
  if (check == shape_check::checked) require_counts_fit_after_push(call, covered);
  state_->unlisted.note_sent(sent, call.bounds().mappings, call.names());
  // They are not zeroed, since something outside the part may still use them.
  for (const range bytes : call.history().newly_spare_in(*sent)) state_->history->stale_spare().insert(bytes);
  state_->record({.part = observer.saw_difference() ? sent : nullptr,
                  .is_push = true,
                  .moved = values_for_other_rules(call, covered, *sent, flow::send, call.held())});
  send(*state_, *sent, route(context_.device(), sent->segments(), {flow::send}, direction::up));
}

}  // namespace ferry::detail
