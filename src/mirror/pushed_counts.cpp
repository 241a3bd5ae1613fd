#include "mirror/pushed_counts.hpp"

#include "mirror/element_rules.hpp"
#include "mirror/moved_counts.hpp"
#include "mirror/pushed_memory.hpp"
#include "mirror/stale_spare.hpp"
#include "mirror/transferred_host.hpp"
#include "walk/replay.hpp"

#include <algorithm>
#include <optional>

namespace ferry::detail {
namespace {

bool owns_table(const transfer_history& history, const frame& element) {
  bool found = false;
  history.for_each_edge(element.bytes(), [&](const edge& e) {
    if (!e.has_block() || !has(e.flows, flow::structured)) return;
    history.for_each_frame({e.target, e.target + 1}, [&](const plan& source, std::size_t index, range) {
      found = found || source.walked().frames[index].is_table();
    });
  });
  return found;
}

/// Whether the host has other values in those bytes than partial transfers last moved.
bool differs_from_moved(const transfer_history& history, std::span<const range> all) {
  bool differs = false;
  for (const range bytes : all) {
    history.moved().for_each(bytes, [&](range piece, const std::shared_ptr<const moved_bytes>& moved) {
      differs = differs || !are_equal(bytes_at(piece.begin), &moved->values[piece.begin - moved->first], piece.size());
    });
  }
  return differs;
}

/// A block that is sent with all of its owner is taken to serve that owner alone.
bool has_named_slot_without_its_object(const object_graph& walked, const named_blocks& named) {
  for (std::size_t index = 0; index != walked.seed_count; ++index) {
    const frame& seed = walked.frames[index];
    const range window = walked.window_of(index);
    const auto is_such = [&](const edge& e) {
      return e.has_block() && named.is_named(e) && !window.contains(seed.clipped_to({e.slot, e.slot + 1}).bytes());
    };
    if (!window.contains(seed.bytes()) && std::ranges::any_of(seed.all_edges(), is_such)) return true;
  }
  return false;
}

class pushed_counts {
 public:
  /// `cut` are the elements that hold only some of the part.
  pushed_counts(const mirror_call& call, const coverage& part, const plan& sent, std::vector<frame> cut, bool is_named)
      : call_(call), sent_(sent), cut_(std::move(cut)), is_named_(is_named), pushed_(part.parts) {
    std::ranges::sort(cut_, {}, &frame::first);
    if (!is_named_) return;
    for (const segment& s : sent_.segments_by_host()) {
      if (!has(s.flows, flow::send)) continue;
      pushed_.push_back(s.on_host());
      has_floats_ = has_floats_ || !has(s.flows, flow::structured | flow::rule_input);
    }
    pushed_.resize(merge_ranges(pushed_));
  }

  std::vector<range> check() {
    const object_graph on_host = walk_readers();
    // Most parts hold no count that has changed, and are spared the download.
    if (const std::vector<char> changed = find_changed_frames(on_host); std::ranges::count(changed, 1) != 0) {
      const transferred_host before(call_);
      const transferred_host after(call_, pushed_);
      element_rules before_push(call_, before);
      element_rules after_push(call_, after);
      for (std::size_t index = 0; index != changed.size(); ++index) {
        if (changed[index] == 0) continue;
        const frame& holder = on_host.frames[index];
        const frame elements = holder.clipped_to(holder.bytes());
        compare(before_push.edges_of(elements), after_push.edges_of(elements), holder);
      }
    }
    mark_stale_spare(call_, on_host.spare_arrays);
    return std::move(added_);
  }

 private:
  /// Walks the objects whose rules may read the part. A table's rule and `outer` read only what lies above them.
  [[nodiscard]] object_graph walk_readers() const {
    const transfer_history& history = call_.history();
    const bool goes_below = is_named_ || has(history.traits(), graph_trait::reads_outer) ||
                            std::ranges::any_of(cut_, [&](const frame& one) { return owns_table(history, one); });
    pushed_memory source(call_.bounds().mappings, call_.device_side().to.device(), &call_.image());
    return walk({is_named_ ? std::span(&call_.root_holder(), 1) : std::span(cut_), {}, call_.names().seed_path}, source,
                call_.policy(on_flaw::truncate, goes_below ? walk_depth::all : walk_depth::seeds));
  }

  [[nodiscard]] bool is_sent(address slot) const {
    const segment* const holder = sent_.segment_at(slot);
    return holder != nullptr && has(holder->flows, flow::send);
  }

  /// A pointer whose block has lost its host address to a part looks flawed whatever its count.
  [[nodiscard]] bool has_lost_its_block(address slot) const {
    bool is_lost = false;
    call_.history().for_each_edge({slot, slot + 1}, [&](const edge& recorded) {
      is_lost = is_lost || (recorded.has_block() && !call_.image().holds(recorded.bytes()));
    });
    return is_lost;
  }

  /// False for a slot that is sent with all of its object.
  [[nodiscard]] bool may_lack_its_count(address slot) const {
    const auto later = std::ranges::upper_bound(cut_, slot, {}, &frame::first);
    return !is_sent(slot) || (later != cut_.begin() && later[-1].bytes().contains(slot));
  }

  /// Says for each frame whether its edges differ from the history's, or from those that the last moved values give.
  [[nodiscard]] std::vector<char> find_changed_frames(const object_graph& on_host) const {
    const transfer_history& history = call_.history();
    const history_check recorded(history, history_check::duty::observe);
    const bool has_new_values = has_floats_ || differs_from_moved(history, pushed_);
    const host_before_push last_moved(call_, pushed_);
    std::vector<char> changed(on_host.frames.size());
    on_host.in_parallel([&](range share) {
      std::optional<frame_replay> replay;
      if (has_new_values) replay.emplace(on_host, last_moved, call_.objects());
      for (std::size_t index = std::max(share.begin, on_host.first_in_image()); index < share.end; ++index) {
        const frame& holder = on_host.frames[index];
        const auto is_outside = [&](const edge& e) { return may_lack_its_count(e.slot); };
        const auto is_new = [&](const edge& e) { return is_outside(e) && !history.holds(e); };
        if (!holder.seen_as->data_dependent || holder.is_spare() || !call_.image().holds(holder.bytes()) ||
            std::ranges::none_of(holder.all_edges(), is_outside))
          continue;
        // What a rule reads through a pointer is the host's own even in a replay.
        changed[index] = (!recorded.knows(holder) && std::ranges::any_of(holder.all_edges(), is_new)) ||
                         (has_new_values && (is_named_ || !replay->is_unchanged(holder, index)));
      }
    });
    return changed;
  }

  /// `before` and `after` are the device's edges of `on_host`.
  void compare(std::span<const edge> before, std::span<const edge> after, const frame& on_host) {
    for (const edge& e : after) {
      const auto old_edges = std::ranges::equal_range(before, e.slot, {}, &edge::slot);
      if (!may_lack_its_count(e.slot) || std::ranges::find(old_edges, e) != old_edges.end()) continue;
      if (!is_sent(e.slot) && has_lost_its_block(e.slot)) continue;
      refuse_overrun(call_, e, "the device");
      if (is_sent(e.slot) || !e.has_block() || !has(e.flows, flow::send) || has(e.flags, edge_flag::flawed)) continue;
      const auto is_same_array = [&](const edge& other) {
        return other.target == e.target && other.kind == e.kind && other.flows == e.flows;
      };
      const edge_list host_edges = on_host.edges_in({e.slot, e.slot + 1});
      const auto now = std::ranges::find_if(host_edges, is_same_array);  // or else the host may have freed it
      const auto old = std::ranges::find_if(old_edges, is_same_array);
      const bool is_new_row = old == old_edges.end() && e.kind == edge_kind::block && !old_edges.empty();
      if (now == host_edges.end() || (!is_new_row && (old == old_edges.end() || has(old->flags, edge_flag::flawed))))
        continue;
      const range elements{is_new_row ? e.target : old->bytes().end, std::min(e.bytes().end, (*now).bytes().end)};
      // What the image holds only once it has grown is the part's own.
      if (const range held = elements & call_.state().placed.run_around(e.target); !held.empty())
        added_.push_back(held);
    }
  }

  const mirror_call& call_;
  const plan& sent_;
  std::vector<frame> cut_;  // in order
  bool is_named_;
  std::vector<range> pushed_;  // the bytes that may hold counts
  bool has_floats_ = false;    // among those; the history does not save their values
  std::vector<range> added_;
};

}  // namespace

bool sends_named_block(const mirror_call& call, std::span<const range> parts, std::span<const shared_plan> plans) {
  if (!has(call.history().traits(), graph_trait::reads_through_pointers)) return false;
  named_blocks& named = call.state().named;
  for (const shared_plan& sent : plans) {
    named.update(call.history(), *sent);
    if (has_named_slot_without_its_object(sent->walked(), named)) return true;
  }
  return std::ranges::any_of(parts, [&](range bytes) { return named.overlaps(bytes); });
}

std::vector<range> check_pushed_counts(const mirror_call& call, const coverage& part, const plan& sent, bool is_named) {
  std::vector<frame> cut = elements_cut_by(part, call.history().traits());
  if (cut.empty() && !is_named) return {};
  return pushed_counts(call, part, sent, std::move(cut), is_named).check();
}

}  // namespace ferry::detail
