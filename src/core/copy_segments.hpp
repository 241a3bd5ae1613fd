// The loop that writes an image, for uploads, archives and clones alike. `patch_cursor::apply` completes its work.
#pragma once

#include "core/schedule.hpp"
#include "support/bytes.hpp"

#include <algorithm>
#include <cstddef>

namespace ferry::detail {

/// Copies the host's bytes for that range of the image to `to`, with `Copy`, and leaves the padding alone. `next` is
/// the first segment that ends after the range's start. Returns the first that goes on beyond its end.
template <auto Copy>
const segment* copy_segments(const segment* next, const segment* end, range offsets, std::byte* to) noexcept {
  constexpr std::ptrdiff_t look_ahead = 32;
  const segment* const last_to_look = end - std::min(end - next, look_ahead);
  const auto to_window = reinterpret_cast<address>(to) - offsets.begin;
  for (; next != end && next->offset < offsets.end; ++next) {
    for (; next < last_to_look && offsets.contains(next->in_image()); ++next) {
      prefetch_line(bytes_at(next[look_ahead].host));
      prefetch_line(next + 4 * look_ahead);
      Copy(bytes_at(to_window + next->offset), bytes_at(next->host), next->size);
    }
    const range part = next->in_image() & offsets;
    if (part.empty()) break;
    Copy(bytes_at(to_window + part.begin), bytes_at(next->host + (part.begin - next->offset)), part.size());
    if (next->in_image().end > offsets.end) break;
  }
  return next;
}

}  // namespace ferry::detail
