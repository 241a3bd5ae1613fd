#include "core/copy_bytes.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstdint>

namespace ferry::detail {

#ifdef __SSE2__

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  std::size_t done = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % cache_line);
  std::memcpy(to, from, done);
  for (; done + cache_line <= size; done += cache_line) {
    // The hardware does not prefetch across pages.
    __builtin_prefetch(from + done + 2048, 0, 2);
    const auto* source = reinterpret_cast<const __m128i*>(from + done);
    auto* target = reinterpret_cast<__m128i*>(to + done);
    for (int quarter = 0; quarter != 4; ++quarter)
      _mm_stream_si128(target + quarter, _mm_loadu_si128(source + quarter));
  }
  std::memcpy(to + done, from + done, size - done);
}

void finish_streaming() noexcept { _mm_sfence(); }

#else

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept { std::memcpy(to, from, size); }

void finish_streaming() noexcept {}

#endif

}  // namespace ferry::detail
