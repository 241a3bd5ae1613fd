#pragma once

#include <ferry/detail/bridge/context.hpp>
#include <ferry/detail/bridge/library_mode.hpp>
#include <ferry/detail/bridge/memory_ref.hpp>
#include <ferry/device.hpp>

#include <type_traits>

namespace ferry {
namespace detail {

bool check_pointers_by_default() noexcept;

}  // namespace detail

/// For `options::context`. It refers to the objects, so they must be alive for every push, pull and rebuild.
template <class... Ts>
detail::context with(Ts&&... objects) {
  static_assert((std::is_lvalue_reference_v<Ts> && ...),
                "ferry: with() keeps references, so it cannot take a temporary; name the object first");
  static_assert(((detail::occurrences<Ts, Ts...> == 1) && ...),
                "ferry: with() was given two objects of one type, which outer<T>() could not tell apart");
  return detail::context({{&detail::tag_of<std::remove_cvref_t<Ts>>, __builtin_addressof(objects)}...});
}

/// Meant for designated initialisers: `{.device = ferry::host, .check_pointers = true}`.
struct FERRY_DETAIL_HOLDS_CONTAINERS options {
  /// The current GPU unless given.
  ferry::device device = {};
  /// The caller's default stream unless given. It must outlive the mirror.
  ferry::stream stream = nullptr;
  /// `ferry::with(a, b...)`: objects for `outer<T>()` to find when no `T` lies above `self`.
  detail::context context = {};
  /// A pointer to any object with `void* allocate(stream, bytes, alignment)` and `void deallocate(stream, p, bytes,
  /// alignment)`, which must outlive the mirror. ferry's own stream-ordered pool unless given.
  detail::memory_ref memory = {};
  /// Check at every transfer that each block is still mapped. Off unless the environment sets `FERRY_CHECK_POINTERS`.
  bool check_pointers = detail::check_pointers_by_default();
  /// Keep a second copy on the device of all that comes back. Each `pull` then moves little more than what kernels
  /// changed, and stores only those bytes, so the host's other edits survive.
  bool track_changes = false;
};

}  // namespace ferry
