#include "mirror/device_only_memory.hpp"

#include "mirror/path_matcher.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace ferry::detail {
namespace {

bool is_device_only(const edge& e) noexcept { return e.is_out() || (e.kind == edge_kind::scratch && e.size != 0); }

/// An `out` block, and the one that its path led to.
struct out_block {
  range bytes;
  range before;
  range unmoved;  ///< those of its bytes that its path led to before
  bool follows_path = false;
  bool has_entered_its_owner = false;  ///< as a string's text does when it becomes short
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
                                       const address_map& image, const detached_pointers& detached) {
  if (!may_have_device_only_memory(walked.traits)) return;
  std::vector<char> has_some(walked.frames.size());
  walked.in_parallel([&](range share) {
    for (std::size_t index = share.begin; index != share.end; ++index)
      has_some[index] = std::ranges::any_of(walked.frames[index].all_edges(), is_device_only) ? 1 : 0;
  });
  if (std::ranges::count(has_some, 1) == 0) return;

  const path_matcher paths(walked, history, image, detached, has_some);
  for (const scratch_request& wanted : scratch_requests_in(walked)) scratch.push_back({wanted});
  std::vector<out_block> blocks;
  std::vector<std::pair<scratch_array*, edge>> guessed;
  std::vector<address> taken;
  const auto take = [&](scratch_array& array, const edge& old, range area) {
    array.old_area = area;
    array.old_size = old.size != 0 ? std::min<std::size_t>(old.size, area.size()) : area.size();
  };
  const auto take_from_slot = [&](scratch_array& array, const edge& old) {
    array.old_slot = old.slot;
    take(array, old, image.scratch_for(old.slot));
  };
  const auto add_out = [&](std::size_t index, const edge& e, const std::optional<path_matcher::match>& old) {
    if (old && old->within != nullptr) return follow_path(e.bytes(), image.at(old->offsets.begin), old->offsets.size());
    // One that its own slot still leads to has not moved, whatever path leads to that slot.
    const bool is_recorded = history.holds(e);
    const bool may_have_moved = old && image.holds(old->recorded.bytes()) && !is_recorded &&
                                (old->recorded.slot == e.slot || !paths.is_by_address(index));
    blocks.push_back({.bytes = e.bytes(),
                      .before = may_have_moved ? old->recorded.bytes() : range{},
                      .unmoved = is_recorded ? e.bytes()
                                 : old       ? old->recorded.bytes()
                                             : range{},
                      .has_entered_its_owner = old && e.kind == edge_kind::exclusion && old->recorded.kind != e.kind});
  };
  const auto add_scratch = [&](std::size_t index, const edge& e, const path_matcher::match& old) {
    scratch_array& array =
        *std::ranges::lower_bound(scratch, e.slot, {}, [](const scratch_array& a) { return a.wanted.slot; });
    if (old.within != nullptr) return take(array, old.recorded, old.offsets);
    if (paths.is_by_address(index)) return guessed.push_back({&array, old.recorded});
    take_from_slot(array, old.recorded);
    taken.push_back(old.recorded.slot);
  };
  for (std::size_t index = 0; index != has_some.size(); ++index) {
    if (has_some[index] == 0) continue;
    for (const edge& e : walked.frames[index].all_edges()) {
      if (!is_device_only(e)) continue;
      const std::optional<path_matcher::match> old = paths.counterpart(index, e);
      if (e.is_out()) add_out(index, e, old);
      if (!e.is_out() && old) add_scratch(index, e, *old);
    }
  }
  std::ranges::sort(taken);
  for (const auto& [array, old] : guessed) {
    if (array->old_area.empty() && !std::ranges::binary_search(taken, old.slot)) take_from_slot(*array, old);
  }

  find_moved(blocks, history);
  for (const out_block& next : blocks) {
    if (next.follows_path) {
      follow_path(next.bytes, image.to_device(next.before.begin), next.before.size());
      if (next.has_entered_its_owner) displaced.erase(next.bytes);  // which may be the root
      continue;
    }
    history.for_each_segment(next.bytes, [&](const plan&, const segment& s) {
      const range held = s.on_host() & image.run_around(s.host);
      const range kept = has(s.flows, flow::send) ? held & next.unmoved : held;
      if (kept != held) reused.insert(held);
      if (!kept.empty()) out.push_back({kept, image.to_device(kept.begin)});
    });
  }
  for (const out_bytes& some : reused.empty() ? std::span<const out_bytes>() : out) reused.erase(some.on_host);
}

void device_only_memory::follow_path(range bytes, address from, std::size_t old_size) {
  out.push_back({{bytes.begin, bytes.begin + std::min(bytes.size(), old_size)}, from});
  displaced.insert(bytes);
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
