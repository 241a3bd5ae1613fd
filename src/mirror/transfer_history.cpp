#include "mirror/transfer_history.hpp"

#include "core/collect_from_edges.hpp"
#include "support/collect.hpp"

#include <algorithm>
#include <iterator>
#include <new>
#include <ranges>

namespace ferry::detail {
namespace {

/// The slot in the owner that the table's rule is for.
address slot_of_rule(const frame& table) noexcept {
  const table_origin* origin = table.origin;
  while (origin->up != nullptr) origin = origin->up;
  return origin->slot;
}

}  // namespace

void for_each_with_target(const edge_list& at_slot, address target, function_ref<void(const edge&)> use) {
  const std::size_t count = at_slot.size();
  // The rows' blocks ascend. They come after at most this many other edges, and before the bridge.
  constexpr std::size_t most_others = 4;
  const bool has_rows = count > most_others && at_slot[count - 1].kind == edge_kind::bridge;
  for (std::size_t index = 0; index != count; ++index) {
    if (has_rows && index == most_others) {
      const auto rows = std::views::iota(index, count - 1);
      index += static_cast<std::size_t>(
          std::ranges::partition_point(rows, [&](std::size_t row) { return at_slot[row].target < target; }) -
          rows.begin());
    } else if (has_rows && index > most_others) {
      index = count - 1;
    }
    if (const edge e = at_slot[index]; e.target == target) use(e);
  }
}

bool transfer_history::has_doubtful_directions(range bytes) const {
  if (!is_amended()) return false;
  if (has_unfollowed_ways_) return true;
  bool may_be_counted = false;  // by another array than the one in which a part has found them spare
  under_spare_.for_each(bytes, [&](range piece, const shared_plan&) {
    for_each_segment(piece, [&](const plan&, const segment& s) { may_be_counted |= has_only_spare_objects(s); });
  });
  return may_be_counted || reached_in_several_ways_.overlaps(bytes) ||
         !ranges_overlapping(current_->mixed_ranges(), bytes).empty() ||
         !ranges_overlapping(base_->mixed_ranges(), bytes).empty();
}

bool transfer_history::may_link_const_block(const object_graph& part) const {
  if (!has(traits_, graph_trait::has_const_blocks) || !has(part.traits, graph_trait::has_writable_links)) return false;
  return !collect_from_edges<address>(part, [&](const edge& e, const auto& emit) {
            if (e.kind != edge_kind::link || !has(e.flows, flow::back)) return;
            for_each_segment({e.target, e.target + 1}, [&](const plan&, const segment& s) {
              if (!has(s.flows, flow::any_back)) emit(e.target);
            });
          }).empty();
}

/// A part that reaches an object only as bytes moves its pointers too, and does not learn what they now lead to.
bool transfer_history::has_new_unfollowed_way(const object_graph& part) const {
  const auto is_new = [&](const edge& e) { return e.has_block() && !holds(e); };
  for (std::size_t index = part.followed_count; index != part.frames.size(); ++index) {
    if (std::ranges::any_of(part.frames[index].all_edges(), is_new)) return true;
  }
  return false;
}

void transfer_history::take_links_from(const object_graph& whole) {
  std::vector<address> changed;
  std::ranges::set_symmetric_difference(linked_const_blocks_, whole.linked_const_blocks, std::back_inserter(changed));
  const auto if_changed = [&](const edge& e, const auto& emit) {
    if (e.has_block() && std::ranges::binary_search(changed, e.target)) emit(e.bytes());
  };
  for (const range bytes : collect_from_edges<range>(whole, if_changed)) reached_in_several_ways_.insert(bytes);
  linked_const_blocks_ = whole.linked_const_blocks;
  has_doubtful_links_ = false;
}

void transfer_history::record(history_change change) noexcept {
  FERRY_ASSERT(!pending_);
  pending_ = std::move(change);
  try {
    catch_up();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the transfer itself is done
  }
}

void transfer_history::catch_up() {
  if (!pending_) return;
  apply(*pending_, std::exchange(is_retry_, true));
  pending_.reset();
  is_retry_ = false;
}

void transfer_history::apply(const history_change& change, bool is_retry) {
  const bool is_new_plan = change.whole != current_ || is_retry;
  if (change.whole) has_doubtful_links_ = has_unfollowed_ways_ = false;
  if (change.part && has_new_unfollowed_way(change.part->walked())) has_unfollowed_ways_ = true;
  if (change.part && (!linked_const_blocks_.empty() || may_link_const_block(change.part->walked())))
    has_doubtful_links_ = true;
  if (change.whole || change.part)
    linked_const_blocks_ = (change.whole ? change.whole : change.part)->walked().linked_const_blocks;
  if (change.whole) {
    base_ = current_ = change.whole;
    traits_ = current_->walked().traits;
    amendments_.clear();
    under_spare_.clear();
    longer_rows_.clear();
    reached_in_several_ways_.clear();
    moved_.clear();
  }
  if (change.is_push && (change.whole || change.part)) unlinked_.clear();
  moved_parts_ = !change.whole || change.lacks_counted_objects;
  if (change.unlinked) {
    // Something outside a part may still lead to what the part has unlinked.
    if (!change.whole) amend(change.unlinked);
    for (const segment& s : change.unlinked->segments()) unlinked_.assign(s.on_host(), change.unlinked);
  }
  if (change.part && has(traits_, graph_trait::data_dependent)) {
    const object_graph& walked = change.part->walked();
    for (std::size_t index = 0; index != walked.frames.size(); ++index) {
      if (walked.frames[index].is_table()) keep_longer_rows(*change.part, walked.frames[index]);
    }
  }
  if (change.part)
    change.rest ? keep_only(*change.rest, change.part, change.part->segments().size() > change.rest->size())
                : amend(change.part);
  // What is linked again is no longer safe from being dropped.
  if (const plan* linked = change.whole ? change.whole.get() : change.part.get();
      linked != nullptr && is_new_plan && !unlinked_.empty()) {
    for (const segment& s : linked->segments()) unlinked_.erase(s.on_host());
  }
  for (const auto& bytes : change.moved) moved_.assign({bytes->first, bytes->first + bytes->values.size()}, bytes);
  for (const range bytes : change.newly_spare) stale_spare_.insert(bytes);
}

void transfer_history::amend(const shared_plan& part) {
  if (2 * part->segments().size() > base_->segments().size() + parallel_grain)
    return keep_only(bytes_outside(*part), part, true);
  traits_ |= part->walked().traits;
  for (const range bytes : part->mixed_ranges()) reached_in_several_ways_.insert(bytes);
  for (const segment& reached : part->segments()) note_other_ways(*part, reached);
  for (const segment& reached : part->segments()) amendments_.assign(reached.on_host(), part);
}

/// The recorded bytes that the part does not have, or has with other directions.
std::vector<range> transfer_history::bytes_outside(const plan& part) const {
  const std::span<const segment> segments = base_->segments_by_host();
  const std::size_t tasks = tasks_for(segments.size());
  const buffer<range> in_base = collect<range>(tasks, [&](std::size_t task, const auto& emit) {
    const range share = share_of(segments.size(), tasks, task);
    for (const segment& s : segments.subspan(share.begin, share.size())) {
      const auto unless_alike = [&](const segment& own) {
        if (has(own.flows ^ s.flows, flow::directions) || has(own.flows, flow::structured)) emit(own.on_host());
      };
      part.for_each_segment_in(s.on_host(), unless_alike, emit);
    }
  });
  std::vector<range> outside(in_base.begin(), in_base.end());
  amendments_.for_each(everything, [&](range bytes, const shared_plan&) { outside.push_back(bytes); });
  outside.resize(merge_ranges(outside));
  return outside;
}

/// If the part `is_most` of the structure, the rest amends it, and otherwise it amends the rest.
void transfer_history::keep_only(std::span<const range> rest, const shared_plan& part, bool is_most) {
  if (base_ == part) return;
  interval_map<shared_plan> kept;
  const auto keep = [&](range bytes, const shared_plan& source) {
    part->for_each_segment_in(bytes, [](const segment&) {}, [&](range gap) { kept.assign(gap, source); });
  };
  address passed = 0;
  for (const range bytes : rest) {
    under_spare_.erase({std::exchange(passed, bytes.end), bytes.begin});
    part->for_each_segment_in(bytes, [&](const segment& reached) { note_other_ways(*part, reached); });
    amendments_.for_each(bytes, keep, [&](range gap) {
      if (is_most) keep(gap, base_);
    });
  }
  under_spare_.erase({passed, everything.end});
  if (!is_most) {
    for (const segment& reached : part->segments()) kept.assign(reached.on_host(), part);
    for (const range bytes : part->mixed_ranges()) reached_in_several_ways_.insert(bytes);
  }
  for (const range bytes : base_->mixed_ranges()) reached_in_several_ways_.insert(bytes);
  traits_ |= part->walked().traits;
  amendments_ = std::move(kept);
  if (is_most) base_ = part;
}

/// A part's plan knows only the part's own ways to its bytes.
void transfer_history::note_other_ways(const plan& part, const segment& reached) {
  const auto compare = [&](const plan& source, const segment& known) {
    bool differs = has(known.flows ^ reached.flows, flow::directions);
    source.for_each_frame_in(known.on_host(), [&](std::size_t index) {
      const frame& earlier = source.walked().frames[index];
      part.for_each_frame_in(earlier.bytes() & known.on_host(), [&](std::size_t own) {
        differs = differs || has(part.walked().frames[own].reached_as ^ earlier.reached_as, ~access_mode::spare);
      });
    });
    // Spare elements that do not come back may be another array's, and come back with that.
    const auto may_come_back = [&](const plan& in, flow flows) {
      return has(flows, flow::any_back) || !ranges_overlapping(in.fillable_ranges(), known.on_host()).empty();
    };
    const bool hides_way_back = !may_come_back(part, reached.flows) && may_come_back(source, known.flows);
    if (hides_way_back || (differs && !has(known.flows | reached.flows, flow::spare)))
      reached_in_several_ways_.insert(known.on_host());
  };
  for_each_segment(reached.on_host(), compare, layers::reached);
  if (has_only_spare_objects(reached)) keep_live_elements(reached.on_host());
}

void transfer_history::keep_live_elements(range bytes) {
  const auto keep = [&](range piece, const shared_plan& source) {
    source->for_each_segment_in(piece, [&](const segment& s) {
      if (has(s.flows, flow::structured) && !has_only_spare_objects(s)) under_spare_.assign(s.on_host(), source);
    });
  };
  amendments_.for_each(bytes, keep, [&](range gap) { keep(gap, base_); });
}

/// A part's plan replaces all frames of a table, though it has only its own owners' counts for the rows.
void transfer_history::keep_longer_rows(const plan& part, const frame& table) {
  const auto compare = [&](const plan& source, std::size_t index, range piece) {
    const frame& other = source.walked().frames[index];
    if (!other.is_table()) return;
    bool has_that_owner = false;
    part.for_each_frame_in(other.bytes() & piece, [&](std::size_t own) {
      const frame& visited = part.walked().frames[own];
      has_that_owner |= visited.is_table() && slot_of_rule(visited) == slot_of_rule(other);
    });
    if (has_that_owner && !has(source.walked().traits, graph_trait::has_merged_ways)) return;
    for (const edge& row : other.edges_in(piece)) {
      for_each_with_target(table.edges_in({row.slot, row.slot + 1}), row.target, [&](const edge& own) {
        if (!row.has_block() || own.kind != row.kind || own.size >= row.size) return;
        edge& kept = longer_rows_.try_emplace(row.slot, row).first->second;
        if (kept.target != row.target || kept.size < row.size) kept = row;
      });
    }
  };
  for_each_frame(table.bytes(), compare, layers::reached);
}

void transfer_history::for_each_segment(range wanted, function_ref<void(const plan&, const segment&)> use,
                                        layers from) const {
  const auto from_plan = [&](range bytes, const shared_plan& source) {
    source->for_each_segment_in(bytes, [&](const segment& s) { use(*source, s); });
  };
  amendments_.for_each(wanted, from_plan, [&](range bytes) {
    base_->for_each_segment_in(
        bytes, [&](const segment& s) { use(*base_, s); },
        [&](range gap) {
          if (from == layers::all) unlinked_.for_each(gap, from_plan);
        });
  });
}

void transfer_history::for_each_frame(range wanted, function_ref<void(const plan&, std::size_t, range)> use,
                                      layers from) const {
  const auto with_frames = [&](const plan& source, const segment& piece) {
    if (!has(piece.flows, flow::structured)) return;
    source.for_each_frame_in(piece.on_host(), [&](std::size_t index) { use(source, index, piece.on_host()); });
  };
  for_each_segment(wanted, with_frames, from);
}

void transfer_history::for_each_edge(range slots, function_ref<void(const edge&)> use) const {
  const frame& holder = current_->walked().frames[0];
  for (const edge& e : holder.edges_in(slots)) use(e);
  for_each_frame(slots, [&](const plan& source, std::size_t index, range piece) {
    for (const edge& e : source.walked().frames[index].edges_in(piece)) {
      use(e);
      const auto longer = longer_rows_.find(e.slot);
      if (longer != longer_rows_.end() && longer->second.target == e.target && longer->second.size > e.size)
        use(longer->second);
    }
  });
}

void transfer_history::for_each_edge_under_spare(range slots, function_ref<void(const edge&)> use) const {
  under_spare_.for_each(slots, [&](range bytes, const shared_plan& earlier) {
    for_each_segment(bytes, [&](const plan&, const segment& s) {
      if (!has_only_spare_objects(s)) return;
      earlier->for_each_frame_in(s.on_host(), [&](std::size_t index) {
        for (const edge& e : earlier->walked().frames[index].edges_in(s.on_host())) use(e);
      });
    });
  });
}

void transfer_history::for_each_plan(function_ref<void(const plan&)> use) const {
  std::vector<const plan*> plans{current_.get(), base_.get()};
  const auto add = [&](range, const shared_plan& source) { plans.push_back(source.get()); };
  amendments_.for_each(everything, add);
  unlinked_.for_each(everything, add);
  std::ranges::sort(plans);
  std::for_each(plans.begin(), std::ranges::unique(plans).begin(), [&](const plan* source) { use(*source); });
}

bool transfer_history::holds(const edge& wanted) const {
  bool found = false;
  const range slot{wanted.slot, wanted.slot + 1};
  const auto search = [&](const frame& holder) {
    for_each_with_target(holder.edges_in(slot), wanted.target, [&](const edge& e) { found = found || e == wanted; });
  };
  search(current_->walked().frames[0]);
  for_each_frame(slot, [&](const plan& source, std::size_t index, range) { search(source.walked().frames[index]); });
  return found;
}

std::vector<range> transfer_history::newly_spare_in(const plan& next) const {
  std::vector<range> found;
  if (&next == current_.get() && !is_amended()) return found;
  for (const spare_array& spare : next.walked().spare_arrays) {
    range rest = spare.bytes;
    const auto skip = [&](range bytes) {
      if (bytes.begin != rest.begin) found.push_back({rest.begin, bytes.begin});
      rest.begin = bytes.end;
    };
    const auto skip_if_spare = [&](const plan& source, const segment& before) {
      if (has(before.flows, flow::directions)) return;
      // Only a whole plan can tell that no way let them come back, and so that no push has zeroed them.
      if (!source.walked().from_root) return skip(before.on_host());
      for (const range bytes : ranges_overlapping(source.fillable_ranges(), before.on_host()))
        skip(bytes & before.on_host());
    };
    for_each_segment(spare.bytes, skip_if_spare, layers::reached);
    if (!rest.empty()) found.push_back(rest);
  }
  return found;
}

std::string transfer_history::path_of_slot(address slot, const context& objects) const {
  std::string path;
  for_each_segment({slot, slot + 1},
                   [&](const plan& source, const segment&) { path = source.path_of(slot, {objects}); });
  return path;
}

std::string transfer_history::path_of_element(address inside, const context& objects) const {
  std::string path;
  for_each_frame({inside, inside + 1}, [&](const plan& source, std::size_t index, range) {
    if (path.empty()) path = path_to_element(source.walked(), index, inside, {objects});
  });
  return path;
}

}  // namespace ferry::detail
