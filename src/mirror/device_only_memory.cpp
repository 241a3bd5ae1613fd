#include "mirror/device_only_memory.hpp"

#include "support/parallel.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace ferry::detail {
namespace {

bool is_out(const edge& e) noexcept { return e.has_block() && !has(e.flows, flow::send | flow::spare); }
bool is_device_only(const edge& e) noexcept { return is_out(e) || (e.kind == edge_kind::scratch && e.size != 0); }

/// Follows the paths of a new graph through the history.
class path_matcher {
 public:
  /// Where a frame's first element was, and the end of the block that it was in.
  struct origin {
    range bytes;
    bool by_address = false;  ///< its path is new, but an object like it was at its address
  };

  /// Only frames that are `wanted` get an origin.
  path_matcher(const object_graph& walked, const transfer_history& history, std::vector<char> wanted)
      : walked_(walked), history_(history), origins_(wanted.size()) {
    const auto note_nodes = [&](const object_graph& graph) {
      for (const view_use& use : graph.uses) {
        if (use.from == use.to) node_views_.insert(use.to);
      }
    };
    note_nodes(walked);
    note_nodes(history.current()->walked());
    for (std::size_t index = wanted.size(); index-- > walked.seed_count;) {
      if (wanted[index] != 0) wanted[walked.frames[index].parent] = 1;
    }
    for (std::size_t index = 0; index != wanted.size(); ++index) {
      if (wanted[index] != 0) origins_[index] = find_origin(index);
    }
  }

  [[nodiscard]] bool is_by_address(std::size_t index) const noexcept { return origins_[index].by_address; }

  /// The recorded edge that had the same path as that edge of a frame.
  [[nodiscard]] std::optional<edge> counterpart(std::size_t index, const edge& e) const {
    const address slot = origins_[index].bytes.begin + (e.slot - walked_.frames[index].first);
    std::optional<edge> found;
    if (!origins_[index].bytes.contains(slot)) return found;
    // The rows of a pitched array correspond by their distance from the first.
    const edge_list at_slot = walked_.frames[index].edges_in({e.slot, e.slot + 1});
    const bool is_row = e.kind == edge_kind::block && at_slot[at_slot.size() - 1].kind == edge_kind::bridge;
    const auto consider = [&](const edge& old) {
      const bool is_alike = old.kind == e.kind && !has(old.flows ^ e.flows, flow::spare | flow::structured);
      // After a bad count the rule of a scratch array has not run, so its size is not known.
      const bool may_be_unsized = e.kind == edge_kind::scratch && has(history_.traits(), graph_trait::flawed);
      if (is_alike && (found ? old.size > found->size : old.size != 0 || may_be_unsized)) found = old;
    };
    const auto consider_row = [&](const plan& source, std::size_t holder, range piece) {
      const edge_list rows = source.walked().frames[holder].edges_in(piece);
      if (!rows.empty())
        for_each_with_target(rows, rows.front().target + (e.target - at_slot.front().target), consider);
    };
    is_row ? history_.for_each_frame({slot, slot + 1}, consider_row)
           : history_.for_each_edge({slot, slot + 1}, consider);
    return found;
  }

 private:
  origin find_origin(std::size_t index) {
    const frame& child = walked_.frames[index];
    const range in_place{child.first, everything.end};
    if (index < walked_.seed_count) return {in_place};
    const std::optional<edge> way = edge_to(child);
    const bool is_node = way && !has(way->flags, edge_flag::array) && node_views_.contains(child.seen_as);
    if (is_node && was_there(child)) return {in_place};
    if (const std::optional<edge> old = way && !is_node ? counterpart(child.parent, *way) : std::nullopt) {
      const range bytes{old->target + (child.first - way->target), old->bytes().end};
      return {bytes, origins_[child.parent].by_address};
    }
    if (was_there(child)) return {in_place, true};
    // A new node takes over only from one that has left.
    const std::optional<edge> replaced = is_node ? counterpart(child.parent, *way) : std::nullopt;
    return replaced ? origin{replaced->bytes(), true} : origin{};
  }

  /// A parent's children come in the order of its edges, so the search goes on from the last.
  std::optional<edge> edge_to(const frame& child) {
    const edge_list edges = walked_.frames[child.parent].all_edges();
    if (std::exchange(last_parent_, child.parent) != child.parent) last_edge_ = 0;
    for (std::size_t tried = 0; tried != edges.size(); ++tried, last_edge_ = (last_edge_ + 1) % edges.size()) {
      const edge e = edges[last_edge_];
      if (e.has_block() && has(e.flows, flow::structured) && e.bytes().contains(child.first)) return e;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool was_there(const frame& visited) const {
    bool found = false;
    history_.for_each_frame({visited.first, visited.first + 1}, [&](const plan& source, std::size_t index, range) {
      found = found || source.walked().frames[index].seen_as == visited.seen_as;
    });
    return found;
  }

  const object_graph& walked_;
  const transfer_history& history_;
  std::vector<origin> origins_;
  std::set<const view*> node_views_;
  std::uint32_t last_parent_ = frame::no_parent;
  std::size_t last_edge_ = 0;
};

/// An `out` block, and the one that its path led to.
struct out_block {
  range bytes;
  range before;
  bool follows_path = false;
};

/// Decides which blocks the host has moved. An address does not tell, since `malloc` gives one block what another has
/// just left.
void find_moved(std::span<out_block> blocks, const transfer_history& history) {
  std::multimap<address, out_block*> undecided;
  std::vector<const out_block*> moved;
  for (out_block& next : blocks) {
    if (next.before.empty() || next.before.begin == next.bytes.begin) continue;
    const bool same_size = next.before.size() == next.bytes.size();
    std::size_t known = 0;
    history.for_each_segment(next.bytes, [&](const plan&, const segment& s) {
      known += same_size || !has(s.flows, flow::send) ? s.size : 0;
    });
    next.follows_path = known != next.bytes.size();
    if (next.follows_path) moved.push_back(&next);
    if (!next.follows_path && !same_size) undecided.emplace(next.bytes.begin, &next);
  }
  while (!moved.empty()) {
    const address vacated = moved.back()->before.begin;
    moved.pop_back();
    while (const auto taker = undecided.extract(vacated)) {
      taker.mapped()->follows_path = true;
      moved.push_back(taker.mapped());
    }
  }
}

}  // namespace

device_only_memory::device_only_memory(const object_graph& walked, const transfer_history& history,
                                       const address_map& image) {
  if (!has(walked.traits, graph_trait::has_scratch | graph_trait::has_unsent_blocks)) return;
  std::vector<char> has_some(walked.frames.size());
  walked.in_parallel([&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index)
      has_some[index] = std::ranges::any_of(walked.frames[index].all_edges(), is_device_only) ? 1 : 0;
  });
  if (std::ranges::count(has_some, 1) == 0) return;

  const path_matcher paths(walked, history, has_some);
  for (const scratch_request& wanted : scratch_requests_in(walked)) scratch.push_back({wanted});
  std::vector<out_block> blocks;
  std::vector<std::pair<scratch_array*, edge>> guessed;
  std::vector<address> taken;
  const auto take = [&](scratch_array& array, const edge& old) {
    const range area = image.scratch_for(old.slot);
    array = {array.wanted, old.slot, area, old.size != 0 ? std::min<std::size_t>(old.size, area.size()) : area.size()};
  };
  for (std::size_t index = 0; index != has_some.size(); ++index) {
    if (has_some[index] == 0) continue;
    for (const edge& e : walked.frames[index].all_edges()) {
      if (!is_device_only(e)) continue;
      const std::optional<edge> old = paths.counterpart(index, e);
      const bool had_block = old && image.holds(old->bytes()) && (old->slot == e.slot || !paths.is_by_address(index));
      // One that its own slot still leads to has not moved, whatever path leads to that slot.
      if (is_out(e)) blocks.push_back({e.bytes(), had_block && !history.holds(e) ? old->bytes() : range{}});
      if (is_out(e) || !old) continue;
      scratch_array& array =
          *std::ranges::lower_bound(scratch, e.slot, {}, [](const scratch_array& a) { return a.wanted.slot; });
      if (paths.is_by_address(index)) {
        guessed.emplace_back(&array, *old);
      } else {
        take(array, *old);
        taken.push_back(old->slot);
      }
    }
  }
  std::ranges::sort(taken);
  for (const auto& [array, old] : guessed) {
    if (array->old_slot == 0 && !std::ranges::binary_search(taken, old.slot)) take(*array, old);
  }

  find_moved(blocks, history);
  for (const out_block& next : blocks) {
    if (next.follows_path) {
      const std::size_t kept = std::min(next.bytes.size(), next.before.size());
      out.push_back({{next.bytes.begin, next.bytes.begin + kept}, image.to_device(next.before.begin)});
      displaced.insert(next.bytes);
      continue;
    }
    history.for_each_segment(next.bytes, [&](const plan&, const segment& s) {
      if (const range held = s.on_host() & image.run_around(s.host); !held.empty())
        out.push_back({held, image.to_device(s.host)});
    });
  }
}

void device_only_memory::add_copies(const address_map& image, const address_map& next,
                                    std::vector<device_copy>& copies) const {
  const auto add = [&](device_copy copy) {
    if (copy.to != copy.from && copy.size != 0) copies.push_back(copy);
  };
  for (const out_bytes& some : out) {
    if (next.run_at(some.on_host.begin)->in_room) continue;  // the room is kept as a whole
    add({next.to_device(some.on_host.begin), some.from, some.on_host.size()});
  }
  for (const scratch_array& array : scratch) {
    const address to = next.at(next.scratch_for(array.wanted.slot).begin);
    const std::size_t kept = std::min(array.old_size, array.wanted.size);
    add({to, image.at(array.old_area.begin), kept});
    add({to + kept, 0, array.wanted.size - kept});
  }
}

}  // namespace ferry::detail
