// Lets kernels change the length of a `std::vector` that is described with `nested().capacity(c)`.
//
// These calls work on the vector's three pointers. An append that finds no room lowers the last by one byte, which is
// how `pull` learns how many there were.
#pragma once

#include <ferry/detail/bridge/host_device.hpp>
#include <ferry/detail/bridge/resizer.hpp>
#include <ferry/detail/containers/vector.hpp>
#include <ferry/error.hpp>

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <vector>

namespace ferry {
namespace detail {

template <class T, class Allocator>
FERRY_DETAIL_HOST_DEVICE std::intptr_t* pointers_of(std::vector<T, Allocator>& v) {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool>,
                "ferry: kernels can append only elements that are trivially copyable, and not bool; append a plain "
                "record or a char instead, and build the object from it on the host");
  constexpr std::size_t first_at = round_up(allocator_size<std::vector<T, Allocator>>, word_size);
  return reinterpret_cast<std::intptr_t*>(reinterpret_cast<std::byte*>(&v) + first_at);
}

/// Returns the old value.
FERRY_DETAIL_HOST_DEVICE inline std::intptr_t add_atomically(std::intptr_t* to, std::intptr_t amount) {
#ifdef __CUDA_ARCH__
  const auto old = static_cast<std::intptr_t>(
      atomicAdd(reinterpret_cast<unsigned long long*>(to), static_cast<unsigned long long>(amount)));
#else
  const std::intptr_t old = __atomic_fetch_add(to, amount, __ATOMIC_ACQ_REL);
#endif
  asm volatile("" ::
                   : "memory");  // the vector reads that word as a pointer, which the compiler takes for another object
  return old;
}

/// The place for one more element, or null.
template <class T>
FERRY_DETAIL_HOST_DEVICE T* claim_place(std::intptr_t* pointers) {
#ifdef __CUDA_ARCH__
  const std::intptr_t limit = pointers[2];  // an older value serves as well
#else
  const std::intptr_t limit = __atomic_load_n(pointers + 2, __ATOMIC_ACQUIRE);
#endif
  // This test also keeps that read from coming after the claim, when a later append may have lowered the limit.
  if (limit <= pointers[0]) return nullptr;
  constexpr auto size = static_cast<std::intptr_t>(sizeof(T));
  const std::intptr_t place = add_atomically(pointers + 1, size);
  if (place + size <= limit) return reinterpret_cast<T*>(place);
  add_atomically(pointers + 1, -size);
  return nullptr;
}

}  // namespace detail

/// Appends from any number of threads, and returns the element's address. With no room it returns null.
template <class T, class Allocator>
FERRY_DETAIL_HOST_DEVICE T* try_push_back(std::vector<T, Allocator>& v, const std::type_identity_t<T>& value) {
  T* const place = detail::claim_place<T>(detail::pointers_of(v));
  if (place != nullptr) ::new (static_cast<void*>(place)) T(value);
  return place;
}

/// The same, but no room is `errc::overflow`. The next `pull` throws it, or this call does if the vector is the host's
/// own.
template <class T, class Allocator>
FERRY_DETAIL_HOST_DEVICE T* push_back(std::vector<T, Allocator>& v, const std::type_identity_t<T>& value) {
  T* const place = ferry::try_push_back(v, value);
  if (place != nullptr) return place;
#ifndef __CUDA_ARCH__
  if (!detail::is_in_host_image(&v)) {
    throw error(errc::overflow, {},
                "ferry::push_back found no room in a vector that is in no image, and does not allocate; reserve() "
                "first, or call the vector's own push_back");
  }
#endif
  detail::add_atomically(detail::pointers_of(v) + 2, -1);
  return nullptr;
}

/// Cuts the vector to `size` elements, if it has more. No other thread may be using it.
template <class T, class Allocator>
FERRY_DETAIL_HOST_DEVICE void shrink(std::vector<T, Allocator>& v, std::size_t size) {
  std::intptr_t* const pointers = detail::pointers_of(v);
  const std::intptr_t end = detail::add_atomically(pointers + 1, 0);
  const std::size_t now = static_cast<std::size_t>(end - pointers[0]) / sizeof(T);
  if (size < now) detail::add_atomically(pointers + 1, -static_cast<std::intptr_t>((now - size) * sizeof(T)));
}

}  // namespace ferry
