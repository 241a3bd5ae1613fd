#include "transfer/route.hpp"

#include "support/parallel.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {
namespace {

/// Finding a segment costs about as much as copying this many bytes.
constexpr std::size_t cost_of_segment = 64;

}  // namespace

route::route(backend& device, std::span<const segment> segments, selection wanted, direction way)
    : segments_(segments), wanted_(wanted), way_(way), sizes_(staging_sizes::current()) {
  const trace_range traced("ferry: route");
  choose_geometry();
  const std::size_t tasks = tasks_for(segments.size());
  if (tasks == 1) {
    cut(device, segments, chunks_, direct_);
    return;
  }
  std::vector<std::vector<chunk>> chunks(tasks);
  std::vector<std::vector<segment>> direct(tasks);
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(segments.size(), tasks, task);
    cut(device, segments.subspan(share.begin, share.size()), chunks[task], direct[task]);
  });
  for (std::size_t task = 0; task != tasks; ++task) {
    chunks_.insert(chunks_.end(), chunks[task].begin(), chunks[task].end());
    direct_.insert(direct_.end(), direct[task].begin(), direct[task].end());
  }
}

bool route::current() const noexcept {
  return sizes_ == staging_sizes::current() && (threads_ == 0 || threads_ == thread_budget());
}

bool route::covers(range offsets) const noexcept {
  std::size_t moved = 0;
  for (const chunk& one : chunks_) moved += one.one_span ? one.offsets.size() : 0;
  for (const segment& one : direct_) moved += one.size;
  return moved == offsets.size();
}

/// So many segments keep every worker busy whichever of them are wanted, and are not worth a pass to add up.
std::size_t route::estimate_work() const noexcept {
  if (segments_.size() >= 32 * parallel_grain) {
    return segments_.back().in_image().end - segments_.front().offset + segments_.size() * cost_of_segment;
  }
  std::size_t work = 0;
  for (const segment& s : segments_) work += wanted_.has(s) ? s.size + cost_of_segment : 0;
  return work;
}

void route::choose_geometry() {
  const std::size_t work = estimate_work();
  if (work < sizes_.large) {
    chunk_size_ = buffer_size_ = sizes_.small;
    return;
  }
  threads_ = thread_budget();
  workers_ = static_cast<unsigned>(std::min<std::size_t>(work / (sizes_.large / 2), threads_));
  buffer_size_ = sizes_.large;
  outgrows_cache_ = work >= 8 * sizes_.large;
  // The link idles while the first chunks are gathered, so a short transfer takes smaller ones. Each chunk
  // also costs some 15 us inside the driver, which runs one call at a time.
  chunk_size_ = std::clamp(work / (3 * std::size_t{workers_}), sizes_.large / 4, sizes_.large);
}

bool route::goes_direct(backend& device, const segment& s) const {
  const unsigned needs_staging = way_ == direction::up ? flow::structured : flow::back_if_changed;
  if (s.size < sizes_.small || (s.flows & needs_staging) != 0) return false;
  if (workers_ == 1) return true;
  const memory_info memory = device.classify(s.host);
  return memory.kind == memory_kind::pinned && memory.allocation.contains(s.on_host());
}

std::size_t route::room_at(const packer& packed, std::size_t position) const noexcept {
  return std::min(packed.room_at(position), chunk_size_ - std::min(position, chunk_size_));
}

void route::cut(backend& device, std::span<const segment> part, std::vector<chunk>& chunks,
                std::vector<segment>& direct) const {
  packer packed(way_, buffer_size_);
  bool previous_wanted = false;
  const segment* const last = part.data() + part.size();
  for (const segment* next = part.data(); next != last;) {
    const segment& s = *next++;
    const bool follows_wanted = std::exchange(previous_wanted, wanted_.has(s));
    if (!previous_wanted) continue;
    if (goes_direct(device, s)) {
      direct.push_back(s);
      packed = packer(way_, buffer_size_);
      continue;
    }
    for (range rest = s.in_image(); !rest.empty();) {
      const bool extending = packed.extends(rest.begin, follows_wanted && (s.flows & flow::after_padding) != 0);
      const std::size_t position = packed.position_of(rest.begin, extending);
      const std::size_t room = room_at(packed, position);
      range taken{rest.begin, std::min(rest.end, rest.begin + room)};
      if (taken.end != rest.end && taken.size() > 256) taken.end -= taken.end % 256;
      if (!taken.empty()) {
        if (packed.empty()) chunks.push_back({&s, taken, true});
        if (!packed.empty() && !extending) chunks.back().one_span = false;
        chunks.back().offsets.end = taken.end;
        packed.add(taken, position, extending);
      }
      rest.begin = taken.end;
      if (!rest.empty()) packed = packer(way_, buffer_size_);
    }

    // In a dense structure, most segments only lengthen the open span.
    const span_in_buffer open = packed.open_span();
    const std::uint64_t limit = open.offsets.begin + room_at(packed, open.position);
    std::uint64_t end = open.offsets.end;
    while (next != last && wanted_.has(*next) && (next->flows & flow::after_padding) != 0 &&
           next->size < sizes_.small && next->offset - end <= packer::longest_gap && next->in_image().end <= limit) {
      end = next++->in_image().end;
    }
    packed.add({end, end}, 0, true);
    chunks.back().offsets.end = end;
  }
}

}  // namespace ferry::detail
