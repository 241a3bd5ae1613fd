#pragma once

#include <cstddef>
#include <cstring>

namespace ferry::detail {

/// Copies with stores that bypass the cache, which saves reading the destination first.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept;

/// Makes the stores of `stream_bytes` visible to other threads and to the device.
void finish_streaming() noexcept;

/// `memcpy`, without the call for the sizes that nodes have.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  if (size - 16 <= 16) {
    std::memcpy(to, from, 16);
    std::memcpy(to + size - 16, from + size - 16, 16);
  } else {
    std::memcpy(to, from, size);
  }
}

}  // namespace ferry::detail
