#pragma once

#include <ferry/detail/type_name.hpp>
#include <ferry/device.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

namespace ferry {
namespace detail {

struct context_object {
  const type_tag* type;
  const void* object;
};

template <class T, class... Ts>
inline constexpr int occurrences = (0 + ... + int{std::is_same_v<std::remove_cvref_t<T>, std::remove_cvref_t<Ts>>});

bool check_pointers_by_default() noexcept;

}  // namespace detail

/// Objects for `outer<T>()` to find when no `T` lies above `self`. Made by `ferry::with`.
class context {
 public:
  context() = default;
  explicit context(std::vector<detail::context_object> objects) : objects_(std::move(objects)) {}

  [[nodiscard]] const void* find(const detail::type_tag& type) const noexcept {
    for (const detail::context_object& entry : objects_) {
      if (entry.type == &type) return entry.object;
    }
    return nullptr;
  }

 private:
  std::vector<detail::context_object> objects_;
};

/// Refers to the objects; they must be alive whenever the structure is pushed, pulled or rebuilt.
template <class... Ts>
context with(Ts&&... objects) {
  static_assert((std::is_lvalue_reference_v<Ts> && ...),
                "ferry: with() keeps references, so it cannot take a temporary; name the object first");
  static_assert(((detail::occurrences<Ts, Ts...> == 1) && ...),
                "ferry: with() was given two objects of one type, which outer<T>() could not tell apart");
  return context({{&detail::tag_of<std::remove_cvref_t<Ts>>, __builtin_addressof(objects)}...});
}

/// A non-owning reference to any object with `void* allocate(stream, bytes, alignment)` and
/// `void deallocate(stream, p, bytes, alignment)`. It converts from a pointer to that object.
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

/// Meant for designated initialisers: `{.device = ferry::host, .check_pointers = true}`.
struct options {
  /// The current GPU unless given.
  ferry::device device = {};
  /// The caller's default stream unless given. It must outlive the mirror.
  ferry::stream stream = nullptr;
  ferry::context context = {};
  /// ferry's own stream-ordered pool unless given. It must outlive the mirror.
  memory_ref memory = {};
  /// Probe each block before touching it. Off unless the environment sets `FERRY_CHECK_POINTERS`.
  bool check_pointers = detail::check_pointers_by_default();
};

}  // namespace ferry
