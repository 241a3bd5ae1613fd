#pragma once

#include "core/schedule.hpp"
#include "support/bytes.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace ferry::detail {

/// Copies with stores that bypass the cache, which saves reading the destination first.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept;

/// Makes the stores of `stream_bytes` visible to other threads and to the device.
void finish_streaming() noexcept;

/// Copies host bytes that are not all ferry's to read: another thread may be writing some, as it may those of a
/// `skip()` member. The sanitizers do not see it.
void copy_racing_bytes(std::byte* to, range bytes) noexcept;

/// `memcpy`, without the call for the sizes that nodes and short rows have, and with few branches to mispredict.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  constexpr std::size_t step = 16;
  const std::size_t last = size - step;
  if (last <= step) {
    std::memcpy(to, from, step);
    std::memcpy(to + last, from + last, step);
  } else if (last <= 7 * step) {
#pragma GCC unroll 8
    for (std::size_t at = 0; at != 8 * step; at += step)
      std::memcpy(to + std::min(at, last), from + std::min(at, last), step);
  } else if (constexpr std::size_t quarter = step / 4; size - quarter < 3 * quarter) {
    // From 4 to 15 bytes, as four moves that may overlap.
#pragma GCC unroll 4
    for (std::size_t at = 0; at != step; at += quarter)
      std::memcpy(to + std::min(at, size - quarter), from + std::min(at, size - quarter), quarter);
  } else {
    std::memcpy(to, from, size);
  }
}

[[gnu::always_inline]] inline bool are_equal(const std::byte* a, const std::byte* b, std::size_t size) noexcept {
  return size == sizeof(address) ? load_word(a) == load_word(b) : std::memcmp(a, b, size) == 0;
}

/// `copy_bytes` for a source that is not in the cache. The hardware does not prefetch across pages, so this does.
[[gnu::always_inline]] inline void copy_bytes_ahead(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  if (size < 256) return copy_bytes(to, from, size);
  for (std::size_t at = 0; at < size - cache_line; at += cache_line) {
    prefetch_line<cache_level::second>(from + at + 4 * kib);
    std::memcpy(to + at, from + at, cache_line);
  }
  prefetch_line<cache_level::second>(from + size + 4 * kib - cache_line);
  std::memcpy(to + size - cache_line, from + size - cache_line, cache_line);
}

/// The same again, for long rows: `memcpy` does best, once the pages that come next have been touched.
inline void copy_pages_ahead(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  constexpr std::size_t distance = 16 * kib;
  for (std::size_t at = 0; at < std::min(size, distance); at += 4 * kib) {
    prefetch_line<cache_level::second>(from + at + distance);
    prefetch_line<cache_level::second>(from + at + distance + cache_line);
  }
  std::memcpy(to, from, size);
}

/// Copies those of 64 bytes whose bits are set in `mask`. It neither reads nor writes the others, which need not exist.
void copy_masked(address to, address from, std::uint64_t mask) noexcept;

/// Copies to the host. With `flow::back_if_changed` alone it writes nothing if the bytes are equal.
inline void write_to_host(flow flows, std::byte* to, const std::byte* from, std::size_t size) noexcept {
  if (has(flows, flow::back) || std::memcmp(to, from, size) != 0) copy_bytes(to, from, size);
}

}  // namespace ferry::detail
