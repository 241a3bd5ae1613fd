#pragma once

#include <cstddef>
#include <utility>

namespace ferry {
namespace detail {

/// Owns host memory that starts as zero.
class clone_memory {
 public:
  clone_memory() noexcept = default;
  /// Throws `errc::out_of_memory`.
  clone_memory(std::size_t size, std::size_t alignment);
  clone_memory(clone_memory&& other) noexcept { swap(other); }
  clone_memory& operator=(clone_memory other) noexcept {
    swap(other);
    return *this;
  }
  ~clone_memory();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }

 private:
  void swap(clone_memory& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(alignment_, other.alignment_);
  }

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t alignment_ = 0;
};

/// The untemplated half of a clone.
struct cloned {
  clone_memory memory;
  void* root = nullptr;
};

}  // namespace detail

/// Owns a deep copy of a structure, in host memory. `fetch` and `mpi::recv` make them.
///
/// It is move-only, and moving it changes no address. It runs no destructors, and nothing in it came from `new` or
/// `malloc`: do not resize, assign to or move from its containers, and do not free its pointers. Kernels may append
/// to its vectors through a mirror.
template <class T>
class clone {
 public:
  /// Empty: `get()` is null.
  clone() noexcept = default;
  explicit clone(detail::cloned made) noexcept : memory_(std::move(made.memory)), root_(static_cast<T*>(made.root)) {}
  clone(clone&& other) noexcept : memory_(std::move(other.memory_)), root_(std::exchange(other.root_, nullptr)) {}
  clone& operator=(clone other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(root_, other.root_);
    return *this;
  }
  ~clone() = default;

  [[nodiscard]] T* get() const noexcept { return root_; }
  [[nodiscard]] decltype(auto) operator*() const noexcept { return *root_; }
  T* operator->() const noexcept { return root_; }
  explicit operator bool() const noexcept { return root_ != nullptr; }

 private:
  detail::clone_memory memory_;
  T* root_ = nullptr;
};

}  // namespace ferry
