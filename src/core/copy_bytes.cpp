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

__attribute__((no_sanitize("thread", "address"))) void copy_racing_bytes(std::byte* to, range bytes) noexcept {
  // The loads are volatile so that they do not become a memcpy, which the sanitizers would check.
  address at = bytes.begin;
  for (; at % sizeof(address) == 0 && bytes.end - at >= sizeof(address); at += sizeof(address), to += sizeof(address)) {
    const address word = *reinterpret_cast<const volatile address*>(at);
    std::memcpy(to, &word, sizeof word);
  }
  for (; at != bytes.end; ++at) *to++ = *reinterpret_cast<const volatile std::byte*>(at);
}

}  // namespace ferry::detail
