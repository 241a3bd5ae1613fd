#pragma once

#include <ferry/device.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// The type of `options::memory`: a non-owning reference to a memory resource, which converts from a pointer to it.
class memory_ref {
 public:
  constexpr memory_ref() noexcept = default;
  constexpr memory_ref(std::nullptr_t) noexcept {}  // NOLINT(google-explicit-constructor)

  template <class Resource>
  memory_ref(Resource* resource) noexcept  // NOLINT(google-explicit-constructor)
      : resource_(const_cast<std::remove_const_t<Resource>*>(resource)),
        allocate_([](void* self, stream on, std::size_t size, std::size_t alignment) -> void* {
          return static_cast<Resource*>(self)->allocate(on, size, alignment);
        }),
        deallocate_([](void* self, stream on, void* block, std::size_t size, std::size_t alignment) {
          static_cast<Resource*>(self)->deallocate(on, block, size, alignment);
        }) {}

  explicit operator bool() const noexcept { return resource_ != nullptr; }

  [[nodiscard]] void* allocate(stream on, std::size_t size, std::size_t alignment) const {
    return allocate_(resource_, on, size, alignment);
  }
  void deallocate(stream on, void* block, std::size_t size, std::size_t alignment) const {
    deallocate_(resource_, on, block, size, alignment);
  }

 private:
  void* resource_ = nullptr;
  void* (*allocate_)(void*, stream, std::size_t, std::size_t) = nullptr;
  void (*deallocate_)(void*, stream, void*, std::size_t, std::size_t) = nullptr;
};

}  // namespace ferry::detail
