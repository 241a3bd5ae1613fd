#include "transfer/slice_copy.hpp"

#include "core/copy_bytes.hpp"
#include "core/copy_segments.hpp"
#include "support/trace.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

namespace ferry::detail {
namespace {

/// A transfer of this size would push the user's data out of the caches, so downloads are written past them.
constexpr std::size_t outgrows_cache = 16 * mib;

/// In an upload of this size the buffers queue for the link, and have left the cores' caches by the time that it reads.
constexpr std::size_t fills_the_queue = 128 * mib;

constexpr std::size_t long_to_gather = 2 * kib;
constexpr std::size_t long_to_scatter = kib;

/// The link reads what is still in a core's own cache at a third of its speed. So a span is put together a window at a
/// time, in the first-level cache, and streamed to memory.
void gather_past_the_cache(std::span<const segment> segments, range span, patch_cursor& patches,
                           std::byte* to) noexcept {
  alignas(cache_line) std::array<std::byte, 8 * kib> window;
  const segment* next = segments.data();
  const segment* const end = next + segments.size();
  for (range offsets{span.begin, 0}; offsets.begin != span.end; offsets.begin = offsets.end) {
    const std::size_t lead = reinterpret_cast<address>(to) % cache_line;
    offsets.end = std::min(span.end, offsets.begin + (window.size() - lead));
    std::byte* const assembled = window.data() + lead;
    next = copy_segments<copy_bytes_ahead>(next, end, offsets, assembled);
    patches.apply(offsets, assembled);
    stream_bytes(to, assembled, offsets.size());
    to += offsets.size();
  }
  finish_streaming();
}

}  // namespace

void gather_slice(const route& way, const slice& which, std::byte* buffer) noexcept {
  const trace_range traced("ferry: gather");
  patch_cursor cursor(which.rest.patches, which.offsets.begin);
  if (which.spans == 1 && way.workers() > 1) {
    const std::span<const segment> segments = which.rest.segments;
    std::byte* const to = buffer + route::only_span_of(which).position;
    const std::size_t most_if_long = which.size / long_to_gather;
    const bool are_long = most_if_long >= segments.size() || segments[most_if_long].offset >= which.offsets.end;
    if (way.work() < fills_the_queue || !are_long) return gather_past_the_cache(segments, which.offsets, cursor, to);
    copy_segments<copy_pages_ahead>(segments.data(), std::to_address(segments.end()), which.offsets, to);
    return cursor.apply(which.offsets, to);
  }
  const auto gather_part = [&](const segment& s, range part, std::size_t position) {
    copy_bytes(buffer + position, bytes_at(s.host + (part.begin - s.offset)), part.size());
    if (has(s.flows, flow::structured)) cursor.apply(part, buffer + position);
  };
  way.unfold(which, gather_part, [](const span_in_buffer&) {});
}

void scatter_slice(const route& way, const slice& which, const std::byte* buffer, const inspector* inspect) {
  const trace_range traced("ferry: scatter");
  const bool is_long = way.work() >= outgrows_cache;
  const auto scatter_part = [&](const segment& s, range part, std::size_t position) {
    if (inspect != nullptr) (*inspect)(part, buffer + position);
    std::byte* target = bytes_at(s.host + (part.begin - s.offset));
    if (is_long && part.size() >= long_to_scatter && !has(s.flows, flow::back_if_changed)) {
      return stream_bytes(target, buffer + position, part.size());
    }
    prefetch_line(buffer + position + 2 * kib);
    write_to_host(s.flows, target, buffer + position, part.size());
  };
  way.unfold(which, scatter_part, [](const span_in_buffer&) {});
  finish_streaming();
}

}  // namespace ferry::detail
