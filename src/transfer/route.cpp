#include "transfer/route.hpp"

#include "support/assert.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace ferry::detail {
namespace {

/// Finding a segment costs about as much as copying this many bytes.
constexpr std::size_t cost_of_segment = 64;

/// One thread lists the spans of a chunk that is downloaded, while all empty it.
constexpr std::size_t most_spans_in_chunk = 8192;

/// How many slices `route::current` looks at for memory that has been pinned.
constexpr std::size_t staged_samples = 16;

/// The link is quickest if both ends of a long copy are equally aligned to this. Tiny buffers have no room for that.
std::size_t copy_alignment(std::size_t buffer_size) noexcept {
  return buffer_size > 16 * kib ? 256 : packer::alignment;
}

}  // namespace

route::route(backend& device, std::span<const schedule> schedules, selection wanted, direction way)
    : device_(&device), wanted_(wanted), way_(way), sizes_(staging_sizes::current()) {
  const trace_range traced("ferry: route");
  choose_geometry(schedules);
  if (workers_ > 1) slices_.reserve(work_ / slice_size_ * 9 / 8);
  const std::size_t shares = schedules.size() == 1 ? tasks_for(schedules[0].segments.size()) : 1;
  const std::size_t tasks = schedules.size() * shares;
  if (tasks == 1) {
    cut(schedules[0], {0, schedules[0].segments.size()}, slices_, direct_);
  } else {
    std::vector<std::vector<slice>> slices(tasks);
    std::vector<std::vector<segment>> direct(tasks);
    parallel_for(tasks, [&](std::size_t task, unsigned) {
      const schedule& all = schedules[task / shares];
      cut(all, share_of(all.segments.size(), shares, task % shares), slices[task], direct[task]);
    });
    for (std::size_t task = 0; task != tasks; ++task) {
      slices_.insert(slices_.end(), slices[task].begin(), slices[task].end());
      direct_.insert(direct_.end(), direct[task].begin(), direct[task].end());
    }
  }
  group_slices();
}

/// The program may pin or unpin memory at any time. A direct copy can then fail, so each is checked. A staged one is
/// only slower than it could be, so a few stand for all.
bool route::current() const {
  if (sizes_ != staging_sizes::current() || (threads_ != 0 && threads_ != thread_budget())) return false;
  const segment* checked = nullptr;
  for (std::size_t index = 0; index < slices_.size(); index += slices_.size() / staged_samples + 1) {
    const segment* const staged = slices_[index].rest.segments.data();
    if (std::exchange(checked, staged) != staged && goes_direct(*staged)) return false;
  }
  return std::ranges::all_of(direct_, [&](const segment& s) { return goes_direct(s); });
}

bool route::covers(range offsets) const noexcept {
  std::size_t moved = 0;
  for (const chunk& one : chunks_) {
    if (one.spans == 1) moved += slices_[one.slices.end - 1].offsets.end - slices_[one.slices.begin].offsets.begin;
  }
  for (const segment& one : direct_) moved += one.size;
  return moved == offsets.size();
}

void route::for_each_span(const chunk& which, function_ref<void(const span_in_buffer&)> on_span) const {
  std::optional<span_in_buffer> open;
  for (const slice& next : slices().subspan(which.slices.begin, which.slices.size())) {
    if (next.joined) {
      open->offsets.end = next.offsets.end;
      continue;
    }
    if (open) on_span(*std::exchange(open, std::nullopt));
    if (next.spans == 1) {
      open = only_span_of(next);
    } else {
      for_each_span(next, on_span);
    }
  }
  if (open) on_span(*open);
}

/// Very many segments keep every worker busy whichever of them are wanted, and are not worth a pass to add up. The
/// distance that they span serves instead, except where they may lie in two sections.
std::size_t route::estimate_work(std::span<const segment> segments) const noexcept {
  const std::size_t shares = segments.size() >= 32 * parallel_grain ? 32 : 1;
  std::size_t work = 0;
  for (std::size_t index = 0; index != shares; ++index) {
    const range share = share_of(segments.size(), shares, index);
    const std::span<const segment> some = segments.subspan(share.begin, share.size());
    if (shares != 1 && some.back().in_image().end - some.front().offset < 256 * mib) {
      work += some.back().in_image().end - some.front().offset + some.size() * cost_of_segment;
      continue;
    }
    for (const segment& s : some) work += wanted_.contains(s) ? s.size + cost_of_segment : 0;
  }
  return work;
}

void route::choose_geometry(std::span<const schedule> schedules) {
  // Several schedules are alike, and the others' segments are in other cores' caches.
  work_ = estimate_work(schedules[0].segments) * schedules.size();
  if (work_ < 2 * sizes_.medium && schedules.size() == 1) {
    chunk_size_ = buffer_size_ = sizes_.small;
    slice_size_ = buffer_size_ - (copy_alignment(buffer_size_) - packer::alignment);
    return;
  }
  threads_ = thread_budget();
  workers_ =
      static_cast<unsigned>(std::min<std::size_t>(std::max(work_ / (sizes_.medium / 2), schedules.size()), threads_));
  // Each copy leaves the link idle for some 3 us, and so do the filling of the first chunk and the emptying of the
  // last.
  const bool is_long = work_ >= 6 * sizes_.large;
  buffer_size_ = is_long ? sizes_.large : sizes_.medium;
  chunk_size_ = std::clamp(work_ / 16, buffer_size_ / 2, buffer_size_);
  slice_size_ = std::max(buffer_size_ / (is_long && work_ < 32 * sizes_.large ? 32 : 16), staging_sizes::least);
}

/// CUDA refuses a copy that starts in pinned memory and leaves it.
bool route::goes_direct(const segment& s) const {
  const flow needs_staging = way_ == direction::up ? flow::structured : flow::back_if_changed;
  if (s.size < sizes_.small || has(s.flows, needs_staging)) return false;
  const memory_info memory = device_->classify(s.host);
  return memory.kind == memory_kind::pinned ? memory.allocation.contains(s.on_host()) : workers_ == 1;
}

/// A slice leaves room for its pieces, so that it fits an empty buffer.
std::size_t route::room_at(const packer& packed, std::size_t position) const noexcept {
  const std::size_t kept = slice_size_ / 32 + (packed.spans() + 2) * sizeof(piece);
  return position + kept < slice_size_ ? slice_size_ - kept - position : 0;
}

void route::cut(const schedule& all, range share, std::vector<slice>& slices, std::vector<segment>& direct) const {
  packer packed(way_);
  const auto add = [&](range offsets, std::size_t position, bool extending) {
    packed.add(offsets, position, extending);
    slices.back().offsets.end = offsets.end;
    slices.back().spans = packed.spans();
    slices.back().pieces = packed.pieces();
    slices.back().size = packed.size();
  };
  bool previous_wanted = false;
  const segment* const last = all.segments.data() + share.end;
  for (const segment* next = all.segments.data() + share.begin; next != last;) {
    const segment& s = *next++;
    const bool follows_wanted = std::exchange(previous_wanted, wanted_.contains(s));
    if (!previous_wanted) continue;
    if (goes_direct(s)) {
      direct.push_back(s);
      packed = packer(way_);
      continue;
    }
    for (range rest = s.in_image(); !rest.empty();) {
      const bool extending = packed.extends(rest.begin, follows_wanted && has(s.flows, flow::after_padding));
      const std::size_t position = packed.position_of(rest.begin, extending);
      range taken{rest.begin, std::min(rest.end, rest.begin + room_at(packed, position))};
      if (taken.end != rest.end && taken.size() > 256) taken.end -= taken.end % 256;
      if (!taken.empty()) {
        if (packed.spans() == 0) slices.push_back({{{&s, std::to_address(all.segments.end())}, all.patches}, taken});
        add(taken, position, extending);
      }
      rest.begin = taken.end;
      if (!rest.empty()) packed = packer(way_);
    }

    // In a dense structure, most segments only lengthen the open span.
    const span_in_buffer open = packed.open_span();
    const std::uint64_t limit = open.offsets.begin + room_at(packed, open.position);
    std::uint64_t end = open.offsets.end;
    const flow alike = s.flows | flow::after_padding;
    const std::size_t small = sizes_.small;
    for (;
         next != last && (next->flows == alike || (wanted_.contains(*next) && has(next->flows, flow::after_padding))) &&
         next->size < small && next->offset - end <= packer::longest_gap && next->in_image().end <= limit;
         ++next) {
      prefetch_line(next + 64);
      if (next->starts_batch && static_cast<std::size_t>(last - next) >= segment::batch_size &&
          next[segment::batch_size - 1].in_image().end <= limit) {
        next += segment::batch_size - 1;
        prefetch_line(next + 4 * segment::batch_size);
      }
      end = next->in_image().end;
    }
    add({end, end}, 0, true);
  }
}

bool route::continues(const slice& before, const slice& next) const noexcept {
  const std::span<const segment> earlier = before.rest.segments;
  const std::span<const segment> later = next.rest.segments;
  if (before.spans != 1 || next.spans != 1 || &earlier.back() != &later.back()) return false;
  packer packed(way_);
  packed.add(before.offsets, 0, false);
  const bool after_padding = later.data() != earlier.data() && has(later.front().flows, flow::after_padding) &&
                             later.data()[-1].in_image().end == before.offsets.end;
  return packed.extends(next.offsets.begin, after_padding);
}

void route::group_slices() {
  const auto line_of = [](const slice& s) { return s.offsets.begin - s.offsets.begin % packer::alignment; };
  for (std::size_t index = 0; index != slices_.size(); ++index) {
    slice& next = slices_[index];
    bool fits = index != 0;
    if (fits) {
      const slice& before = slices_[index - 1];
      next.joined = continues(before, next);
      next.base =
          before.base + (next.joined ? line_of(next) - line_of(before) : align_up(before.size, packer::alignment));
      fits = next.base + next.size <= chunk_size_ && chunks_.back().spans < most_spans_in_chunk &&
             next.base + next.size + (chunks_.back().pieces + next.pieces) * sizeof(piece) <= buffer_size_;
    }
    if (!fits) {
      next.joined = false;
      next.base = line_of(next) % copy_alignment(buffer_size_);
      chunks_.push_back({{index, index}, 0, 0});
    }
    FERRY_ASSERT(next.base + next.size <= buffer_size_);
    next.chunk = chunks_.size() - 1;
    chunks_.back().slices.end = index + 1;
    chunks_.back().spans += next.joined ? 0 : next.spans;
    next.first_piece = std::exchange(chunks_.back().pieces, chunks_.back().pieces + next.pieces);
  }
}

}  // namespace ferry::detail
