// The passes of a `future_host` that touch the real one: comparing the copies with it, and at last writing them.
#include "core/copy_bytes.hpp"
#include "mirror/future_host.hpp"
#include "mirror/writable.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {

/// Calls `leaves_out(patch, host bytes, copy)` for the slots in a task's share of the chosen segments, and
/// `use(host bytes, copy, flows)` for all the bytes that are not left out.
template <class LeavesOut, class Use>
void future_host::for_each_piece(std::size_t task, selection chosen, const LeavesOut& leaves_out,
                                 const Use& use) const {
  patch_cursor patches(sent.patches(), staged_.offsets_of(task).begin);
  staged_.for_each_part(
      task, chosen, [&](const segment& s, range part, std::byte* copy) __attribute__((always_inline)) {
        const address to_host = s.host - s.offset;
        const address to_copy = address_of(copy) - part.begin;
        std::uint64_t done = part.begin;
        const auto use_up_to = [&](std::uint64_t end) __attribute__((always_inline)) {
          if (end > done) use(range{done + to_host, end + to_host}, bytes_at(done + to_copy), s.flows);
        };
        if (has(s.flows, flow::structured)) {
          patches.for_each_in(part, [&](const patch& p) __attribute__((always_inline)) {
            const range slot = p.in_image() & part;
            if (!leaves_out(p, range{slot.begin + to_host, slot.end + to_host}, bytes_at(slot.begin + to_copy))) return;
            use_up_to(slot.begin);
            done = std::max(done, slot.end);
          });
        }
        use_up_to(part.end);
      });
}

bool future_host::restore_slots() {
  const trace_range traced("ferry: compare objects");
  const auto restore = [](const patch& p, range slot, std::byte* copy) {
    if (p.kind == patch_kind::blank) return true;
    if (slot.size() == sizeof(address)) {
      std::memcpy(copy, bytes_at(slot.begin), sizeof(address));  // most slots are one pointer, and this is one move
    } else {
      copy_bytes(copy, bytes_at(slot.begin), slot.size());
    }
    return true;
  };
  parallel_for(staged_.tasks(), [&](std::size_t task, unsigned) {
    bool differs = false;
    for_each_piece(task, {staged_.compared()}, restore, [&](range bytes, const std::byte* copy, flow) {
      differs = differs || !are_equal(bytes_at(bytes.begin), copy, bytes.size());
    });
    task_differs_[task] = differs ? 1 : 0;
  });
  is_restored_ = true;
  return std::ranges::count(task_differs_, 1) != 0;
}

void future_host::store(range bytes, const std::byte* copy, flow flows) const noexcept {
  if (!kept_.empty()) {
    const address to_copy = address_of(copy) - bytes.begin;
    for (const range kept : ranges_overlapping(kept_, bytes)) {
      if (kept.begin > bytes.begin) staged_.store({bytes.begin, kept.begin}, bytes_at(bytes.begin + to_copy), flows);
      bytes.begin = std::min(kept.end, bytes.end);
    }
    copy = bytes_at(bytes.begin + to_copy);
  }
  staged_.store(bytes, copy, flows);
}

/// What either plan brings back, and is not among the copies.
std::vector<segment> future_host::flat_segments(const plan& next) const {
  std::vector<segment> flat;
  const auto add = [&](const segment& s) {
    if (has(s.flows, flow::any_back))
      for_each_missing(s.on_host(), [&](range gap) { flat.push_back(s.clipped_to(gap)); });
  };
  std::ranges::for_each(sent.segments(), add);
  for (const segment& s : next.segments()) {
    const auto unless_back = [&](const segment& old) {
      if (!has(old.flows, flow::any_back)) add(s.clipped_to(old.on_host()));
    };
    if (&next != &sent) sent.for_each_segment_in(s.on_host(), unless_back, [&](range gap) { add(s.clipped_to(gap)); });
  }
  std::ranges::sort(flat, {}, &segment::offset);
  return flat;
}

range future_host::first_unwritable_in_plan() {
  if (!routes_.pages) routes_.pages = pages_written_by(sent);
  if (!unwritable_) unwritable_ = writable_check(call.bounds().mappings).first_unwritable_page(*routes_.pages);
  return *unwritable_;
}

void future_host::require_writable(const plan& next, std::span<const segment> flat) {
  writable_check check(call.bounds().mappings);
  const auto refuse_unless_empty = [&](range refused) {
    if (refused.empty()) return;
    std::string path = next.path_to_block(refused, call.names(this));
    throw check.explain(refused, path.empty() ? sent.path_to_block(refused, call.names()) : path);
  };
  const auto require = [&](range bytes) { refuse_unless_empty(check.first_unwritable_page({&bytes, 1})); };
  const auto require_if_changed = [&](range bytes, const std::byte* copy) {
    if (!check.is_writable(bytes) &&
        (!check.is_readable(bytes) || std::memcmp(bytes_at(bytes.begin), copy, bytes.size()) != 0))
      require(bytes);
  };
  refuse_unless_empty(first_unwritable_in_plan());
  for (const segment& s : flat) require(s.on_host());
  late_.for_each(everything,
                 [&](range bytes, address distance) { require_if_changed(bytes, bytes_at(bytes.begin + distance)); });
  for (std::size_t task = 0; has(sent.walked().traits, graph_trait::has_text) && task != staged_.tasks(); ++task) {
    if (task_differs_[task] == 0) continue;
    staged_.for_each_part(task, {flow::back_if_changed}, [&](const segment& s, range part, const std::byte* copy) {
      const range bytes{s.host + (part.begin - s.offset), s.host + (part.end - s.offset)};
      if (!has(s.flows, flow::back) && std::memcmp(bytes_at(bytes.begin), copy, bytes.size()) != 0) require(bytes);
    });
  }
}

/// Stores what kernels changed of the flat segments, and brings the tracker up to date with all that comes back.
void future_host::download_changes(const plan& next, std::span<const segment> flat, selection wanted) {
  change_tracker& tracker = *call.state().tracker;
  std::vector<segment> pieces;
  late_.for_each(everything, [&](range bytes, address) {
    // Bytes that touch may lie in two runs.
    for (; !bytes.empty(); bytes.begin = pieces.back().on_host().end)
      pieces.push_back(call.image().run_at(bytes.begin)->clipped_to(bytes));
  });
  std::vector<range> late(pieces.size());
  std::ranges::transform(pieces, late.begin(), &segment::in_image);
  if (&next != &sent) tracker.reserve(call.image(), next);
  tracker.reserve(call.image(), late);

  // Late bytes were downloaded whole, so those that no kernel changed are left out here.
  const interval_set unchanged = tracker.find_unchanged(call.device_side(), late);
  for (const segment& s : pieces) {
    const address to_host = s.host - s.offset;
    unchanged.for_each_piece(s.in_image(),
                             [&](range same) { kept_.push_back({same.begin + to_host, same.end + to_host}); });
  }

  late.insert(late.end(), staged_.changes().begin(), staged_.changes().end());
  tracker.receive(call.device_side(), flat, wanted, late, next);
  for (const range slot : unlike_host_) tracker.forget(call.image().offsets_of(slot));
}

void future_host::commit(const plan& next) {
  backend& device = call.device_side().to.device();
  const bool is_as_planned = &next == &sent && late_.empty();
  const std::vector<segment> flat = is_as_planned ? std::vector<segment>() : flat_segments(next);
  const auto check_host = [&] { require_writable(next, flat); };
  const function_ref<void()> before_writing = check_host;

  // Flat data goes straight from staging. The objects follow, when no call is left that could fail.
  const bool is_tracked = call.state().tracker.has_value();
  if (is_tracked) {
    check_host();
    is_as_planned ? download_changes(next, sent.segments(), staged_.the_rest())
                  : download_changes(next, flat, {flow::any_back});
  } else if (!flat.empty()) {
    download(call.device_side(), route(device, flat, {flow::any_back}, direction::down), {&before_writing});
  } else if (is_as_planned && !has(staged_.the_rest().none, flow::back)) {
    if (!routes_.flat || !routes_.flat->current())
      routes_.flat.emplace(device, sent.segments(), staged_.the_rest(), direction::down);
    download(call.device_side(), *routes_.flat, {&before_writing});
  } else {
    check_host();
  }

  const trace_range traced("ferry: write objects");
  kept_.resize(merge_ranges(kept_));
  parallel_for(staged_.tasks(), [&](std::size_t task, unsigned) {
    if (task_differs_[task] == 0 && !staged_.has_uncompared()) return;
    const selection wanted{.any = staged_.all().any, .none = only_if(task_differs_[task] == 0, staged_.compared())};
    // Unless slots were restored, no kernel has changed any.
    const auto stays = [is_restored = is_restored_](const patch& p, range, std::byte*) {
      return !is_restored || p.kind == patch_kind::blank;
    };
    if (kept_.empty()) {
      return for_each_piece(task, wanted, stays, [](range bytes, const std::byte* copy, flow flows) {
        write_to_host(flows, bytes_at(bytes.begin), copy, bytes.size());
      });
    }
    for_each_piece(task, wanted, stays,
                   [&](range bytes, const std::byte* copy, flow flows) { store(bytes, copy, flows); });
  });
  late_.for_each(everything, [&](range bytes, address distance) {
    store(bytes, bytes_at(bytes.begin + distance), flow::back_if_changed);
  });
  // An edit may lie in bytes that were left out above.
  if (!is_tracked && kept_.empty() && !has(sent.walked().traits, graph_trait::has_blanks)) return;
  for (const edit_list& list : lists_) {
    for (const edit& change : list.edits) {
      for_each_copy({change.where, change.where + change.size}, [](range piece, const std::byte* copy) {
        write_to_host(flow::back_if_changed, bytes_at(piece.begin), copy, piece.size());
      });
    }
  }
}

}  // namespace ferry::detail
