#include "core/copy_bytes.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include <algorithm>
#include <bit>
#include <cstdint>

namespace ferry::detail {
namespace {

void copy_by_ranges(address to, address from, std::uint64_t mask) noexcept {
  for_each_range_of_bits(mask, [=](range bytes) {
    if (bytes.size() >= 8) {
      std::memcpy(bytes_at(to + bytes.begin), bytes_at(from + bytes.begin), bytes.size());
    } else {
      for (std::size_t at = bytes.begin; at != bytes.end; ++at) *bytes_at(to + at) = *bytes_at(from + at);
    }
  });
}

}  // namespace

#ifdef __SSE2__

__attribute__((target("avx512bw"))) static void copy_with_avx512(address to, address from,
                                                                 std::uint64_t mask) noexcept {
  _mm512_mask_storeu_epi8(bytes_at(to), mask, _mm512_maskz_loadu_epi8(mask, bytes_at(from)));
}

void copy_masked(address to, address from, std::uint64_t mask) noexcept {
  __builtin_cpu_supports("avx512bw") ? copy_with_avx512(to, from, mask) : copy_by_ranges(to, from, mask);
}

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  std::size_t done = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % cache_line);
  std::memcpy(to, from, done);
  for (; done + cache_line <= size; done += cache_line) {
    // The hardware does not prefetch across pages.
    prefetch_line<cache_level::second>(from + done + 2048);
    const auto* source = reinterpret_cast<const __m128i*>(from + done);
    auto* target = reinterpret_cast<__m128i*>(to + done);
    for (int quarter = 0; quarter != 4; ++quarter)
      _mm_stream_si128(target + quarter, _mm_loadu_si128(source + quarter));
  }
  std::memcpy(to + done, from + done, size - done);
}

void finish_streaming() noexcept { _mm_sfence(); }

#else

void copy_masked(address to, address from, std::uint64_t mask) noexcept { copy_by_ranges(to, from, mask); }

void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept { std::memcpy(to, from, size); }

void finish_streaming() noexcept {}

#endif

__attribute__((no_sanitize("thread", "address"))) void copy_racing_bytes(std::byte* to, range bytes) noexcept {
  // The loads are volatile so that they do not become a memcpy, which the sanitizers would check.
  address at = bytes.begin;
  for (; at % sizeof(address) != 0 && at != bytes.end; ++at) *to++ = *reinterpret_cast<const volatile std::byte*>(at);
  for (; bytes.end - at >= sizeof(address); at += sizeof(address), to += sizeof(address)) {
    const address word = *reinterpret_cast<const volatile address*>(at);
    std::memcpy(to, &word, sizeof word);
  }
  for (; at != bytes.end; ++at) *to++ = *reinterpret_cast<const volatile std::byte*>(at);
}

}  // namespace ferry::detail
