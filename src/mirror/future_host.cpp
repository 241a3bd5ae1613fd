// Reading and editing the copies. commit.cpp writes them to the host.
#include "mirror/future_host.hpp"

#include "mirror/linked_extent_builder.hpp"
#include "plan/patches.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace ferry::detail {
namespace {

/// A count that moved alone may have made the host reach more than any transfer has.
const change_tracker* reserved_tracker(const mirror_call& call, const plan& planned) {
  std::optional<change_tracker>& tracker = call.state().tracker;
  if (tracker && &planned != call.history().current().get()) tracker->reserve(call.image(), planned);
  return tracker ? &*tracker : nullptr;
}

}  // namespace

future_host::future_host(const mirror_call& of, const plan& planned, download_routes& routes)
    : copied_host(of.bounds()),
      call(of),
      sent(planned),
      routes_(routes),
      staged_(of.device_side(), planned, routes.staged, reserved_tracker(of, planned),
              [this] { static_cast<void>(first_unwritable_in_plan()); }),
      reader_(of.device_side(), of.image()),
      task_differs_(staged_.tasks(), 1) {}

void future_host::restore_blanks() {
  if (!has(sent.walked().traits, graph_trait::has_blanks)) return;
  parallel_for(staged_.tasks(), [&](std::size_t task, unsigned) {
    patch_cursor patches(sent.patches(), staged_.offsets_of(task).begin);
    staged_.for_each_part(task, {flow::structured}, [&](const segment& s, range part, std::byte* copy) {
      patches.for_each_in(part, [&](const patch& p) {
        const range offsets = p.in_image() & part;
        const address host = s.host + (offsets.begin - s.offset);
        if (p.kind == patch_kind::blank)
          copy_racing_bytes(copy + (offsets.begin - part.begin), {host, host + offsets.size()});
      });
    });
  });
}

void future_host::for_each_copy(range bytes, function_ref<void(range, std::byte*)> use) const {
  sent.for_each_segment_in(bytes, [&](const segment& s) {
    if (staged_.includes(s)) use(s.on_host(), staged_.find(s));
  });
  late_.for_each(bytes, [&](range piece, address distance) { use(piece, bytes_at(piece.begin + distance)); });
}

void future_host::for_each_missing(range bytes, function_ref<void(range)> use) const {
  sent.for_each_segment_in(bytes, [&](const segment& s) {
    if (!staged_.includes(s)) return;
    late_.for_each_gap({bytes.begin, s.host}, use);
    bytes.begin = s.on_host().end;
  });
  late_.for_each_gap(bytes, use);
}

void future_host::for_each_late_copy(function_ref<void(range, const std::byte*)> use) const {
  late_.for_each(everything, [&](range piece, address distance) { use(piece, bytes_at(piece.begin + distance)); });
}

void future_host::bring(std::span<const range> wanted) {
  std::vector<range> missing;
  for (const range bytes : wanted) for_each_missing(bytes, [&](range gap) { missing.push_back(gap); });
  if (missing.empty()) return;
  // Ranges that touch may lie in two runs, so only those that overlap are cut apart.
  std::ranges::sort(missing, {}, &range::begin);
  for (std::size_t index = 1; index != missing.size(); ++index) {
    missing[index].begin = std::max(missing[index].begin, missing[index - 1].end);
    missing[index].end = std::max(missing[index].begin, missing[index].end);
  }
  std::erase_if(missing, [](range bytes) { return bytes.empty(); });
  reader_.prefetch(missing);
  joined_texts_.clear();

  std::size_t size = 0;
  for (const range bytes : missing) size = aligned_copies::place(bytes.begin, size) + bytes.size();
  std::byte* const storage = late_storage_.emplace_back(size).data();
  size = 0;
  for (const range bytes : missing) {
    size = aligned_copies::place(bytes.begin, size);
    reader_.read(bytes, storage + size);
    late_.assign(bytes, address_of(storage + size) - bytes.begin);
    size += bytes.size();
  }
}

void future_host::write(const edit& change) const {
  for_each_copy({change.where, change.where + change.size}, [&](range piece, std::byte* copy) {
    std::memcpy(copy, reinterpret_cast<const std::byte*>(&change.value) + (piece.begin - change.where), piece.size());
  });
}

void future_host::apply(std::vector<edit_list> lists) {
  std::erase_if(lists, [](const edit_list& list) { return list.edits.empty() && list.kept.empty(); });
  joined_texts_.clear();
  // Two views of an object may put the same edit in two lists.
  const std::size_t tasks =
      sent.has_overlapping_frames() || !late_.empty() ? std::min<std::size_t>(lists.size(), 1) : lists.size();
  for (const edit_list& list : lists) {
    for (const range bytes : list.kept)
      for_each_copy(bytes, [](range piece, std::byte* copy) { copy_racing_bytes(copy, piece); });
    kept_.insert(kept_.end(), list.kept.begin(), list.kept.end());
  }
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    for (std::size_t index = task; index < lists.size(); index += tasks) {
      for (const edit& change : lists[index].edits) write(change);
    }
  });
  if (std::ranges::any_of(lists, [](const edit_list& list) { return !list.edits.empty(); }))
    std::ranges::fill(task_differs_, 1);
  std::ranges::move(lists, std::back_inserter(lists_));
}

void future_host::copy_for_rules(const plan& planned, const coverage& what) {
  const trace_range traced("ferry: link copies");
  std::vector<segment> readable;
  for (const segment& s : planned.segments()) {
    const bool is_spare = !has(s.flows, flow::directions);
    if ((has(s.flows, flow::structured) && !is_spare) || staged_.includes(s)) readable.push_back(s);
  }
  // A flat array may come in pieces, of which the host has some.
  late_.for_each(everything, [&](range piece, address) {
    const segment* holder = planned.segment_at(piece.begin);
    const bool is_flat = holder != nullptr && !has(holder->flows, flow::structured);
    readable.push_back({piece.begin, 0, piece.size(), only_if(!is_flat, flow::structured)});
  });
  for (const segment& s : planned.segments()) {
    if (!has(s.flows, flow::directions) && late_.overlaps(s.on_host())) readable.push_back(s);
  }
  const std::vector<range> outside = what.is_whole() ? std::vector<range>() : objects_round_part(call, what, planned);
  for (const range bytes : outside) readable.push_back({bytes.begin, 0, bytes.size(), flow::structured});

  linked_extent_builder extent(call, readable);
  extent.add_planned_pointers(planned.walked(), what.is_whole());
  for (const range bytes : outside) extent.add_recorded_pointers(bytes, what.parts);
  for (const edit_list& list : lists_) {
    for (const edit& change : list.edits) extent.add_new_target(change.value);
  }
  link(std::move(extent).finish());
}

const std::byte* future_host::find(range bytes) const {
  const segment* const holder = sent.segment_at(bytes.begin);
  if (holder != nullptr && holder->on_host().contains(bytes)) {
    if (staged_.includes(*holder)) return staged_.find(holder->clipped_to(bytes));
    if (!late_.overlaps(bytes)) return bytes_at(bytes.begin);
  }
  const std::byte* found = nullptr;
  late_.for_each(bytes, [&](range piece, address distance) {
    if (piece == bytes) found = bytes_at(piece.begin + distance);
  });
  return found;
}

void future_host::assemble(range bytes, std::byte* into) const {
  for_each_missing(bytes, [&](range gap) { copy_racing_bytes(into + (gap.begin - bytes.begin), gap); });
  for_each_copy(bytes, [&](range piece, const std::byte* copy) {
    std::memcpy(into + (piece.begin - bytes.begin), copy, piece.size());
  });
}

/// Two pointers into one text may have had it brought in pieces. `copy` is the first piece of `rest`.
std::span<const std::byte> future_host::join_late_text(std::span<const std::byte> copy, range rest) const {
  const address cut = rest.begin + copy.size();
  if (!late_.overlaps({cut - 1, cut + 1})) return copy;
  // Many strings may lie before one cut, so they share a few joined copies.
  const address first = (cut - std::min<address>(cut, std::bit_ceil(copy.size()))) & -aligned_copies::alignment;
  const std::lock_guard lock(joined_mutex_);
  aligned_copies& joined = joined_texts_[{first, cut}];
  if (joined.size() == 0) {
    address end = rest.end;
    for_each_missing({cut, rest.end}, [&](range gap) { end = std::min(end, gap.begin); });
    joined = aligned_copies(end - first);
    for_each_copy({first, end}, [&](range piece, const std::byte* bytes) {
      std::memcpy(joined.data() + (piece.begin - first), bytes, piece.size());
    });
  }
  return {joined.data() + (rest.begin - first), joined.size() - (rest.begin - first)};
}

/// The bytes that were read ahead from `first` on, with the copies on top.
std::span<const std::byte> future_host::join_long_search(address first, std::span<const std::byte> ahead) const {
  const std::lock_guard lock(joined_mutex_);
  aligned_copies& joined = joined_texts_[{first, 0}];
  const std::size_t lead = first % aligned_copies::alignment;
  if (joined.size() == 0) {
    joined = aligned_copies(lead + ahead.size());
    std::ranges::copy(ahead, joined.data() + lead);
    for_each_copy({first, first + ahead.size()}, [&](range piece, const std::byte* copy) {
      std::memcpy(joined.data() + lead + (piece.begin - first), copy, piece.size());
    });
  }
  return {joined.data() + lead, ahead.size()};
}

/// What is searched before it has been brought is searched again afterwards.
std::span<const std::byte> future_host::searchable(address first) const {
  const range rest = held_from(first);
  if (rest.empty() || was_dropped(first)) return {};
  if (const auto longer = long_searches_.find(first); longer != long_searches_.end())
    return join_long_search(first, longer->second);
  std::span<const std::byte> found(bytes_at(first), rest.size());
  const segment* const holder = sent.segment_at(first);
  const range near = rest & (holder != nullptr && staged_.includes(*holder) ? holder->on_host() : rest);
  for_each_copy({first, first + 1}, [&](range, const std::byte* copy) {
    found = {copy, near.size()};
    late_.for_each(near, [&](range piece, address) {
      if (piece.begin == first) found = {copy, piece.size()};
    });
  });
  if (found.data() != bytes_at(first)) found = join_late_text(found, rest);
  const std::byte* const linked = find_linked({first, first + found.size()});
  return linked != nullptr ? std::span(linked, found.size()) : found;
}

bool future_host::lengthen_searches(const plan& next) {
  constexpr std::size_t least_step = 64;
  bool any = false;
  const object_graph& walked = next.walked();
  for (std::size_t index = 0; next.flawed() && index != walked.followed_count; ++index) {
    for (const edge& e : walked.frames[index].all_edges()) {
      if (!e.has_block() || !has(e.flags, edge_flag::flawed)) continue;
      const address cut = e.target + searchable(e.target).size();
      const range wanted = held_from(e.target) & range{cut, cut + std::max(cut - e.target, least_step)};
      // A bad count reaches further than a search does.
      if (wanted.empty() || e.bytes().end > cut || was_dropped(cut)) continue;
      // Only what the structure has may be read ahead.
      interval_set recorded;
      call.history().for_each_segment(wanted, [&](const plan&, const segment& s) { recorded.insert(s.on_host()); });
      address end = wanted.end;
      recorded.for_each_gap(wanted, [&](range gap) { end = std::min(end, gap.begin); });
      if (end == cut) continue;
      std::vector<std::byte>& ahead = long_searches_[e.target];
      ahead.resize(end - e.target);
      if (has(e.flows, flow::structured)) {
        assemble({e.target, end}, ahead.data());  // since rules must not see the device's pointers
      } else {
        reader_.prefetch(std::array{range{e.target, end}});
        reader_.read({e.target, end}, ahead.data());
      }
      joined_texts_.erase({e.target, 0});
      any = true;
    }
  }
  return any;
}

/// A kernel cannot change an object's class, so the host's vtable pointer is the one.
vtable_lookup future_host::vtable_of(address object) const {
  if (was_dropped(object)) return {0, refusal{errc::shape_changed, "it was dropped"}};
  return held_memory::vtable_of(object);
}

bool future_host::is_empty_pointer(address host) const {
  std::call_once(found_empty_pointers_, [&] {
    std::vector<address> all;
    const auto add = [&](const plan& source) {
      std::ranges::copy(empty_arrays_in(source.walked()), std::back_inserter(all));
    };
    add(sent);
    call.history().for_each_plan(add);
    std::ranges::sort(all);
    empty_pointers_ = std::move(all);
  });
  return std::ranges::binary_search(empty_pointers_, host);
}

std::vector<scratch_link> future_host::links_into_scratch() const {
  std::vector<scratch_link> all;
  for (const edit_list& list : lists_) all.insert(all.end(), list.into_scratch.begin(), list.into_scratch.end());
  return all;
}

}  // namespace ferry::detail
