#include "mirror/pull_transaction.hpp"

#include "core/copy_bytes.hpp"
#include "support/collect.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"
#include "walk/walk_visitor.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>

namespace ferry::detail {
namespace {

/// A small plan comes back whole through the snapshot, which saves a second round trip.
selection what_to_stage(const plan& sent) {
  constexpr std::size_t small = 16 * kib;
  std::size_t size = 0;
  for (const segment& s : sent.segments()) {
    if ((size += s.size + 16) > small) return {.any = flow::any_back, .all = flow::structured};
  }
  return {.any = flow::any_back};
}

void apply(const edit& change, std::byte* to) noexcept { std::memcpy(to, &change.value, change.size); }

}  // namespace

pull_transaction::pull_transaction(const surroundings& around, const plan& sent, download_routes& way)
    : around_(around),
      plan_(sent),
      way_(way),
      staged_(what_to_stage(sent)),
      snapshot_(around.link, sent, staged_,
                way.objects ? *way.objects : way.objects.emplace(snapshot::ranges_for(sent.segments(), staged_))),
      reader_(around.link, around.image.plan.span_of_runs()),
      edits_(snapshot_.tasks()) {}

template <class Use>
void pull_transaction::for_each_missing(range bytes, bool as_objects, const Use& use) const {
  const auto unless_later = [&](range gap) {
    if (!gap.empty()) (as_objects ? woken_ : received_later_).for_each_gap(gap, use);
  };
  const selection counts{.any = flow::any_back, .all = only_if(as_objects, flow::structured)};
  plan_.for_each_segment_in(bytes, [&](const segment& s) {
    if (!counts.contains(s)) return;
    unless_later({bytes.begin, s.host});
    bytes.begin = s.on_host().end;
  });
  unless_later(bytes);
}

void pull_transaction::check() {
  const trace_range traced("ferry: check pointers");
  try {
    if (!snapshot_.known_intact()) {
      parallel_for(snapshot_.tasks(), [&](std::size_t task, unsigned) { check_recorded(task, edits_[task]); });
    }
    if (plan_.walked().has_open_frames) check_open_frames();
  } catch (const slot_error& problem) {
    throw error(problem.code, plan_.path_of(problem.slot, around_.names), problem.problem);
  }
  try {
    check_newly_reached();
  } catch (const slot_error& problem) {
    throw error(problem.code, around_.record.path_of_slot(problem.slot, around_.names.objects), problem.problem);
  }
}

void pull_transaction::check_recorded(std::size_t task, std::vector<edit>& edits) const {
  const std::span<const patch> patches = plan_.patches_in(snapshot_.offsets_of(task));
  snapshot_.for_each_patch(patches, [&](const patch& sent, const std::byte* copy) {
    if (!sent.is_intact(copy)) check_changed(sent, copy, edits);
  });
}

/// The edge check lets the storage of an empty container change, which shows here if either place is in the image.
bool pull_transaction::is_as_last_sent(address slot, const patch& expected, const std::byte* bytes) const {
  bool same = false;
  around_.record.for_each_segment({slot, slot + 1}, [&](const plan& source, const segment& s) {
    for (const patch& last : source.patches_in(s.in_image()))
      same = same || (last.in_image() == expected.in_image() && last.is_intact(bytes));
  });
  return same;
}

void pull_transaction::check_changed(const patch& sent, const std::byte* bytes, std::vector<edit>& edits) const {
  const segment* const holder = first_ending_after<&segment::in_image>(plan_.segments(), sent.offset);
  if (holder == std::to_address(plan_.segments().end()) || holder->offset > sent.offset || !staged_.contains(*holder))
    return;
  const address slot = holder->host + (sent.offset - holder->offset);
  if (sent.kind == patch_kind::frozen) {
    if (is_as_last_sent(slot, sent, bytes))
      throw slot_error{errc::shape_changed, slot, {}, host_has("changed the container")};
    throw slot_error{errc::shape_changed,
                     slot,
                     {},
                     "a kernel changed the container itself, or the object's class; kernels may change only elements, "
                     "so use a raw pointer with .capacity() for what grows or moves"};
  }
  address value = 0;
  std::memcpy(&value, bytes, std::min<std::size_t>(sent.size, sizeof value));
  if (sent.conditional) {
    // It may be plain data now. If it is still a slot, check_open_frames adds an edit that overrides these.
    for (std::size_t done = 0; done < sent.size; done += sizeof value) {
      edit raw{slot + done, 0, static_cast<std::uint8_t>(std::min<std::size_t>(sizeof value, sent.size - done))};
      std::memcpy(&raw.value, bytes + done, raw.size);
      edits.push_back(raw);
    }
  } else if (sent.kind == patch_kind::function) {
    plan_.for_each_frame_in({slot, slot + 1}, [&](std::size_t index) {
      for (const edge& e : plan_.walked().frames[index].edges_in({slot, slot + 1})) {
        if (e.kind == edge_kind::code)
          edits.push_back({slot, host_function_for(around_.link.to.code(), *e.code, slot, value)});
      }
    });
  } else if (sent.kind != patch_kind::blank) {
    edits.push_back({slot, host_pointer_for(around_.image, slot, value), sizeof value, sent.kind});
  }
}

void pull_transaction::check_open_frames() {
  const object_graph& walked = plan_.walked();
  const std::size_t tasks = walked.tasks();
  const std::size_t first_list = edits_.size();
  edits_.resize(first_list + tasks);
  std::mutex reader_mutex;
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    slot_translator translator(around_.names.objects, around_.image, around_.link.to.code());
    std::vector<std::byte> fetched;
    const range share = share_of(walked.frames.size(), tasks, task);
    for (std::size_t index = std::max(share.begin, walked.first_in_image()); index < share.end; ++index) {
      const frame& open = walked.frames[index];
      if (!open.is_spare() && !open.seen_as->dynamic) continue;
      plan_.for_each_segment_in(open.bytes() & walked.window_of(index), [&](const segment& s) {
        if (!has(s.flows, flow::any_back)) return;
        const frame elements = open.clipped_to(s.on_host());
        const range offsets{s.offset - (s.host - elements.first), s.offset + (elements.bytes().end - s.host)};
        const std::byte* raw = snapshot_.find(offsets);
        if (raw == nullptr) {  // only some of an element comes back, but its rules may read the rest
          fetched.resize(offsets.size());
          raw = fetched.data();
          const std::lock_guard lock(reader_mutex);
          reader_.read(offsets, fetched.data());
        }
        translator.translate({elements, raw, s.on_host(), plan_.patches_in(offsets), false, !open.is_spare()},
                             edits_[first_list + task]);
      });
    }
  });
}

/// What a changed pointer leads to, if the plan does not have it, is brought back later, once the host's counts say how
/// much of it is reached. Its pointers are checked now, so that a foreign one is found while the host is untouched.
void pull_transaction::check_newly_reached() {
  struct way {
    address target;
    patch_kind kind;
  };
  std::vector<way> pending;
  const bool plan_has_everything = &plan_ == &around_.record.original();
  for (const std::vector<edit>& list : edits_) {
    for (const edit& change : list) {
      if (!plan_has_everything && change.kind > patch_kind::link && change.value != 0)
        pending.push_back({change.value, change.kind});
    }
  }
  interval_set seen;
  while (!pending.empty()) {
    const way next = pending.back();
    pending.pop_back();
    range reached{next.target, next.target};
    for_each_missing({next.target, next.target + 1}, true, [&](range) {
      around_.record.for_each_frame({next.target, next.target + 1}, [&](const plan& source, std::size_t index, range) {
        const frame& known = source.walked().frames[index];
        if (!known.comes_back()) return;
        const range end_of = next.kind == patch_kind::one
                                 ? known.clipped_to({next.target, next.target + 1}).bytes()
                                 : first_ending_after<&segment::on_host>(source.segments(), next.target)->on_host();
        reached.end = std::max(reached.end, end_of.end);
        seen.for_each_gap({next.target, end_of.end}, [&](range fresh) { note_newly_reached(source, known, fresh); });
      });
    });
    if (reached.empty()) continue;
    seen.for_each_gap(reached, [&](range fresh) {
      around_.record.for_each_segment(fresh, [&](const plan& source, const segment& s) {
        for (const patch& sent : source.patches_in(s.in_image())) {
          if (sent.kind < patch_kind::link || sent.conditional) continue;
          address value = 0;
          reader_.read(sent.in_image(), reinterpret_cast<std::byte*>(&value));
          const address target = host_pointer_for(around_.image, s.host + (sent.offset - s.offset), value);
          if (target != 0 && sent.kind != patch_kind::link) pending.push_back({target, sent.kind});
        }
      });
    });
    seen.insert(reached);
  }
}

/// A segment may go on past the array that `first` is part of, into objects that the host no longer keeps.
void pull_transaction::note_newly_reached(const plan& source, const frame& first, range fresh) {
  if (around_.record.is_dormant(source)) return;
  around_.record.for_each_frame(fresh, [&](const plan& other, std::size_t index, range piece) {
    const frame& known = other.walked().frames[index];
    if (&other == &source && known.parent == first.parent && known.seen_as == first.seen_as && !known.is_spare())
      newly_reached_.push_back(known.clipped_to(piece));
  });
}

bool pull_transaction::write() {
  std::optional<route>& flat = way_.flat;
  if (staged_.all != flow::none) {
    if (!flat || !flat->current()) {
      flat.emplace(around_.link.to.device(), plan_.segments(),
                   selection{.any = flow::any_back, .none = flow::structured}, direction::down);
    }
    download(around_.link, *flat);
  } else if (snapshot_.tasks() == 0) {
    around_.link.to.device().wait(around_.link.on);
  }

  const trace_range traced("ferry: write objects");
  parallel_for(snapshot_.tasks(), [&](std::size_t task, unsigned) { write_objects(task); });
  bool changed = false;
  for (const std::vector<edit>& list : edits_) {
    for (const edit& change : list) apply(change, bytes_at(change.where));
    changed = changed || !list.empty();
  }
  edits_.clear();
  return changed;
}

/// Every patched slot gets its host value back here. The edits then change those that a kernel changed.
void pull_transaction::write_objects(std::size_t task) const {
  // Objects are written a batch behind, because reading a copy whose slots have only just been restored would stall.
  struct restored {
    piece bytes;
    flow flows;
  };
  std::array<restored, 64> batch;
  std::size_t count = 0;
  const auto flush = [&] {
    for (const restored& one : std::span(batch.data(), std::exchange(count, 0))) {
      write_to_host(one.flows, one.bytes.to, one.bytes.from, one.bytes.size);
    }
  };
  patch_cursor patches(plan_.patches(), snapshot_.offsets_of(task).begin);
  snapshot_.for_each_part(task, [&](const segment& s, range part, std::byte* copy) {
    std::byte* const host = bytes_at(s.host + (part.begin - s.offset));
    __builtin_prefetch(copy + 2 * kib);
    const auto restore_word = [=](const patch&, std::size_t at) { std::memcpy(copy + at, host + at, sizeof(address)); };
    patches.for_each_part_in(part, restore_word, [=](const patch&, range indices, std::size_t at) {
      std::memcpy(copy + at, host + at, indices.size());
    });
    batch[count++] = {{host, copy, part.size()}, s.flows};
    if (count == batch.size()) flush();
  });
  flush();
}

void pull_transaction::wake(const object_graph& walking, range level) {
  std::vector<std::size_t> asleep;
  std::mutex mutex;
  parallel_shares(level.size(), [&](range share) {
    for (std::size_t index = level.begin + share.begin; index != level.begin + share.end; ++index) {
      const frame& reached = walking.frames[index];
      if (index < walking.seed_count || !reached.comes_back()) continue;
      bool missing = false;
      for_each_missing(reached.bytes(), true, [&](range) { missing = true; });
      if (!missing) continue;
      const std::lock_guard lock(mutex);
      asleep.push_back(index);
    }
  });
  for (const std::size_t index : asleep) wake_frame(walking, index, everything);
}

void pull_transaction::wake_frame(const object_graph& walking, std::size_t index, range wanted) {
  const frame& asleep = walking.frames[index];
  std::vector<range> missing;
  for_each_missing(asleep.bytes() & wanted, true, [&](range gap) { missing.push_back(gap); });
  slot_translator translator(around_.names.objects, around_.image, around_.link.to.code());
  for (const range gap : missing) {
    const frame elements = asleep.clipped_to(gap);
    const std::uint64_t offset = around_.image.plan.offset_of(elements.first);
    std::vector<std::byte> raw(elements.bytes().size());
    reader_.read({offset, offset + raw.size()}, raw.data());

    // If the bytes came back as flat data, such as an arena that a kernel built nodes in, the host has no old pointers.
    bool host_is_live = false;
    for_each_missing(gap, false, [&](range) { host_is_live = !asleep.is_spare(); });
    std::vector<edit> edits;
    try {
      translator.translate({elements, raw.data(), gap, {}, host_is_live}, edits);
    } catch (const slot_error& problem) {
      throw error(problem.code, path_to_slot(walking, index, problem.slot, around_.names), problem.problem);
    }
    for (const edit& change : edits) apply(change, raw.data() + (change.where - elements.first));
    std::memcpy(bytes_at(gap.begin), raw.data() + (gap.begin - elements.first), gap.size());
    woken_.insert(gap);
    received_later_.insert(gap);
    woke_ = true;
  }
}

bool pull_transaction::receive_the_rest(const plan& next) {
  const selection flat{.any = flow::any_back, .none = flow::structured};
  const std::span<const segment> all = next.segments();
  const std::size_t parts = tasks_for(all.size());
  const buffer<segment> fresh = collect<segment>(parts, [&](std::size_t part, const auto& emit) {
    const range share = share_of(all.size(), parts, part);
    for (const segment& s : all.subspan(share.begin, share.size())) {
      if (!has(s.flows, flow::any_back)) continue;
      for_each_missing(s.on_host(), !flat.contains(s), [&](range gap) {
        emit(segment{gap.begin, s.offset + (gap.begin - s.host), gap.size(), s.flows & flow::of_blocks});
      });
    }
  });
  if (fresh.empty()) return false;
  download(around_.link, route(around_.link.to.device(), fresh, flat, direction::down));
  for (const segment& s : fresh) {
    // Objects come here if the way that brings them back sees only bytes, and the ways that see objects do not.
    next.for_each_frame_in(s.on_host(), [&](std::size_t index) { wake_frame(next.walked(), index, s.on_host()); });
    received_later_.insert(s.on_host());
  }
  return true;
}

}  // namespace ferry::detail
