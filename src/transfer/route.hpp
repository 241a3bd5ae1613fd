// Cuts a transfer into chunks that each fit one staging buffer.
//
// Within a buffer, segments that are near each other in the image form a span and keep their distances, so a dense
// structure is one copy for each chunk. Spans are packed end to end, and a chunk of many is moved by one kernel.
#pragma once

#include "backend/backend.hpp"
#include "transfer/schedule.hpp"
#include "transfer/staging.hpp"

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

enum class direction { up, down };

/// The segments that have one of the flows in `any`, all in `all` and none in `none`.
struct selection {
  unsigned any;
  unsigned all = 0;
  unsigned none = 0;

  [[nodiscard]] bool has(const segment& s) const noexcept {
    return (s.flows & any) != 0 && (s.flows & (all | none)) == all;
  }
};

struct chunk {
  const segment* first;
  range offsets;
  bool one_span;
};

/// A stretch of the image, and its position in a staging buffer.
struct span_in_buffer {
  range offsets;
  std::size_t position;
};

/// Places ascending segments in a staging buffer. The end of the buffer is kept for the list of pieces.
class packer {
 public:
  static constexpr std::size_t piece_size = 1024;
  static constexpr std::size_t longest_gap = 512;

  packer(direction way, std::size_t buffer_size) noexcept : way_(way), buffer_size_(buffer_size) {}

  /// Whether the bytes at `offset` can extend the open span. An upload may cross padding only.
  [[nodiscard]] bool extends(std::uint64_t offset, bool after_padding) const noexcept {
    return spans_ != 0 && offset - open_.offsets.end <= (way_ == direction::down || after_padding ? longest_gap : 0);
  }

  /// Where the bytes at `offset` would go. Both ends of a copy are equally aligned.
  [[nodiscard]] std::size_t position_of(std::uint64_t offset, bool extending) const noexcept {
    if (extending) return open_.position + (offset - open_.offsets.begin);
    if (spans_ == 0) return offset % (buffer_size_ > 16 * kib ? 256 : 16);
    return align_up(open_.position + open_.offsets.size(), 16) + offset % 16;
  }

  [[nodiscard]] std::size_t room_at(std::size_t position) const noexcept {
    const std::size_t kept = buffer_size_ / 32 + (spans_ + 2) * sizeof(piece);
    return position + kept < buffer_size_ ? buffer_size_ - kept - position : 0;
  }

  void add(range offsets, std::size_t position, bool extending) noexcept {
    if (extending) {
      open_.offsets.end = offsets.end;
    } else {
      open_ = {offsets, position};
      ++spans_;
    }
  }

  [[nodiscard]] bool empty() const noexcept { return spans_ == 0; }
  [[nodiscard]] const span_in_buffer& open_span() const noexcept { return open_; }

 private:
  direction way_;
  std::size_t buffer_size_;
  std::size_t spans_ = 0;
  span_in_buffer open_{};
};

class route {
 public:
  route(backend& device, std::span<const segment> segments, selection wanted, direction way);

  /// Whether it was cut for the limits that hold now.
  [[nodiscard]] bool current() const noexcept;

  /// Whether it moves every byte of that range, padding included.
  [[nodiscard]] bool covers(range offsets) const noexcept;

  [[nodiscard]] std::span<const chunk> chunks() const noexcept { return chunks_; }
  /// Large flat segments that are better not staged: pinned ones, and any when there is only one worker.
  [[nodiscard]] std::span<const segment> direct() const noexcept { return direct_; }
  [[nodiscard]] std::size_t buffer_size() const noexcept { return buffer_size_; }
  [[nodiscard]] unsigned workers() const noexcept { return workers_; }
  [[nodiscard]] bool outgrows_cache() const noexcept { return outgrows_cache_; }

  /// Calls `on_part(segment, offsets, position)` for the part of each segment in the chunk, and `on_span(span)` after
  /// the last part of each span.
  template <class OnPart, class OnSpan>
  void unfold(const chunk& which, const OnPart& on_part, const OnSpan& on_span) const {
    packer packed(way_, buffer_size_);
    bool previous_wanted = false;
    const segment* const end = segments_.data() + segments_.size();
    for (const segment* s = which.first; s != end && s->offset < which.offsets.end; ++s) {
      const bool follows_wanted = std::exchange(previous_wanted, wanted_.has(*s));
      if (!previous_wanted) continue;
      if (end - s > look_ahead) __builtin_prefetch(bytes_at(s[look_ahead].host));
      const range part = s->in_image() & which.offsets;
      const bool extending = packed.extends(part.begin, follows_wanted && (s->flows & flow::after_padding) != 0);
      if (!extending && !packed.empty()) on_span(packed.open_span());
      const std::size_t position = packed.position_of(part.begin, extending);
      packed.add(part, position, extending);
      on_part(*s, part, position);
    }
    on_span(packed.open_span());
  }

  template <class OnSpan>
  void for_each_span(const chunk& which, const OnSpan& on_span) const {
    if (!which.one_span) return unfold(which, [](const segment&, range, std::size_t) {}, on_span);
    on_span({which.offsets, packer(way_, buffer_size_).position_of(which.offsets.begin, false)});
  }

 private:
  static constexpr std::ptrdiff_t look_ahead = 16;

  [[nodiscard]] std::size_t estimate_work() const noexcept;
  void choose_geometry();
  [[nodiscard]] std::size_t room_at(const packer& packed, std::size_t position) const noexcept;
  [[nodiscard]] bool goes_direct(backend& device, const segment& s) const;
  void cut(backend& device, std::span<const segment> part, std::vector<chunk>& chunks,
           std::vector<segment>& direct) const;

  std::span<const segment> segments_;
  selection wanted_;
  direction way_;
  staging_sizes sizes_;
  unsigned threads_ = 0;  // the budget, if it mattered
  std::size_t buffer_size_ = 0;
  std::size_t chunk_size_ = 0;
  unsigned workers_ = 1;
  bool outgrows_cache_ = false;
  std::vector<chunk> chunks_;
  std::vector<segment> direct_;
};

}  // namespace ferry::detail
