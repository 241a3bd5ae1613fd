// Containers of plain records over the page cache. None of them initialises or moves its elements.
#pragma once

#include "support/assert.hpp"
#include "support/bytes.hpp"
#include "support/page_cache.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

/// An array whose size is fixed when it is made, though it may be cut short.
template <class T>
class buffer {
 public:
  buffer() noexcept = default;
  explicit buffer(std::size_t size)
      : data_(size == 0 ? nullptr : static_cast<T*>(take_memory(size * sizeof(T)))), size_(size), capacity_(size) {}
  buffer(buffer&& other) noexcept { swap(other); }
  buffer& operator=(buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~buffer() {
    if (data_ != nullptr) return_memory(data_, capacity_ * sizeof(T));
  }

  [[nodiscard]] T* data() const noexcept { return data_; }
  [[nodiscard]] T* begin() const noexcept { return data_; }
  [[nodiscard]] T* end() const noexcept { return data_ + size_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  T& operator[](std::size_t index) const noexcept { return data_[index]; }
  void truncate(std::size_t size) noexcept {
    FERRY_ASSERT(size <= capacity_);
    size_ = size;
  }

 private:
  void swap(buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// A growing array whose elements stay where they are, so threads may use some while another thread adds more.
template <class T>
class stable_vector {
 public:
  stable_vector() noexcept = default;
  stable_vector(stable_vector&& other) noexcept { swap(other); }
  stable_vector& operator=(stable_vector other) noexcept {
    swap(other);
    return *this;
  }
  ~stable_vector() {
    for (std::size_t chunk = 0; capacity_ != 0; capacity_ -= first_chunk << chunk++)
      return_memory(chunks_[chunk], (first_chunk << chunk) * sizeof(T));
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  T& operator[](std::size_t index) const noexcept {
    const std::size_t shifted = index + first_chunk;
    const std::size_t chunk = chunk_of(shifted);
    return chunks_[chunk][shifted - (first_chunk << chunk)];
  }

  /// Adds `count` uninitialised elements, and returns the index of the first.
  std::size_t grow(std::size_t count) {
    for (; capacity_ < size_ + count; capacity_ += capacity_ + first_chunk) {
      chunks_[chunk_of(capacity_ + first_chunk)] = static_cast<T*>(take_memory((capacity_ + first_chunk) * sizeof(T)));
    }
    return std::exchange(size_, size_ + count);
  }

  /// As many of those elements, from the first on, as lie together.
  [[nodiscard]] std::span<T> contiguous(range indices) const noexcept {
    const std::size_t shifted = indices.begin + first_chunk;
    return {&(*this)[indices.begin], std::min(indices.size(), (2 * first_chunk << chunk_of(shifted)) - shifted)};
  }

  void push_back(const T& value) { (*this)[grow(1)] = value; }

 private:
  static constexpr std::size_t first_chunk = 8;  // each chunk is twice the one before
  /// Written so that it compiles to one bit scan, which `std::bit_width` does not.
  static std::size_t chunk_of(std::size_t shifted) noexcept {
    return (63 ^ static_cast<unsigned>(__builtin_clzll(shifted))) - std::countr_zero(first_chunk);
  }

  void swap(stable_vector& other) noexcept {
    const std::size_t used = chunk_of(std::max(capacity_, other.capacity_) + first_chunk);
    std::swap_ranges(chunks_.begin(), chunks_.begin() + used, other.chunks_.begin());
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  std::array<T*, 30> chunks_{};
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Makes `storage` hold room for an object with any alignment, and returns where.
inline std::byte* aligned_room(std::vector<std::byte>& storage, std::size_t size, std::size_t alignment) {
  storage.resize(size + alignment);
  return bytes_at(align_up(reinterpret_cast<address>(storage.data()), alignment));
}

/// Hands out memory that is all freed together.
class arena {
 public:
  template <class T>
  T* take(std::size_t count) {
    static_assert(alignof(T) <= alignof(void*) && sizeof(T) % alignof(void*) == 0);
    const std::size_t size = count * sizeof(T);
    if (size > left_) add_chunk(size);
    left_ -= size;
    return reinterpret_cast<T*>(std::exchange(next_, next_ + size));
  }

  template <class T>
  const T* store(const T& value) {
    return &(*take<T>(1) = value);
  }

 private:
  [[gnu::noinline]] void add_chunk(std::size_t at_least) {
    // A huge page is resident as soon as it is touched, so one is taken only by an arena that has filled as much.
    const std::size_t usual =
        chunks_.size() > 10 ? 2 * mib : std::size_t{512} << (3 * std::min<std::size_t>(chunks_.size(), 3));
    next_ = chunks_.emplace_back(std::max(usual, at_least)).data();
    left_ = chunks_.back().size();
  }

  std::vector<buffer<std::byte>> chunks_;
  std::byte* next_ = nullptr;
  std::size_t left_ = 0;
};

}  // namespace ferry::detail
