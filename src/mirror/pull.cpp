// Pulling the whole structure, or a part.
#include "mirror/history_check.hpp"
#include "mirror/image.hpp"
#include "mirror/image_reader.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/planning.hpp"
#include "mirror/pull_transaction.hpp"
#include "mirror/resized_vectors.hpp"
#include "mirror/stale_spare.hpp"
#include "support/page_cache.hpp"

#include <algorithm>
#include <iterator>

namespace ferry::detail {
namespace {

struct host_plan {
  shared_plan sent;
  bool differs_from_history = false;
  bool lacks_counted_objects = false;
};

/// Plans what the host reaches. A checked pull throws if the host has changed that since the last transfer.
host_plan check_host(const mirror_call& call, const coverage& what, shape_check check) {
  const transfer_history& history = call.history();
  const bool checked = check == shape_check::checked;
  if (what.is_whole() && !history.is_amended()) {
    const bool in_doubt = checked || history.may_have_recounted() || call.bounds().probes_held_memory;
    if (!in_doubt || is_host_as_planned(call)) return {history.current()};
  }
  const history_check comparison(history, checked ? history_check::duty::enforce : history_check::duty::tolerate);
  shared_plan sent = replan(call, what, call.host(), on_flaw::truncate, &comparison);
  resolve_doubts(call, comparison, *sent);
  return {std::move(sent), comparison.saw_difference(), comparison.held_back_objects()};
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

/// Compares all blocks but vectors' with the history, and holds arrays of objects at their recorded sizes.
class check_except_vectors final : public edge_check {
 public:
  explicit check_except_vectors(const transfer_history& history) noexcept
      : check_(history, history_check::duty::tolerate) {}

  [[nodiscard]] bool saw_difference() const noexcept { return check_.saw_difference(); }

  [[nodiscard]] bool knows(const frame& found) const override { return check_.knows(found); }
  std::string review(edge& found) const override {
    return found.has_block() && found.kind != edge_kind::pointer_and_ends ? check_.review(found) : std::string();
  }
  [[nodiscard]] std::optional<slot_error> review_slots(const frame& visited, std::span<const edge> found,
                                                       range window) const override {
    return check_.review_slots(visited, found, window);
  }

 private:
  history_check check_;
};

}  // namespace

void image::pull(shape_check check) {
  const mirror_call call = begin_call();
  pull(call, cover_whole(call), check);
}

void image::pull(std::span<const range> parts, shape_check check) {
  const mirror_call call = begin_call();
  if (parts.empty()) return context_.device().wait(on());
  if (call.history().has_doubtful_links()) {
    const object_graph whole = walk_host(call);
    const std::lock_guard lock(state_->mutex);
    state_->history->take_links_from(whole);
  }
  pull(call, cover_parts(call, parts, direction::down), check);
}

/// Once the host is written the pull has succeeded, so a failure to update the records is not thrown. That is tried
/// once more with the cached pages freed. If resized vectors stay unrecorded, `begin_call` asks for a whole push.
void image::pull(const mirror_call& call, const coverage& what, shape_check check) {
  pulled done = write_host(call, what, check);
  for (int tries = 0; tries != 2; ++tries) {
    try {
      update_records(call, done);
      break;
    } catch (...) {
      empty_page_cache();
    }
  }
  if (done.may_have_recounted) pull_again(what.parts);
}

/// A pull's rules see vectors at their old lengths, so what the new ones make them count takes a second pull. Its
/// failure is thrown, since results are missing.
void image::pull_again(std::vector<range> parts) {
  if (parts.empty()) return pull(shape_check::promised_unchanged);
  const auto was_in_a_moved_vector = [&](range part) { return !state_->placed.holds({part.begin, part.begin + 1}); };
  std::erase_if(parts, was_in_a_moved_vector);
  pull(parts, shape_check::promised_unchanged);
}

image::pulled image::write_host(const mirror_call& call, const coverage& what, shape_check check) {
  const auto [sent, differs_from_history, lacks_counted_objects] = check_host(call, what, check);
  refresh_symbol_copy(call.device_side(), call.image());
  mark_stale_spare(call, call.history().newly_spare_in(*sent));
  image_state& state = *state_;
  download_routes once;
  pull_transaction transaction(call, what, sent, sent == state.history->current() ? state.down : once, check);
  const shared_plan next = transaction.check(lacks_counted_objects);
  const unlisted_words::update unlisted = state.unlisted.protect(transaction, call.bounds().mappings);
  history_change change{.unlinked = transaction.plan_of_unlinked(*next)};
  if (next != sent) change.newly_spare = state.history->newly_spare_in(*next);
  // Another array may count spare objects, so what the history has of their pointers must give way to the part's plan.
  const bool amends_history = next != sent || differs_from_history || transaction.brought_spare_objects();
  if (amends_history) std::ranges::copy(named_spare_bytes(call, what), std::back_inserter(change.newly_spare));
  reserve_stale_copy(call, change.newly_spare);
  if (what.is_whole()) {
    change.whole = next;
  } else if (amends_history || call.history().wants_moved_values() || !are_unchanged_pointers(call.history(), what)) {
    change.moved = check_pulled_counts(call, what, transaction);
    if (amends_history) change.part = next;
    std::vector<range> late;
    transaction.for_each_late_copy([&](range bytes, const std::byte*) { late.push_back(bytes); });
    // What a kernel has unlinked from the part comes back once more, with its counts.
    for (const shared_plan& moved : {next, change.unlinked}) {
      if (!moved) continue;
      std::ranges::move(values_for_other_rules(call, what, *moved, flow::any_back, transaction, late),
                        std::back_inserter(change.moved));
    }
  }

  resized_vectors resized(call, what, *next, transaction);

  std::vector<std::byte> root_value;
  pulled done{next};
  done.may_have_recounted = resized.changes_a_length() && !resized.are_all_of(what) &&
                            has(next->walked().traits, graph_trait::reads_through_pointers);
  if (state.tracker) {
    root_value = root_on_device(call, *next, transaction.reader(), roots_.where());
    done.appended = resized.appended_offsets();
    done.unlike_host.assign(resized.unlike_host().begin(), resized.unlike_host().end());
    state.tracker->reserve(call.image(), done.appended);
  }

  transaction.commit(*next);
  unlisted.apply();
  if (const std::lock_guard lock(state.mutex); state.tracker) state.root_value.swap(root_value);
  remember_root(state, *next, flow::any_back);
  state.record(std::move(change));
  resized.commit();
  return done;
}

/// It may be repeated. Resized vectors come before the device's copies, since no later call can record them.
void image::update_records(const mirror_call& call, pulled& done) {
  image_state& state = *state_;
  {
    const std::lock_guard lock(state.mutex);
    state.history->catch_up();
  }
  record_resized(done);
  if (!done.appended.empty()) {
    state.tracker->note_agreed(call.device_side(), done.appended);
    for (const range slot : done.unlike_host) state.tracker->forget(slot);
  }
  if (update_stale_copy(call, *done.next, direction::down) || !done.appended.empty()) context_.device().wait(on());
}

/// No block moves, so the device already has what the plan says.
void image::record_resized(pulled& done) {
  image_state& state = *state_;
  if (!state.resized) return;
  const mirror_call call(state, options_, link(state), root_holder());
  const coverage what = *state.resized ? cover_parts(call, **state.resized, direction::down) : cover_whole(call);
  const check_except_vectors others(call.history());
  const edge_check* const check = done.may_have_recounted ? &others : nullptr;
  object_graph walked = walk_from(call, what, call.host(), on_flaw::truncate, check);
  // A vector's new storage may be where the history has objects that the host has freed.
  interval_set storage;
  for (const room& vector : rooms_in(walked)) storage.insert(vector.elements);
  std::vector<range> shared;
  storage.for_each_gap(everything, [&](range bytes) { shared.push_back(bytes); });
  sorted_blocks blocks(walked, what.own_blocks);
  const shared_plan now =
      plan_walk(call, what, std::move(walked), std::move(blocks), call.host(), on_flaw::truncate, shared, check);
  remember_root(state, *now, flow::any_back);
  history_change change{.whole = what.is_whole() ? now : nullptr, .part = what.is_whole() ? nullptr : now};
  if (change.part) change.moved = values_for_other_rules(call, what, *now, flow::any_back, call.host());
  if (change.whole && !others.saw_difference()) done.may_have_recounted = false;
  change.lacks_counted_objects = done.may_have_recounted;
  state.record(std::move(change));
  state.resized.reset();
  const std::lock_guard lock(state.mutex);
  state.history->catch_up();
}

}  // namespace ferry::detail
