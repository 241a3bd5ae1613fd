// Device bodies for the builtins that libstdc++ uses and nvcc lacks. nvcc lets a builtin be defined like any function,
// and still folds it in constant expressions.
#pragma once
#pragma GCC system_header

#include <ferry/detail/device_std/stop.cuh>

namespace ferry::detail::device_std {

template <class Char>
__host__ __device__ int compare(const Char* left, const Char* right, std::size_t count) {
  for (std::size_t i = 0; i != count; ++i) {
    if (left[i] != right[i]) return left[i] < right[i] ? -1 : 1;
  }
  return 0;
}

template <class Char>
__host__ __device__ std::size_t length(const Char* text) {
  std::size_t count = 0;
  while (text[count] != 0) ++count;
  return count;
}

template <class Char>
__host__ __device__ Char* find(const Char* text, Char wanted, std::size_t count) {
  for (std::size_t i = 0; i != count; ++i) {
    if (text[i] == wanted) return const_cast<Char*>(text + i);
  }
  return nullptr;
}

/// What one instruction can copy.
using word = unsigned;

/// The ranges may overlap.
template <class Char>
__host__ __device__ Char* move(Char* to, const Char* from, std::size_t count) {
  const auto copy = [=](std::size_t i) {  // as bytes, since the elements may be of another type
    const void* target = to + i;
    const void* source = from + i;
    __builtin_memcpy(__builtin_assume_aligned(target, sizeof(Char)), __builtin_assume_aligned(source, sizeof(Char)),
                     sizeof(Char));
  };
  if (reinterpret_cast<std::size_t>(to) < reinterpret_cast<std::size_t>(from)) {
    for (std::size_t i = 0; i != count; ++i) copy(i);
  } else {
    for (std::size_t i = count; i != 0; --i) copy(i - 1);
  }
  return to;
}

template <class Unsigned>
__host__ __device__ Unsigned reverse_bytes(Unsigned value) {
  Unsigned reversed = 0;
  for (std::size_t i = 0; i != sizeof(Unsigned); ++i, value >>= 8) reversed = reversed << 8 | (value & 0xff);
  return reversed;
}

}  // namespace ferry::detail::device_std

extern "C" {

/// Like glibc's, it returns the difference of the first unequal bytes, which `string::compare` passes on.
__host__ __device__ inline int __builtin_memcmp(const void* left, const void* right, std::size_t size) noexcept {
  for (std::size_t i = 0; i != size; ++i) {
    const int difference = static_cast<const unsigned char*>(left)[i] - static_cast<const unsigned char*>(right)[i];
    if (difference != 0) return difference;
  }
  return 0;
}

__host__ __device__ inline std::size_t __builtin_strlen(const char* text) noexcept {
  return ferry::detail::device_std::length(text);
}

__host__ __device__ inline void* __builtin_memchr(const void* bytes, int wanted, std::size_t size) noexcept {
  return ferry::detail::device_std::find(static_cast<const char*>(bytes), static_cast<char>(wanted), size);
}

__host__ __device__ inline void* __builtin_memmove(void* to, const void* from, std::size_t size) noexcept {
  using namespace ferry::detail::device_std;
  if ((reinterpret_cast<std::size_t>(to) | reinterpret_cast<std::size_t>(from) | size) % sizeof(word) == 0) {
    return move(static_cast<word*>(to), static_cast<const word*>(from), size / sizeof(word));
  }
  return move(static_cast<char*>(to), static_cast<const char*>(from), size);
}

__host__ __device__ inline int __builtin_clzl(unsigned long bits) noexcept { return __builtin_clzll(bits); }
__host__ __device__ inline int __builtin_popcountl(unsigned long bits) noexcept { return __builtin_popcountll(bits); }
__host__ __device__ inline int __builtin_ctzll(unsigned long long bits) noexcept {
  return __builtin_popcountll(~bits & (bits - 1));
}
__host__ __device__ inline int __builtin_ctzl(unsigned long bits) noexcept { return __builtin_ctzll(bits); }
__host__ __device__ inline int __builtin_ctz(unsigned bits) noexcept { return __builtin_popcount(~bits & (bits - 1)); }

__host__ __device__ inline unsigned short __builtin_bswap16(unsigned short value) noexcept {
  return ferry::detail::device_std::reverse_bytes(value);
}
__host__ __device__ inline unsigned __builtin_bswap32(unsigned value) noexcept {
  return ferry::detail::device_std::reverse_bytes(value);
}
__host__ __device__ inline unsigned long __builtin_bswap64(unsigned long value) noexcept {
  return ferry::detail::device_std::reverse_bytes(value);
}

/// `std::advance` asks this, and so do `next`, `prev` and the binary searches.
__host__ __device__ inline int __builtin_constant_p(...) noexcept { return 0; }

__host__ __device__ inline void __builtin_trap() noexcept { ferry::detail::device_std::stop("called __builtin_trap"); }
__host__ __device__ inline void __builtin_abort() noexcept { ferry::detail::device_std::stop("called abort"); }

}  // extern "C"

// These builtins take any type, so they are overloaded instead.

/// For `std::lcm`.
template <class Integer>
__host__ __device__ constexpr bool __builtin_mul_overflow(Integer left, Integer right, Integer* product) noexcept {
  using widest = unsigned __int128;
  *product = static_cast<Integer>(static_cast<widest>(left) * static_cast<widest>(right));
  if (left == 0) return false;
  if constexpr (static_cast<Integer>(-1) < Integer{}) {
    if (left == -1) return right < 0 && *product < 0;  // the division would overflow too
  }
  return *product / left != right;
}

/// For `std::weak_order`, like the next.
template <class Float>
  requires std::is_floating_point_v<Float>
__host__ __device__ constexpr int __builtin_isinf_sign(Float value) noexcept {
  constexpr Float largest = std::numeric_limits<Float>::max();
  return (value > largest) - (value < -largest);
}

template <class Float>
  requires std::is_floating_point_v<Float>
__host__ __device__ constexpr int __builtin_isnormal(Float value) noexcept {
  constexpr Float smallest = std::numeric_limits<Float>::min();
  constexpr Float largest = std::numeric_limits<Float>::max();
  const Float magnitude = value < 0 ? -value : value;
  return smallest <= magnitude && magnitude <= largest;
}
