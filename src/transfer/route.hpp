// Cuts a transfer into slices, which are one thread's work, and groups them into chunks that each fill one staging
// buffer.
//
// Within a buffer, segments that are near each other in the image form a span and keep their distances, so a dense
// structure is one copy for each chunk. Spans are packed end to end, and a chunk of many is moved by one kernel.
#pragma once

#include "core/schedule.hpp"
#include "device/backend.hpp"
#include "device/staging.hpp"

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

enum class direction { up, down };

/// The segments that have one of the flows in `any`, all in `all` and none in `none`.
struct selection {
  flow any;
  flow all = flow::none;
  flow none = flow::none;

  [[nodiscard]] bool contains(const segment& s) const noexcept {
    return has(s.flows, any) && (s.flows & (all | none)) == all;
  }
};

struct slice {
  /// Its own first segment and all later ones. In an upload's slice of one span, all that start in it are wanted.
  schedule rest;
  range offsets;
  std::size_t spans = 0;
  std::size_t pieces = 0;
  std::size_t size = 0;         ///< in the buffer
  std::size_t base = 0;         ///< in the buffer; the packer's positions count from here
  std::size_t first_piece = 0;  ///< among the chunk's
  std::size_t chunk = 0;
  bool joined = false;  ///< its one span continues that of the slice before
};

struct chunk {
  range slices;
  std::size_t spans;
  std::size_t pieces;
};

/// A range of the image, and its position in a staging buffer.
struct span_in_buffer {
  range offsets;
  std::size_t position;
};

/// Places the ascending segments of one slice. Both ends of a copy are equally aligned.
class packer {
 public:
  static constexpr std::size_t piece_size = 1024;
  static constexpr std::size_t longest_gap = 512;
  static constexpr std::size_t alignment = 16;

  explicit packer(direction way) noexcept : way_(way) {}

  /// Whether the bytes at `offset` can extend the open span. An upload may cross padding only.
  [[nodiscard]] bool extends(std::uint64_t offset, bool after_padding) const noexcept {
    return spans_ != 0 && offset - open_.offsets.end <= (way_ == direction::down || after_padding ? longest_gap : 0);
  }

  /// Where the bytes at `offset` would go.
  [[nodiscard]] std::size_t position_of(std::uint64_t offset, bool extending) const noexcept {
    if (extending) return open_.position + (offset - open_.offsets.begin);
    return align_up(size(), alignment) + offset % alignment;
  }

  void add(range offsets, std::size_t position, bool extending) noexcept {
    if (extending) {
      open_.offsets.end = offsets.end;
    } else {
      closed_pieces_ = pieces();
      open_ = {offsets, position};
      ++spans_;
    }
  }

  [[nodiscard]] std::size_t spans() const noexcept { return spans_; }
  /// How many a kernel would copy the spans in.
  [[nodiscard]] std::size_t pieces() const noexcept {
    return closed_pieces_ + (open_.offsets.size() + piece_size - 1) / piece_size;
  }
  [[nodiscard]] std::size_t size() const noexcept { return open_.position + open_.offsets.size(); }
  [[nodiscard]] const span_in_buffer& open_span() const noexcept { return open_; }

 private:
  direction way_;
  std::size_t spans_ = 0;
  std::size_t closed_pieces_ = 0;
  span_in_buffer open_{};
};

class route {
 public:
  route(backend& device, std::span<const segment> segments, selection wanted, direction way)
      : route(device, std::array{schedule{segments}}, wanted, way) {}
  /// Each schedule is worth a thread of its own. Where two overlap, they must give the same bytes.
  route(backend& device, std::span<const schedule> schedules, selection wanted, direction way);

  /// Whether it was cut for the limits that hold now, and for the host memory that is pinned now.
  [[nodiscard]] bool current() const;

  [[nodiscard]] direction way() const noexcept { return way_; }

  /// Whether it moves every byte of that range, padding included.
  [[nodiscard]] bool covers(range offsets) const noexcept;

  [[nodiscard]] std::span<const slice> slices() const noexcept { return slices_; }
  [[nodiscard]] std::span<const chunk> chunks() const noexcept { return chunks_; }
  /// Large flat segments that are better not staged: pinned ones, and any when there is only one worker.
  [[nodiscard]] std::span<const segment> direct() const noexcept { return direct_; }
  /// The end of each buffer is left free for the list of its pieces.
  [[nodiscard]] std::size_t buffer_size() const noexcept { return buffer_size_; }
  [[nodiscard]] unsigned workers() const noexcept { return workers_; }
  /// About how many bytes it moves.
  [[nodiscard]] std::size_t work() const noexcept { return work_; }

  static span_in_buffer only_span_of(const slice& which) noexcept {
    return {which.offsets, which.base + which.offsets.begin % packer::alignment};
  }

  /// Calls `on_part(segment, offsets, position)` for the part of each segment in the slice, and `on_span(span)` after
  /// the last part of each span.
  template <class OnPart, class OnSpan>
  void unfold(const slice& which, const OnPart& on_part, const OnSpan& on_span) const {
    packer packed(way_);
    const auto close_span = [&] { on_span({packed.open_span().offsets, which.base + packed.open_span().position}); };
    bool previous_wanted = false;
    const segment* const end = std::to_address(which.rest.segments.end());
    for (const segment* s = which.rest.segments.data(); s != end && s->offset < which.offsets.end; ++s) {
      const bool follows_wanted = std::exchange(previous_wanted, wanted_.contains(*s));
      if (!previous_wanted) continue;
      if (end - s > look_ahead) prefetch_line(bytes_at(s[look_ahead].host));
      const range part = s->in_image() & which.offsets;
      const bool extending = packed.extends(part.begin, follows_wanted && has(s->flows, flow::after_padding));
      if (!extending && packed.spans() != 0) close_span();
      const std::size_t position = packed.position_of(part.begin, extending);
      packed.add(part, position, extending);
      on_part(*s, part, which.base + position);
    }
    close_span();
  }

  /// Calls `on_span(span)` for each of the slice's spans.
  template <class OnSpan>
  void for_each_span(const slice& which, const OnSpan& on_span) const {
    which.spans == 1 ? on_span(only_span_of(which)) : unfold(which, [](const segment&, range, std::size_t) {}, on_span);
  }
  /// The same for a chunk, in which one span may run through several slices.
  void for_each_span(const chunk& which, function_ref<void(const span_in_buffer&)> on_span) const;

 private:
  static constexpr std::ptrdiff_t look_ahead = 16;

  [[nodiscard]] std::size_t estimate_work(std::span<const segment> segments) const noexcept;
  void choose_geometry(std::span<const schedule> schedules);
  [[nodiscard]] std::size_t room_at(const packer& packed, std::size_t position) const noexcept;
  [[nodiscard]] bool goes_direct(const segment& s) const;
  void cut(const schedule& all, range share, std::vector<slice>& slices, std::vector<segment>& direct) const;
  [[nodiscard]] bool continues(const slice& before, const slice& next) const noexcept;
  void group_slices();

  backend* device_;
  selection wanted_;
  direction way_;
  staging_sizes sizes_;
  unsigned threads_ = 0;  // the budget, if it mattered
  unsigned workers_ = 1;
  std::size_t work_ = 0;
  std::size_t buffer_size_ = 0;
  std::size_t chunk_size_ = 0;
  std::size_t slice_size_ = 0;
  std::vector<slice> slices_;
  std::vector<chunk> chunks_;
  std::vector<segment> direct_;
};

}  // namespace ferry::detail
