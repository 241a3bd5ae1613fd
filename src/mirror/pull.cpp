// Pulling the whole structure, or a part.
#include "mirror/history_check.hpp"
#include "mirror/image.hpp"
#include "mirror/image_reader.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/planning.hpp"
#include "mirror/pull_transaction.hpp"
#include "mirror/resized_vectors.hpp"
#include "walk/replay.hpp"

namespace ferry::detail {
namespace {

struct host_plan {
  shared_plan sent;
  bool differs_from_history;
};

/// Plans what the host reaches. A checked pull throws if the host has changed that since the last transfer.
host_plan check_host(const mirror_call& call, const coverage& what, shape_check check) {
  const transfer_history& history = call.history();
  const bool checked = check == shape_check::checked;
  if (what.is_whole() && !history.is_amended()) {
    const bool in_doubt = checked || history.may_have_recounted() || call.bounds().probes_held_memory;
    if (!in_doubt || is_host_as_planned(call)) return {history.current(), false};
  }
  const history_check comparison(history, checked ? history_check::duty::enforce : history_check::duty::tolerate);
  shared_plan sent = replan(call, what, call.host(), on_flaw::truncate, &comparison);
  resolve_doubts(call, comparison, *sent);
  return {std::move(sent), comparison.saw_difference()};
}

/// Arrays of floating-point numbers are too large, and too seldom read by rules, to be copied for them. So a count that
/// a kernel changed in one shows only once the array has come back.
bool has_new_counts(const mirror_call& call, const snapshot& staged, const object_graph& pulled) {
  const auto leads_to_numbers = [](const view_use& use) { return flows_of_elements(*use.to) == flow::none; };
  return has(pulled.traits, graph_trait::reads_through_pointers) && staged.compared() != flow::any_back &&
         std::ranges::any_of(pulled.uses, leads_to_numbers) && !is_unchanged(pulled, call.host(), call.objects());
}

bool reaches_more(const plan& next, const plan& earlier) {
  bool found = false;
  for (const segment& s : next.segments_by_host()) {
    const auto unless_back = [&](const segment& old) { found = found || has(s.flows & ~old.flows, flow::any_back); };
    earlier.for_each_segment_in(s.on_host(), unless_back, [&](range) { found = true; });
  }
  return found;
}

/// The root's value after a pull, which the host's root does not give when its own edits survive.
std::vector<std::byte> root_on_device(const mirror_call& call, const plan& next, const image_reader& reader,
                                      address holder) {
  std::vector<std::byte> value = call.state().root_value;
  const address root = load_word(bytes_at(holder));
  next.for_each_segment_in({root, root + value.size()}, [&](const segment& s) {
    if (has(s.flows, flow::any_back)) reader.read(s.on_host(), &value[s.host - root]);
  });
  return value;
}

}  // namespace

void image::pull(shape_check check) {
  const mirror_call call = begin_call();
  pull(call, cover_whole(call), check);
}

void image::pull(std::span<const range> parts, shape_check check) {
  const mirror_call call = begin_call();
  if (parts.empty()) return context_.device().wait(on());
  pull(call, cover_parts(call, parts, direction::down), check);
}

void image::pull(const mirror_call& call, const coverage& what, shape_check check) {
  auto [sent, differs_from_history] = check_host(call, what, check);
  state_->history->mark_stale_spare(*sent);
  refresh_symbol_copy(call.device_side(), call.image());
  for (pull_round round = differs_from_history ? pull_round::first_of_new_plan : pull_round::first; sent;
       round = pull_round::after_new_counts) {
    sent = pull_planned(call, what, sent, check, round);
  }
}

/// Returns the plan to pull by once more, if the host now has counts that it lacks.
shared_plan image::pull_planned(const mirror_call& call, const coverage& what, const shared_plan& sent,
                                shape_check check, pull_round round) {
  image_state& state = *state_;
  download_routes once;
  pull_transaction transaction(call, what, sent, sent == state.history->current() ? state.down : once, check);
  const shared_plan next =
      round == pull_round::after_new_counts ? transaction.check(known_change::counts) : transaction.check();
  const unlisted_words::update unlisted = state.unlisted.protect(transaction, call.bounds().mappings);
  history_change change{.unlinked = transaction.plan_of_unlinked(*next)};
  if (next != sent) change.newly_spare = state.history->newly_spare_in(*next);
  if (what.is_whole()) {
    change.whole = next;
  } else {
    require_counts_fit_after_pull(call, what, transaction);
    if (next != sent || round == pull_round::first_of_new_plan) change.part = next;
    change.moved = values_for_other_rules(call, what, *next, flow::any_back, transaction);
  }

  resized_vectors resized(call, what, *next, transaction);

  std::vector<std::byte> root_value;
  std::vector<range> appended;
  if (state.tracker) {
    root_value = root_on_device(call, *next, transaction.reader(), roots_.where());
    state.tracker->reserve(call.image(), appended = resized.appended_offsets());
  }

  transaction.commit(*next);
  unlisted.apply();
  if (const std::lock_guard lock(state.mutex); state.tracker) state.root_value.swap(root_value);
  remember_root(state, *next, flow::any_back);
  state.record(std::move(change));
  if ((round != pull_round::after_new_counts || reaches_more(*next, *sent)) &&
      has_new_counts(call, transaction.staged(), next->walked())) {
    const std::lock_guard lock(state.mutex);
    state.history->catch_up();
    return next;
  }
  resized.commit();
  try {
    if (!appended.empty()) state.tracker->note_agreed(call.device_side(), appended), context_.device().wait(on());
    state.history->catch_up();
    record_resized();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the pull is done, and the next call tries again
  }
  return nullptr;
}

}  // namespace ferry::detail
