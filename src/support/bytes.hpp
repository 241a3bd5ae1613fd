// Sizes, addresses and half-open ranges of them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace ferry::detail {

using address = std::uintptr_t;

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

/// `alignment` is a power of two.
constexpr std::size_t align_up(std::size_t value, std::size_t alignment) noexcept {
  return (value + alignment - 1) & ~(alignment - 1);
}

inline std::byte* bytes_at(address where) noexcept { return reinterpret_cast<std::byte*>(where); }

/// A pointer's highest 16 bits may be flags.
constexpr address without_high_flags(address value) noexcept { return value % (address{1} << 48U); }

/// The word at an address that need not be aligned.
inline address load_word(const std::byte* where) noexcept {
  address value = 0;
  std::memcpy(&value, where, sizeof value);
  return value;
}

inline bool is_zero(std::span<const std::byte> bytes) noexcept {
  return std::ranges::all_of(bytes, [](std::byte b) { return b == std::byte{0}; });
}

inline constexpr std::size_t cache_line = 64;

/// The second-level cache can await more lines at once than the first.
enum class cache_level { second = 2, first = 3 };

/// Starts fetching the line at an address, which need not be mapped. Call this and not the built-in: g++ takes a
/// function that only prefetches to have no effect, and deletes the calls to it.
template <cache_level Into = cache_level::first>
[[gnu::always_inline]] inline void prefetch_line(const void* where) noexcept {
  __builtin_prefetch(where, 0, static_cast<int>(Into));
  asm volatile("");
}

/// Starts fetching these bytes.
inline void prefetch(const void* first, std::size_t size) noexcept {
  const auto start = reinterpret_cast<address>(first);
  for (std::size_t done = 0; done < size - 1; done += cache_line) prefetch_line(bytes_at(start + done));
  prefetch_line(bytes_at(start + size - 1));
}

/// Starts fetching the start of an object, which may straddle two lines.
[[gnu::always_inline]] inline void prefetch_object(address first, std::size_t size) noexcept {
  prefetch_line(bytes_at(first));
  prefetch_line(bytes_at(first + std::min(size, cache_line) - 1));
}

/// Sets the word of bit-fields at that offset in a record. Compilers set bit-fields piece by piece, and a load that
/// spans several recent stores stalls until every earlier store has reached the cache, which doubled planning time.
template <std::size_t Offset, class Record>
void store_bit_fields(Record& record, std::uint64_t bits) noexcept {
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(reinterpret_cast<std::byte*>(&record) + Offset, &bits, sizeof bits);
}

struct range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] constexpr std::size_t size() const noexcept { return end - begin; }
  [[nodiscard]] constexpr bool empty() const noexcept { return end <= begin; }
  [[nodiscard]] constexpr std::uint64_t key() const noexcept { return begin; }
  [[nodiscard]] constexpr bool contains(std::uint64_t point) const noexcept { return point >= begin && point < end; }
  [[nodiscard]] constexpr bool contains(range inner) const noexcept { return inner.begin >= begin && inner.end <= end; }
  [[nodiscard]] constexpr bool overlaps(range other) const noexcept { return !(*this & other).empty(); }
  constexpr range operator&(range other) const noexcept {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  friend constexpr bool operator==(range, range) = default;
};

inline constexpr range everything{0, ~std::uint64_t{0}};

/// Calls `use(positions)` for each range of consecutive set bits, from the lowest.
template <class Use>
void for_each_range_of_bits(std::uint64_t mask, const Use& use) {
  for (; mask != 0; mask &= mask + (mask & -mask)) {
    const auto first = static_cast<unsigned>(std::countr_zero(mask));
    use(range{first, first + static_cast<unsigned>(std::countr_one(mask >> first))});
  }
}

}  // namespace ferry::detail
