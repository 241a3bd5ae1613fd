#include "mirror/pull_transaction.hpp"

#include "mirror/history_check.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/planning.hpp"
#include "mirror/stale_spare.hpp"
#include "plan/patches.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"
#include "transfer/differences.hpp"
#include "walk/replay.hpp"

#include <algorithm>
#include <atomic>

namespace ferry::detail {

pull_transaction::pull_transaction(const mirror_call& of, const coverage& what, shared_plan planned,
                                   download_routes& routes, shape_check check)
    : future_host(of, *planned, routes), what_(what), sent_(std::move(planned)), check_(check) {}

template <class Use>
void pull_transaction::for_each_untranslated(range bytes, const Use& use) const {
  sent.for_each_segment_in(bytes, [&](const segment& s) {
    if (!has(s.flows, flow::any_back) || !has(s.flows, flow::structured)) return;
    translated_.for_each_gap({bytes.begin, s.host}, use);
    bytes.begin = s.on_host().end;
  });
  translated_.for_each_gap(bytes, use);
}

/// The host keeps what it reaches, and what only kernels have unlinked.
template <class Use>
void pull_transaction::for_each_dropped(range bytes, const Use& use) const {
  const auto ignore = [](const segment&) {};
  sent.for_each_segment_in(bytes, ignore, [&](range outside_plan) {
    call.history().unlinked().for_each_gap(outside_plan, [&](range gap) {
      if (what_.is_whole()) return use(gap);
      std::call_once(planned_host_, [&] {
        const address_map unmerged = call.image();  // since other threads may be reading the layout
        whole_host_ = plan_of_host({call, unmerged});
      });
      whole_host_->for_each_segment_in(gap, ignore, use);
    });
  });
}

bool pull_transaction::was_dropped(address byte) const {
  bool dropped = false;
  if (!sent.made_the_layout()) for_each_dropped({byte, byte + 1}, [&](range) { dropped = true; });
  return dropped;
}

shared_plan pull_transaction::check(bool lacks_counted_objects) try {
  const bool relinked = slots_.find_changed_patches();
  const bool has_spare = !sent.walked().spare_arrays.empty();
  const bool names_spare = std::ranges::any_of(what_.frames, &frame::is_spare);
  const bool needs_copies = has(traits_, graph_trait::data_dependent) || !what_.is_whole();
  if (!relinked && !needs_copies) return sent_;

  const bool differs = restore_slots() || relinked || lacks_counted_objects;
  if (!differs && !has_spare && !names_spare) return sent_;
  restore_blanks();
  slots_.translate_changed_patches();
  copy_for_rules_if_needed(sent);
  const flow read_by_rules = flows_that_rules_read(traits_);
  const bool has_new_slots = translate_planned_frames();
  const bool brought_spare = !bring_spare_elements(sent, read_by_rules).empty();
  if (has_new_slots || brought_spare) copy_for_rules_if_needed(sent);

  const bool is_same = !relinked && !lacks_counted_objects && !names_spare && !has_new_slots &&
                       ((!differs && !brought_spare) || has_same_edges(sent));
  shared_plan next = is_same ? sent_ : follow_changes();
  while (bring_last_spare_elements(*next)) {
    copy_for_rules_if_needed(*next);
    next = follow_changes();
  }
  if (next != sent_ && next->flawed()) require_no_dropped_text(*next);
  if (check_ == shape_check::checked) require_host_unchanged(*next);
  return next;
} catch (const slot_error& problem) {
  std::string path = sent.path_of(problem.slot, call.names());
  throw error(problem.code, path.empty() ? call.history().path_of_slot(problem.slot, call.objects()) : path,
              problem.problem);
}

void pull_transaction::copy_for_rules_if_needed(const plan& planned) {
  traits_ |= planned.walked().traits;
  if (has(traits_, graph_trait::reads_through_pointers)) copy_for_rules(planned, what_);
}

/// Translates the frames that patches cannot describe: those whose slots depend on their data, and spare ones that are
/// in the snapshot.
bool pull_transaction::translate_planned_frames() {
  const object_graph& walked = sent.walked();
  if (!has(traits_, graph_trait::has_dynamic_frames) && walked.spare_arrays.empty() && what_.is_whole()) return false;
  std::vector<open_elements> open;
  for (std::size_t index = walked.first_in_image(); index != walked.frames.size(); ++index) {
    const frame& next = walked.frames[index];
    if (!next.is_spare() && !next.seen_as->dynamic) continue;
    sent.for_each_segment_in(next.bytes() & walked.window_of(index), [&](const segment& s) {
      if (staged().includes(s)) open.push_back({next, s.on_host()});
    });
  }
  return slots_.translate(open);
}

/// The copies are there whatever leads to them, so the frames are taken in the order of their addresses.
bool pull_transaction::has_same_edges(const plan& planned) const {
  const trace_range traced("ferry: check copies");
  const object_graph& walked = planned.walked();
  const std::span<const frame_key> frames = planned.frames_by_address();
  if (walked.from_root && !frame_replay(walked, *this, call.objects()).is_unchanged(walked.frames[0], 0)) return false;
  std::atomic<bool> same{true};
  const std::size_t tasks = std::min(frames.size(), walked.tasks());
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    frame_replay replay(walked, *this, call.objects());
    const range share = share_of(frames.size(), tasks, task);
    for (std::size_t at = share.begin; at != share.end && same.load(std::memory_order_relaxed); ++at) {
      if (at + 16 < share.end) prefetch_object(address_of(&walked.frames[frames[at + 16].index]), sizeof(frame));
      if (at + 8 < share.end) prefetch_line(walked.frames[frames[at + 8].index].words);
      const frame& next = walked.frames[frames[at].index];
      if (next.seen_as->data_dependent && frames[at].index < walked.followed_count &&
          !replay.is_unchanged(next, frames[at].index))
        same = false;
    }
  });
  return same;
}

/// What comes back may hold counts that reach further still, so it walks until nothing more does.
shared_plan pull_transaction::follow_changes() {
  // Spare elements that were asked for by name hold the device's values now, so what they lead to is wanted too.
  coverage reached = what_;
  for (frame& seed : reached.frames) seed.reached_as &= ~access_mode::spare;
  for (;;) {
    brought_more_ = false;
    shared_plan next = replan(call, reached, *this, on_flaw::truncate);
    const bool reads_further = has(next->walked().traits & ~traits_, graph_trait::reads_through_pointers);
    traits_ |= next->walked().traits;
    if (!bring_the_rest(*next) && !brought_more_ && !reads_further && !lengthen_searches(*next)) return next;
    copy_for_rules_if_needed(*next);
  }
}

/// Brings those frames of a level that the plan lacks, before the walk reads them.
void pull_transaction::prepare(const object_graph& walking, range level) {
  std::vector<std::pair<std::size_t, range>> missing;
  std::mutex mutex;
  parallel_shares(level.size(), [&](range share) {
    for (std::size_t index = level.begin + share.begin; index != level.begin + share.end; ++index) {
      const frame& reached = walking.frames[index];
      if (index < walking.seed_count || reached.is_spare()) continue;
      for_each_untranslated(reached.bytes(), [&](range gap) {
        const std::lock_guard lock(mutex);
        missing.emplace_back(index, gap);
      });
    }
  });
  std::ranges::sort(missing, {}, &std::pair<std::size_t, range>::first);
  for (const auto& [index, bytes] : missing) {
    for_each_dropped(bytes, [&, at = index](range gap) {
      throw error(errc::shape_changed, path_to_element(walking, at, gap.begin, call.names(this)),
                  reaches_dropped_memory());
    });
  }
  std::erase_if(missing, [&](const auto& one) { return !walking.frames[one.first].comes_back(); });
  if (missing.empty()) return;
  bring_elements(walking, missing);
  brought_more_ = true;
}

/// Each is the index of a frame, and some of its bytes.
void pull_transaction::bring_elements(const object_graph& walking,
                                      std::span<const std::pair<std::size_t, range>> frames) {
  std::vector<range> ranges;
  std::vector<open_elements> open;
  for (const auto& [index, bytes] : frames) {
    frame elements = walking.frames[index].clipped_to(bytes);
    elements.reached_as |= access_mode::spare;
    call.history().for_each_frame(bytes, [&](const plan& source, std::size_t earlier, range piece) {
      if (!source.walked().frames[earlier].is_spare() && !call.history().stale_spare().overlaps(piece))
        elements.reached_as &= ~access_mode::spare;
    });
    ranges.push_back(bytes);
    open.push_back({elements, bytes});
  }
  bring(ranges);
  try {
    slots_.translate(open);
  } catch (const slot_error& problem) {
    const auto holder = std::ranges::find_if(
        frames, [&](const auto& one) { return walking.frames[one.first].bytes().contains(problem.slot); });
    if (holder == frames.end()) throw;
    throw error(problem.code, path_to_slot(walking, holder->first, problem.slot, call.names(this)), problem.problem);
  }
  for (const range bytes : ranges) {
    translated_.insert(bytes);
    relink(bytes);  // which may have the host's counts, from a way that did not come back
  }
}

/// Brings what `next` has and the walk did not ask for: text and counts, and objects that come back only as bytes.
bool pull_transaction::bring_the_rest(const plan& next) {
  const std::span<const segment> segments = next.segments_by_host();
  std::vector<segment> fresh;
  std::mutex mutex;
  const flow read_by_rules = flows_that_rules_read(traits_);
  parallel_shares(segments.size(), [&](range share) {
    for (const segment& s : segments.subspan(share.begin, share.size())) {
      const segment* const old = sent.segment_at(s.host);
      const bool is_as_planned =
          old != nullptr && old->on_host().contains(s.on_host()) && !has(s.flows & ~old->flows, flow::of_blocks);
      if (is_as_planned && (staged().includes(*old) || !has(s.flows, read_by_rules))) continue;
      const std::lock_guard lock(mutex);
      fresh.push_back(s);
    }
  });

  interval_set dropped;
  std::vector<range> plain;
  std::vector<std::pair<std::size_t, range>> objects;
  for (const segment& s : fresh) {
    for_each_dropped(s.on_host(), [&](range gap) { dropped.insert(gap); });
    if (!has(s.flows, flow::any_back) || !has(s.flows, read_by_rules)) continue;
    for_each_missing(s.on_host(), [&](range gap) { plain.push_back(gap); });
    if (!has(s.flows, flow::structured)) continue;
    for_each_untranslated(s.on_host(), [&](range gap) {
      next.for_each_frame_in(
          gap, [&](std::size_t index) { objects.emplace_back(index, gap & next.walked().frames[index].bytes()); });
    });
  }
  if (!dropped.empty()) require_only_tails(next, dropped);
  bring(plain);
  if (!objects.empty()) bring_elements(next.walked(), objects);
  return !plain.empty() || !objects.empty();
}

/// Plain elements past the end of a shortened array are still the host's, as long as the array is.
void pull_transaction::require_only_tails(const plan& next, const interval_set& dropped) const {
  const std::vector<address> emptied = empty_arrays_in((whole_host_ ? *whole_host_ : sent).walked());
  const object_graph& walked = next.walked();
  for (std::size_t index = 0; index != walked.followed_count; ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (!e.has_block() || has(e.flags, edge_flag::glued)) continue;
      // Spare elements may come back too, and those with pointers must not if the host has had the use of them.
      const bool has_spare_objects = has(e.flows, flow::structured) && has(e.flows, flow::spare);
      if (has_spare_objects
              ? dropped.overlaps(e.bytes())
              : dropped.overlaps({e.target, e.target + 1}) && !std::ranges::binary_search(emptied, e.target))
        throw error(errc::shape_changed, path_to_slot(walked, index, e.slot, call.names(this)),
                    reaches_dropped_memory());
    }
  }
}

/// Dropped memory is not searched for a terminator, so a pointer into it has no block and only looks flawed.
void pull_transaction::require_no_dropped_text(const plan& next) const {
  const object_graph& walked = next.walked();
  for (std::size_t index = walked.first_in_image(); index != walked.followed_count; ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (e.is_empty_array() && has(e.flags, edge_flag::flawed) && e.target != load_word(bytes_at(e.slot)) &&
          call.image().holds({e.target, e.target + 1}) && was_dropped(e.target))
        throw error(errc::shape_changed, path_to_slot(walked, index, e.slot, call.names(this)),
                    reaches_dropped_memory());
    }
  }
}

/// Returns whether `next` is out of date, because a way that does not come back has read the host's values of some.
bool pull_transaction::bring_last_spare_elements(const plan& next) {
  // What the counts now cover comes back with the flat data, and so need not be searched.
  for (const segment& s : next.segments()) {
    if (&next != &sent && has(s.flows, flow::spare) && has(s.flows, flow::any_back)) scanned_.insert(s.on_host());
  }
  bool was_read = false;
  const auto bring_from = [&](const plan& planned) {
    for (const range bytes : bring_spare_elements(planned, flow::spare))
      next.for_each_segment_in(bytes, [&](const segment& s) { was_read = was_read || has(s.flows, flow::send); });
  };
  bring_from(sent);
  if (&next != &sent) bring_from(next);
  return was_read;
}

/// Brings the spare elements that a kernel wrote or aimed a pointer at, from those arrays that have one of the flows.
/// Returns their bytes.
std::vector<range> pull_transaction::bring_spare_elements(const plan& planned, flow kinds) {
  struct candidate {
    range bytes;
    const spare_array* of;
  };
  std::vector<candidate> gaps;
  std::vector<range> stale;
  std::vector<range> chosen;
  const auto whole_elements = [](const spare_array& spare, range bytes) {
    const std::size_t size = spare.elements->size;
    const std::size_t end = (bytes.end - spare.bytes.begin + size - 1) / size * size;
    return spare.bytes & range{bytes.begin - (bytes.begin - spare.bytes.begin) % size, spare.bytes.begin + end};
  };
  const std::span<const address> targets = slots_.targets();
  for (const spare_array& spare : planned.walked().spare_arrays) {
    if (!has(flows_of_elements(*spare.elements) | flow::spare | flow::back, kinds)) continue;
    scanned_.for_each_gap(spare.bytes, [&](range gap) {
      gaps.push_back({gap, &spare});
      call.history().stale_spare().for_each_piece(gap, [&](range bytes) { stale.push_back(bytes); });
    });
    // A pointer to a plain element may be the end of those that a count is about to cover.
    for (auto target = std::ranges::lower_bound(targets, spare.bytes.begin);
         kinds == flow::spare && target != targets.end() && *target < spare.bytes.end; ++target) {
      for_each_missing(whole_elements(spare, {*target, *target + 1}), [&](range gap) { chosen.push_back(gap); });
    }
    scanned_.insert(spare.bytes);
  }

  const interval_set unchanged = unchanged_stale_spare(call, stale);
  std::vector<candidate> unscanned;
  for (const candidate& gap : gaps) {
    const std::size_t earlier = unscanned.size();
    unchanged.for_each_gap(gap.bytes, [&](range bytes) {
      const range elements = whole_elements(*gap.of, bytes) & gap.bytes;
      if (unscanned.size() == earlier || unscanned.back().bytes.end < elements.begin)
        unscanned.push_back({elements, gap.of});
      unscanned.back().bytes.end = elements.end;
    });
  }

  const auto first_offset = [&](const candidate& one) { return call.image().offsets_of(one.bytes).begin; };
  std::ranges::sort(unscanned, {}, first_offset);
  std::vector<range> offsets;
  for (const candidate& one : unscanned) offsets.push_back(call.image().offsets_of(one.bytes));
  std::vector<candidate> written;
  std::vector<range> ranges;
  const std::vector<range> nonzero = offsets.empty() ? offsets : nonzero_ranges(call.device_side(), offsets);
  for (std::size_t index = 0; index != offsets.size(); ++index) {
    const address to_host = unscanned[index].bytes.begin - offsets[index].begin;
    for (const range found : ranges_overlapping(nonzero, offsets[index])) {
      const range piece = found & offsets[index];
      ranges.push_back(whole_elements(*unscanned[index].of, {piece.begin + to_host, piece.end + to_host}));
      written.push_back({ranges.back(), unscanned[index].of});
    }
  }
  reader().prefetch(ranges);
  std::vector<std::byte> copy;
  for (const candidate& one : written) {
    copy.resize(one.bytes.size());
    reader().read(one.bytes, copy.data());
    for (std::size_t at = 0; at < copy.size(); at += one.of->elements->size) {
      const range element = one.bytes & range{one.bytes.begin + at, one.bytes.begin + at + one.of->elements->size};
      if (is_zero({&copy[at], element.size()})) continue;
      if (at != 0 && !chosen.empty() && chosen.back().end == element.begin) {
        chosen.back().end = element.end;
      } else {
        chosen.push_back(element);
      }
    }
  }
  if (chosen.empty()) return chosen;

  bring(chosen);
  std::vector<std::pair<std::size_t, range>> objects;
  for (const range bytes : chosen) {
    for_each_untranslated(bytes, [&](range gap) {
      planned.for_each_frame_in(
          gap, [&](std::size_t index) { objects.emplace_back(index, gap & planned.walked().frames[index].bytes()); });
    });
  }
  if (objects.empty()) return chosen;
  brought_spare_objects_ = true;
  copy_for_rules_if_needed(planned);
  bring_elements(planned.walked(), objects);
  return chosen;
}

/// The host must not have changed the recorded objects that a kernel has newly reached either.
void pull_transaction::require_host_unchanged(const plan& next) {
  coverage reached;
  const auto add_if_recorded = [&](const plan& source, std::size_t earlier, range piece) {
    const frame& recorded = source.walked().frames[earlier];
    if (recorded.is_spare() || call.history().stale_spare().overlaps(piece)) return;
    next.for_each_frame_in(piece & recorded.bytes(), [&](std::size_t index) {
      frame now = next.walked().frames[index].clipped_to(piece & recorded.bytes());
      if (now.seen_as != recorded.seen_as || now.is_spare()) return;
      reached.frames.push_back(now);
      reached.own_blocks.emplace_back(now.bytes(), flow::structured);
    });
  };
  translated_.for_each_piece(everything, [&](range bytes) { call.history().for_each_frame(bytes, add_if_recorded); });
  if (reached.frames.empty()) return;
  const history_check comparison(call.history(), history_check::duty::enforce);
  resolve_doubts(call, comparison, *plan_unfollowed(call, reached, call.host(), &comparison));
}

shared_plan pull_transaction::plan_of_unlinked(const plan& next) {
  if (&next == &sent) return nullptr;
  coverage unlinked;
  for (const segment& s : sent.segments_by_host()) {
    next.for_each_segment_in(
        s.on_host(), [](const segment&) {},
        [&](range gap) {
          unlinked.own_blocks.emplace_back(gap, s.flows & flow::of_blocks);
          sent.for_each_frame_in(
              gap, [&](std::size_t index) { unlinked.frames.push_back(sent.walked().frames[index].clipped_to(gap)); });
        });
  }
  return unlinked.own_blocks.empty() ? nullptr : plan_unfollowed(call, unlinked, *this);
}

}  // namespace ferry::detail
